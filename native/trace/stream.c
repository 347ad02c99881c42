#include "trace/stream.h"

#include <brotli/decode.h>
#include <unistd.h>

#include "regular_file.h"

/* rr writes blocks of at most 1 MiB. */
enum { MAX_BLOCK_SIZE = 16 << 20, BLOCK_HEADER_SIZE = 8 };

bool stream_init(struct stream *stream, int directory, const char *name) {
  *stream = (struct stream){.fd = open_regular(directory, name)};
  return stream->fd >= 0;
}

void stream_deinit(struct stream *stream) {
  if (stream->fd >= 0) close(stream->fd);
  vector_deinit(&stream->blocks);
  vector_deinit(&stream->compressed);
  vector_deinit(&stream->bytes);
}

static bool find_next_block(struct stream *stream) {
  struct block last = {0};
  if (stream->blocks.count) last = stream->blocks.items[stream->blocks.count - 1];
  uint64_t offset = last.file_offset + last.compressed_size;
  uint8_t header[BLOCK_HEADER_SIZE] = {0};
  ssize_t got = pread(stream->fd, header, sizeof header, (off_t)offset);
  if (got == 0) return false;
  /* The compressed size comes first, whatever the comment in rr's schema says. */
  struct block block = {offset + sizeof header, last.position + last.size, little_endian(header, 4),
                        little_endian(header + 4, 4)};
  if (got == sizeof header && block.compressed_size && block.compressed_size <= MAX_BLOCK_SIZE &&
      block.size <= MAX_BLOCK_SIZE && vector_push(&stream->blocks, block))
    return true;
  stream->damaged = true;
  return false;
}

static bool load(struct stream *stream, const struct block *block) {
  size_t size = block->size;
  stream->bytes.count = 0;
  stream->next = stream->end = NULL;
  if (!vector_reserve(&stream->compressed, block->compressed_size) ||
      !vector_reserve(&stream->bytes, size) ||
      pread(stream->fd, stream->compressed.items, block->compressed_size,
            (off_t)block->file_offset) != (ssize_t)block->compressed_size ||
      BrotliDecoderDecompress(block->compressed_size, stream->compressed.items, &size,
                              stream->bytes.items) != BROTLI_DECODER_RESULT_SUCCESS ||
      size != block->size) {
    stream->damaged = true;
    return false;
  }
  stream->position = block->position;
  stream->bytes.count = size;
  return true;
}

static uint64_t end_of(const struct block *block) { return block->position + block->size; }

bool stream_seek(struct stream *stream, uint64_t position) {
  if (position - stream->position >= stream->bytes.count) {
    while (!stream->blocks.count ||
           end_of(&stream->blocks.items[stream->blocks.count - 1]) <= position)
      if (!find_next_block(stream)) return false;
    size_t found;
    vector_partition(found, &stream->blocks, block, end_of(block) <= position);
    if (!load(stream, &stream->blocks.items[found])) return false;
  }
  stream->next = stream->bytes.items + (position - stream->position);
  stream->end = stream->bytes.items + stream->bytes.count;
  return true;
}

bool stream_has_more(struct stream *stream) {
  return stream->next != stream->end ||
         (!stream->damaged && stream->fd >= 0 &&
          stream_seek(stream, stream->position + stream->bytes.count));
}

bool stream_read(struct stream *stream, void *buffer, size_t size) {
  for (uint8_t *out = buffer; size;) {
    if (!stream_has_more(stream)) return false;
    size_t left = stream->end - stream->next, taken = size < left ? size : left;
    memcpy(out, stream->next, taken);
    stream->next += taken;
    out += taken;
    size -= taken;
  }
  return true;
}
