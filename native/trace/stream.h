/* One file of an rr trace: a series of brotli blocks, read as the bytes that they hold. */
#ifndef JITSRC_TRACE_STREAM_H
#define JITSRC_TRACE_STREAM_H

#include <stdint.h>

#include "vector.h"

struct block {
  uint64_t file_offset, position; /* Of its compressed bytes, and of its bytes in the stream. */
  uint32_t compressed_size, size;
};

struct stream {
  int fd;
  VECTOR(struct block) blocks; /* Those found so far. */
  VECTOR(uint8_t) compressed, bytes;
  uint64_t position;         /* Of `bytes`, the block now loaded. */
  const uint8_t *next, *end; /* What is left of it. */
  bool damaged;
};

/* False, with errno set, if it cannot be opened. Call stream_deinit() either way. */
bool stream_init(struct stream *stream, int directory, const char *name);
void stream_deinit(struct stream *stream);

/* Each is false at the end of the stream, and also sets `damaged` if that is the reason. A seek
 * decompresses only the block that it lands in. */
bool stream_seek(struct stream *stream, uint64_t position);
bool stream_has_more(struct stream *stream);
bool stream_read(struct stream *stream, void *buffer, size_t size);

/* Traces are little-endian, as is every machine that can replay one. */
static inline uint64_t little_endian(const uint8_t *bytes, size_t size) {
  uint64_t value = 0;
  memcpy(&value, bytes, size);
  return value;
}

#endif
