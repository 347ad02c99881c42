/* The hop loop: find the last write, classify it, move to its source, and repeat. */
#include "memtrace.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "copy/verdict.h"
#include "patches.h"

static void move_to(struct history *history, struct trail *trail, uint64_t address,
                    const struct moment *before) {
  trail->before = *before;
  trail->range = history_range(history, address, trail->size, before);
  for (unsigned i = 0; i < trail->size; i++) trail->range.nonzero |= trail->context[MARGIN + i];
}

void trail_init(struct trail *trail, struct history *history, uint64_t address, unsigned size,
                const struct moment *now) {
  *trail = (struct trail){.size = size ? size : 1, .byte_only = !size};
  read_loosely(history->code.memory, address - MARGIN, trail->context, sizeof trail->context);
  move_to(history, trail, address, now);
}

void trail_deinit(struct trail *trail) {
  vector_deinit(&trail->hops);
  free(trail->reason);
  trail->reason = NULL;
}

enum status trail_end(struct trail *trail, enum outcome outcome, const char *format, ...) {
  trail->outcome = outcome;
  free(trail->reason);
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&trail->reason, format, arguments) < 0) trail->reason = NULL;
  va_end(arguments);
  return STATUS_OK;
}

enum status trail_fail(struct history *history, struct trail *trail, enum status status) {
  switch (status) {
  case STATUS_OK:
  case STATUS_DEFERRED: break;
  case STATUS_INTERRUPTED: trail_end(trail, OUTCOME_INTERRUPTED, "stopped by Ctrl-C"); break;
  case STATUS_NO_MEMORY: trail_end(trail, OUTCOME_INTERRUPTED, "memory ran out"); break;
  case STATUS_NO_REGISTERS:
    trail_end(trail, OUTCOME_LOST, "no debug register is free for a watchpoint");
    break;
  case STATUS_FAILED:
    trail_end(trail, OUTCOME_LOST, "%s", history->timeline.target->failure);
    break;
  }
  return status;
}

static struct hop hop_for(const struct trail *trail, enum hop_kind kind, struct write *write) {
  const struct kernel_detail *detail = write_detail(write);
  return (struct hop){kind,
                      .address = write->address + (trail->range.cells.first.offset - write->offset),
                      .write = write, .syscall = detail ? detail->syscall : NULL};
}

static enum status add_hop(struct trail *trail, struct hop hop) {
  return vector_push(&trail->hops, hop) ? STATUS_OK : STATUS_NO_MEMORY;
}

static enum status end_unexplained(struct trail *trail, int32_t foreign_pid) {
  if (foreign_pid)
    return trail_end(trail, OUTCOME_LOST,
                     "process %" PRId32 " shares the memory at %#" PRIx64
                     " and has written it; ask "
                     "again in that process, with `rr replay -f %" PRId32 "`",
                     foreign_pid, trail->range.address, foreign_pid);
  return trail_end(trail, OUTCOME_LOST,
                   "the byte at %#" PRIx64 " was changed by a write that could not be watched",
                   trail->range.address);
}

static enum status end_without_write(struct trail *trail, const struct finding *finding,
                                     uint8_t value) {
  const struct stretch *stretch = &finding->stretch;
  uint64_t address = trail->range.address;
  switch (finding->ending) {
  case FOUND_ZEROED:
    if (value) return end_unexplained(trail, finding->foreign_pid);
    return trail_end(trail, OUTCOME_UNWRITTEN,
                     "nothing has written %#" PRIx64 " since it was mapped", address);
  case FOUND_FILE:
    if (finding->foreign_pid) return end_unexplained(trail, finding->foreign_pid);
    return trail_end(trail, OUTCOME_FILE, "mapped from %s at offset %#" PRIx64, stretch->file,
                     stretch->file_offset);
  case FOUND_FORK:
    return trail_end(trail, OUTCOME_LOST,
                     "%#" PRIx64 " was inherited from process %" PRId32 "; ask again there, with "
                     "`rr replay -f %" PRId32 " -g %" PRIu64 "`",
                     address, stretch->tid, stretch->tid, stretch->begin - 1);
  default:
    return trail_end(trail, OUTCOME_LOST,
                     stretch->change == CHANGE_EARLIER
                         ? "the recording has no write to %#" PRIx64
                           "; it was written before `record full` began, or by another thread"
                         : "nothing wrote %#" PRIx64 " in the part of the run that can be replayed",
                     address);
  }
}

/* A stay on the stack is no stage if the bytes were put back where they had been, or if the same
 * call moved them in and out. Amends the hop that took them out, and is true, if so. */
static bool skip_stack(struct trail *trail, const struct hop *in) {
  size_t last = trail->hops.count;
  while (last && trail->hops.items[last - 1].kind == HOP_PATCH) last--;
  struct hop *out = last ? &trail->hops.items[last - 1] : NULL;
  if (!out || !out->origin || !out->origin->from_stack) return false;
  if (out->address == in->source) {
    memmove(out, out + 1, (trail->hops.count-- - last) * sizeof *out);
    return true;
  }
  bool spilt = last == trail->hops.count && in->origin && !in->origin->pattern &&
               stack_same_callers(out->write->stack, in->write->stack);
  if (spilt) out->source = in->source;
  return spilt;
}

