#include "symbols/decompress.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "vector.h"

/* libelf reads zstd only from 0.189 on. */
enum { FORMAT_ZLIB = 1, FORMAT_ZSTD = 2 };

uint8_t *decompress_section(uint32_t format, const uint8_t *input, size_t input_size,
                            uint64_t size) {
  uint8_t *output = size && size <= DECOMPRESS_LIMIT ? malloc(size) : NULL;
  if (!output) return NULL;
  uLongf made = size;
  if (format == FORMAT_ZLIB && uncompress(output, &made, input, input_size) == Z_OK && made == size)
    return output;
  if (format == FORMAT_ZSTD && ZSTD_decompress(output, size, input, input_size) == size)
    return output;
  free(output);
  return NULL;
}

uint8_t *decompress_xz(const uint8_t *input, size_t input_size, size_t *size) {
  lzma_stream stream = LZMA_STREAM_INIT;
  VECTOR(uint8_t) output = {0};
  lzma_ret status = lzma_stream_decoder(&stream, DECOMPRESS_LIMIT, 0);
  stream.next_in = input;
  stream.avail_in = input_size;
  while (status == LZMA_OK && output.count < DECOMPRESS_LIMIT &&
         vector_reserve(&output, output.count + input_size)) {
    stream.next_out = output.items + output.count;
    stream.avail_out = output.capacity - output.count;
    status = lzma_code(&stream, LZMA_FINISH);
    output.count = stream.total_out;
  }
  lzma_end(&stream);
  if (status != LZMA_STREAM_END) vector_deinit(&output);
  *size = output.count;
  return output.items;
}
