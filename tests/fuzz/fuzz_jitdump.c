#include "feed_target.h"

/* The first byte chooses a whole header in either byte order, or only the magic number. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char headers[2][40] = {"DTiJ\1\0\0\0\x28", "JiTD\0\0\0\1\0\0\0\x28"};
  if (size == 0) return 0;
  return fuzz_feed(headers[*data & 1], *data & 2 ? 4 : sizeof *headers, data + 1, size - 1);
}