static enum status follow_copy(struct history *history, struct trail *trail, struct hop hop,
                               size_t stage_start) {
  const struct origin *origin = hop.origin;
  uint64_t offset = trail->range.cells.first.offset;
  const struct moment *moment = origin ? &origin->moment : &hop.write->at;
  TRY(patches_drop_copy(history, trail, stage_start, &hop));

  /* rr buffers some system calls, and then copies out what they gave. */
  struct trace_index *index = history->timeline.index;
  const char *call =
      index ? trace_index_buffered_call(index, moment->thread, moment->event, hop.source) : NULL;
  if (call) {
    hop = hop_for(trail, HOP_SYSCALL, hop.write);
    hop.syscall = call;
    TRY(add_hop(trail, hop));
    return trail_end(trail, OUTCOME_KERNEL, "written by the system call %s", call);
  }

  if (!skip_stack(trail, &hop)) TRY(add_hop(trail, hop));
  for (unsigned i = 0; origin && i < sizeof trail->context; i++) {
    int byte = origin_byte(origin, offset - MARGIN + i);
    trail->context[i] = byte < 0 ? 0 : byte;
  }
  move_to(history, trail, hop.source, moment);
  return STATUS_OK;
}

static enum status end_in_kernel(struct trail *trail, struct write *write, uint8_t value) {
  struct hop hop = hop_for(trail, HOP_SYSCALL, write);
  if (write_detail(write)->maps && !value)
    return end_without_write(trail, &(struct finding){.ending = FOUND_ZEROED}, value);
  if (write_detail(write)->maps)
    return trail_end(trail, OUTCOME_FILE, "mapped from a file, at event %" PRIu64, write->at.event);
  TRY(add_hop(trail, hop));
  if (!hop.syscall) return trail_end(trail, OUTCOME_KERNEL, "written outside any system call");
  return trail_end(trail, OUTCOME_KERNEL, "written by the system call %s", hop.syscall);
}

static enum status run_stage(struct history *history, struct trail *trail) {
  const uint64_t offset = trail->range.cells.first.offset;
  const size_t stage_start = trail->hops.count;
  uint8_t value = trail->context[MARGIN];
  int32_t foreign_pid = 0;
  for (struct moment cursor = trail->before; trail->hops.count < MAX_HOPS;) {
    struct finding finding;
    TRY(history_last_write(history, trail->range, &cursor, NULL, &finding));
    finding.foreign_pid = foreign_pid = finding.foreign_pid ? finding.foreign_pid : foreign_pid;
    struct write *write = finding.write;
    if (!write) return end_without_write(trail, &finding, value);
    cursor = write->at;

    /* For now it is a patch. Whether it is the copy's or the emitter's own will show further back.
     */
    struct hop hop = hop_for(trail, HOP_PATCH, write);
    if (!write_overlaps(write, offset, 1)) {
      TRY(add_hop(trail, hop));
      continue;
    }

    if (write->kind == WRITE_KERNEL) return end_in_kernel(trail, write, value);
    if (write->kind == WRITE_REMAP) {
      hop.kind = HOP_COPY;
      hop.source = write_detail(write)->source + (offset - write->offset);
      return follow_copy(history, trail, hop, stage_start);
    }
    if (write_after(write)[offset - write->offset] != value)
      return end_unexplained(trail, foreign_pid);

    enum verdict verdict;
    TRY(judge_write(history, trail, stage_start, &hop, &verdict));
    switch (verdict) {
    case VERDICT_KEPT:
      if (!trail->byte_only) TRY(add_hop(trail, hop));
      value = write_before(write)[MARGIN + offset - write->offset];
      break;
    case VERDICT_COPIED: hop.kind = HOP_COPY; return follow_copy(history, trail, hop, stage_start);
    case VERDICT_EMITTED:
      hop.kind = HOP_EMIT;
      TRY(patches_drop_emission(history, trail, stage_start, &hop));
      TRY(add_hop(trail, hop));
      trail->outcome = OUTCOME_EMITTED;
      return STATUS_OK;
    case VERDICT_DISGUISED:
    case VERDICT_UNKNOWN:
      hop.kind = HOP_COPY;
      TRY(patches_drop_copy(history, trail, stage_start, &hop));
      hop.source = 0;
      TRY(add_hop(trail, hop));
      return trail_end(trail, OUTCOME_LOST, "%s",
                       verdict == VERDICT_DISGUISED
                           ? "the last hop seems to copy the bytes, but through arithmetic"
                           : "where the last hop got the bytes cannot be read from its code");
    }
  }
  return trail_end(trail, OUTCOME_INTERRUPTED, "stopped at the limit of %d hops", MAX_HOPS);
}

enum status trail_name_stacks(struct history *history, struct trail *trail, enum status status) {
  for (size_t i = 0; i < trail->hops.count; i++) {
    const struct write *write = trail->hops.items[i].write;
    if (status == STATUS_OK) status = history_name_stack(history, write, true);
    if (status != STATUS_OK) history_name_stack(history, write, false);
  }
  return status;
}

enum status trail_advance(struct history *history, struct trail *trail) {
  enum status status = trail_fail(history, trail, run_stage(history, trail));
  if (trail->outcome == OUTCOME_NONE) return status;
  patches_finish(trail);
  return trail_name_stacks(history, trail, status);
}

enum status memtrace(struct history *history, struct trail *trail) {
  while (trail->outcome == OUTCOME_NONE) TRY(trail_advance(history, trail));
  return STATUS_OK;
}
