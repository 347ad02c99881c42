#include "deep.h"

#include <inttypes.h>

static enum status add_value_hop(struct trail *trail, struct write *write, uint64_t address) {
  const struct kernel_detail *detail = write_detail(write);
  struct hop hop = {HOP_VALUE, .address = address, .write = write,
                    .syscall = detail ? detail->syscall : NULL};
  return vector_push(&trail->hops, hop) ? STATUS_OK : STATUS_NO_MEMORY;
}

/* The last hop is no store, but the instruction that left the value in a register. */
static enum status add_computation(struct history *history, struct trail *trail,
                                   const struct station *station) {
  struct write *write;
  TRY(timeline_go(&history->timeline, &station->moment));
  struct range nowhere = {.address = trail->hops.items[trail->hops.count - 1].address};
  TRY(history_new_write(history, &station->stop, NULL, WRITE_OPAQUE, nowhere, &write));
  TRY(history_keep(history, write));
  TRY(timeline_anchor(&history->timeline, &write->at));
  return add_value_hop(trail, write, nowhere.address);
}

static enum status follow(struct history *history, struct trail *trail) {
  while (trail->hops.count < MAX_HOPS) {
    struct hop *hop = &trail->hops.items[trail->hops.count - 1];
    const struct kernel_detail *detail = write_detail(hop->write);
    struct slice slice = {SLICE_LOADED, .station.moment = hop->write->at};
    if (hop->write->kind == WRITE_KERNEL)
      return trail_end(trail, OUTCOME_EMITTED, "the value came from the kernel");
    if (detail)
      slice.address = detail->source + (hop->address - hop->write->address);
    else
      TRY(origin_slice(history, hop->write, hop_offset(hop), true, &slice));
    if (slice.kind == SLICE_UNKNOWN)
      return trail_end(trail, OUTCOME_EMITTED, "the value could be followed no further");
    if (slice.kind == SLICE_COMPUTED)
      return slice.left_function ? add_computation(history, trail, &slice.station) : STATUS_OK;

    hop->source = slice.address;
    struct range source = history_range(history, slice.address, 1, &slice.station.moment);
    struct finding finding;
    TRY(history_last_write(history, source, &slice.station.moment, NULL, &finding));
    if (!finding.write)
      return trail_end(trail, OUTCOME_EMITTED,
                       "the value was loaded from %#" PRIx64 ", which nothing had written",
                       slice.address);
    struct write *write = finding.write;
    TRY(add_value_hop(trail, write, write->address + (source.cells.first.offset - write->offset)));
  }
  return trail_end(trail, OUTCOME_EMITTED, "stopped at the limit of %d hops", MAX_HOPS);
}

enum status deep_follow(struct history *history, struct trail *trail) {
  if (trail->outcome != OUTCOME_EMITTED) return STATUS_OK;
  /* The emitter has been found, whatever happens to the rest. */
  enum status status = trail_fail(history, trail, follow(history, trail));
  trail->outcome = OUTCOME_EMITTED;
  return trail_name_stacks(history, trail, status);
}
