#include "blame.h"

enum status blame(struct history *history, struct trail *trails, size_t count) {
  for (size_t i = 0; i < count; i++) TRY(memtrace(history, &trails[i]));
  return STATUS_OK;
}

enum status blame_extent(struct history *history, uint64_t address, const struct moment *now,
                         struct bounds *bounds) {
  (void)history, (void)now;
  *bounds = (struct bounds){address, address};
  return STATUS_OK;
}
