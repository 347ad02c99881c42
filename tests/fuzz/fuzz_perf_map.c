#include "feed_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return fuzz_feed("", 0, data, size);
}
