#include "copy/verdict.h"

/* So much agreement between the neighbours of source and destination is not chance. */
enum { SURE_ADJACENT = 16, SURE_DIFFERENT_VALUES = 6, WORD = 8, OTHER_CELLS = 4 };

struct trial {
  struct history *history;
  const struct trail *trail;
  size_t stage_start;
  const struct hop *hop;
  uint64_t offset;
};

static bool holds_as_stage_ends(const struct trial *trial, uint64_t offset, int byte) {
  uint64_t at = offset - trial->offset + MARGIN;
  return at < sizeof trial->trail->context && trial->trail->context[at] == byte;
}

/* Whether a cell near the store held what its counterpart at the source did, then or later. */
static bool agrees(const struct trial *trial, uint64_t offset) {
  int byte = origin_byte(trial->hop->origin, offset);
  if (byte < 0) return false;
  uint8_t then;
  write_bytes(trial->hop->write, true, offset, &then, 1);
  if (then == byte || holds_as_stage_ends(trial, offset, byte)) return true;
  for (size_t i = trial->stage_start; i < trial->trail->hops.count; i++) {
    const struct write *later = trial->trail->hops.items[i].write;
    if (write_overlaps(later, offset, 1) && write_after(later)[offset - later->offset] == byte)
      return true;
  }
  return false;
}

/* Whether `other`, a store to the cell at `offset`, moved it by the same distance. */
static enum status is_alike(const struct trial *trial, struct write *other, uint64_t offset,
                            bool same_store, bool *alike) {
  const struct hop *hop = trial->hop;
  const struct stack *stack = hop->write->stack;
  if (!other || other->kind != WRITE_STORE || other->at.thread != hop->write->at.thread ||
      write_after(other)[offset - other->offset] != origin_byte(hop->origin, offset) ||
      (same_store ? other->stack != stack
                  : stack_divergence(other->stack, stack) > 1 ||
                        stack_divergence(stack, other->stack) > 1))
    return STATUS_OK;
  const struct origin *origin;
  TRY(origin_of(trial->history, other, offset, hop->origin->follow, &origin));
  *alike = origin->kind == ORIGIN_LOADED &&
           origin->source - origin->offset == hop->origin->source - hop->origin->offset;
  return STATUS_OK;
}

/* Whether the cell at `offset` was moved alike, just before the store or else after it: by the very
 * same store and callers, or by code near that. */
static enum status moved_alike(const struct trial *trial, uint64_t offset, bool later,
                               bool same_store, bool *alike) {
  const struct write *write = trial->hop->write;
  struct range cell = range_part(trial->trail->range, (int64_t)(offset - trial->offset), 1);
  uint8_t then;
  write_bytes(write, true, offset, &then, 1);
  /* Looking for a store that never was would take a run back to the start. */
  if (!agrees(trial, offset) || (!later && then != origin_byte(trial->hop->origin, offset)))
    return STATUS_OK;
  struct moment floor = moment_ending(write->at.event - 1);
  struct moment cursor = later ? trial->trail->before : write->at;
  do {
    struct finding finding;
    TRY(history_last_write(trial->history, cell, &cursor,
                           later  ? &write->at
                           : then ? NULL
                                  : &floor,
                           &finding));
    if (!finding.write) break;
    TRY(is_alike(trial, finding.write, offset, same_store, alike));
    cursor = finding.write->at;
  } while (later && !*alike && moment_order(&cursor, &write->at) == LATER);
  return STATUS_OK;
}

/* A loop that copies records may find one of a single byte. Then the records beside it, moved by
 * the same store, show what the loop does. */
static enum status moves_other_runs(const struct trial *trial, bool up, bool *run) {
  const struct write *write = trial->hop->write;
  struct moment floor = moment_ending(write->at.event - 1);
  uint64_t distance = 0;
  for (int64_t i = 1; i <= OTHER_CELLS && !*run; i++) {
    struct range cell = range_part(trial->trail->range, up ? i : -i, 1);
    uint64_t offset = cell.cells.first.offset;
    struct finding finding;
    TRY(history_last_write(trial->history, cell, up ? &trial->trail->before : &write->at,
                           up ? &write->at : &floor, &finding));
    if (!finding.write || finding.write->stack != write->stack) break;
    const struct origin *origin;
    TRY(origin_of(trial->history, finding.write, offset, 0, &origin));
    if (origin->kind != ORIGIN_LOADED) break;
    *run = origin->source - origin->offset == distance;
    distance = origin->source - origin->offset;
  }
  return STATUS_OK;
}

/* One wide move of bytes that were stored in smaller pieces, and all meant, is a copy of those. */
static enum status was_assembled(const struct trial *trial, bool *assembled) {
  const struct origin *origin = trial->hop->origin;
  for (uint64_t offset = origin->offset; offset < origin->offset + origin->size; offset++)
    if (!holds_as_stage_ends(trial, offset, origin_byte(origin, offset))) return STATUS_OK;
  struct range source = history_range(trial->history, trial->hop->source, 1, &origin->moment);
  struct finding finding;
  TRY(history_last_write(trial->history, source, &origin->moment, NULL, &finding));
  *assembled = finding.write && finding.write->size < origin->size;
  return STATUS_OK;
}

static bool neighbours_agree_surely(const struct trial *trial, const uint64_t edges[2]) {
  unsigned adjacent = 0, different = 0;
  bool seen[256] = {[0] = true};
  for (int up = 0; up < 2; up++)
    for (uint64_t offset = edges[up]; agrees(trial, offset); offset += up ? 1 : -1, adjacent++) {
      int byte = origin_byte(trial->hop->origin, offset);
      different += !seen[byte];
      seen[byte] = true;
    }
  return adjacent >= SURE_ADJACENT && different >= SURE_DIFFERENT_VALUES;
}

static enum status is_run(const struct trial *trial, bool *run) {
  const struct origin *origin = trial->hop->origin;
  const struct trail *trail = trial->trail;
  /* The bytes of one load are one value, however they are stored. A run goes on beyond them. */
  const uint64_t edges[] = {origin->load_start - 1, origin->load_end};
  *run = (origin->moves_runs && !origin->altered) || neighbours_agree_surely(trial, edges);

  /* The move itself carried other instructions along, and they stayed. */
  for (uint64_t at = origin->offset; at < origin->offset + origin->size && !*run; at++)
    *run = !trail->byte_only && at - trial->offset >= trail->size && origin_byte(origin, at) &&
           holds_as_stage_ends(trial, at, origin_byte(origin, at)) && !origin->from_stack;

  /* Two fields of an IR can lie as their bytes do in the code. So one neighbour will do only if a
   * loop moved it; else a second must bear it out: a word further on, or the instruction's last. */
  const uint64_t last = trial->offset + trail->size - 1;
  for (int later = 0; later < 2; later++)
    for (int up = 0; up < 2 && !*run; up++) {
      TRY(moved_alike(trial, edges[up], later, true, run));
      bool near = false;
      if (!*run) TRY(moved_alike(trial, edges[up], later, false, &near));
      if (near) TRY(moved_alike(trial, edges[up] + (up ? WORD : -WORD), later, false, run));
      if (near && up && !*run && trail->size > 2 && edges[up] <= last)
        TRY(moved_alike(trial, last, later, false, run));
    }
  bool lone_byte =
      trail->size == 1 && origin->load_end - origin->load_start == 1 && !origin->altered;
  for (int up = 0; up < 2 && lone_byte && !*run; up++) TRY(moves_other_runs(trial, up, run));
  if (!*run && origin->size > 1) TRY(was_assembled(trial, run));
  return STATUS_OK;
}

static enum status last_store(const struct trial *trial, uint64_t offset,
                              const struct moment *before, const struct write **write) {
  struct finding finding;
  struct range cell = range_part(trial->trail->range, (int64_t)(offset - trial->offset), 1);
  TRY(history_last_write(trial->history, cell, before, NULL, &finding));
  *write = finding.write;
  return STATUS_OK;
}

static bool not_before(const struct write *write, const struct write *other) {
  return write && !moment_earlier(&write->at, &other->at);
}

/* Whether the same code went on to store over the write, as an emitter does over its own junk. */
static bool is_stored_over(const struct trial *trial) {
  const struct trail *trail = trial->trail;
  const struct write *write = trial->hop->write;
  if (trail->hops.count == trial->stage_start) return false;
  const struct write *next = trail->hops.items[trail->hops.count - 1].write;
  return next->stack != write->stack && next->at.thread == write->at.thread &&
         stack_divergence(write->stack, next->stack) <= 1 &&
         write_overlaps(next, write->offset, write->size) && next->offset > trial->offset;
}

/* One wide store that changes only the operands of a finished instruction is a patch, though it
 * never read the old bytes. In a buffer that is being filled again, it is an emitter. */
static enum status is_blind_patch(const struct trial *trial, bool *patch) {
  const struct write *write = trial->hop->write, *below, *above, *previous;
  unsigned size = trial->trail->size;
  uint8_t before[INSN_MAX_SIZE], after[INSN_MAX_SIZE];
  write_bytes(write, false, trial->offset, before, size);
  write_bytes(write, true, trial->offset, after, size);
  bool fixed_width = decoder_convention(trial->history->code.decoder)->alignment > 1;
  *patch = false;
  if (write->size == 1 || !memcmp(before, after, size) || (!fixed_width && *before != *after) ||
      !write_keeps_operation(trial->history, write, trial->offset, size))
    return STATUS_OK;

  uint64_t end = write->offset + write->size;
  if (end < trial->offset + size) end = trial->offset + size;
  TRY(last_store(trial, end, &trial->trail->before, &above));
  if (not_before(above, write)) return STATUS_OK;
  TRY(last_store(trial, write->offset - 1, &trial->trail->before, &below));
  if (not_before(below, write) || (below && below->at.pc == write->at.pc)) return STATUS_OK;
  TRY(last_store(trial, trial->offset, &write->at, &previous));
  bool refilled = previous && not_before(below, previous) && is_stored_over(trial);
  *patch = previous && !refilled && previous->at.pc != write->at.pc &&
           !(above && above->at.pc == write->at.pc);
  return STATUS_OK;
}

/* A loop can copy by way of a variable that it passes by reference. Amends the hop if it did. */
static enum status is_run_behind(const struct trial *trial, struct hop *hop, bool *run) {
  const struct origin *origin = hop->origin;
  if (!origin->from_stack || origin->size != 1 || origin->altered) return STATUS_OK;
  const struct write *above, *below = NULL;
  TRY(last_store(trial, trial->offset + 1, &trial->trail->before, &above));
  if (!above) TRY(last_store(trial, trial->offset - 1, &trial->trail->before, &below));
  if (!(above ?: below) || (above ?: below)->stack != hop->write->stack) return STATUS_OK;
  const struct origin *behind;
  TRY(origin_behind(trial->history, hop->write, origin, &behind));
  if (!behind || history_is_constant(trial->history, behind->source)) return STATUS_OK;
  hop->origin = behind;
  unsigned agreeing = 0;
  for (int way = -1; way <= 1; way += 2)
    for (uint64_t at = trial->offset + way; agrees(trial, at); at += way)
      agreeing += origin_byte(behind, at) != 0;
  *run = agreeing >= SURE_DIFFERENT_VALUES;
  hop->origin = *run ? behind : origin;
  if (*run) hop->source = behind->source;
  return STATUS_OK;
}

static bool is_own_cell(const struct trial *trial) {
  const struct hop *hop = trial->hop;
  struct cell source =
      history_range(trial->history, hop->source, 1, &hop->origin->moment).cells.first;
  return source.object == trial->trail->range.cells.first.object && source.offset == trial->offset;
}

/* The store was made from what was there before. */
static enum verdict judge_rewrite(const struct trial *trial) {
  const struct write *write = trial->hop->write;
  const struct trail *trail = trial->trail;
  uint64_t at = trial->offset - write->offset;
  bool kept = write_before(write)[MARGIN + at] == write_after(write)[at];
  if (!trail->byte_only && decoder_convention(trial->history->code.decoder)->alignment > 1)
    kept = write_keeps_operation(trial->history, write, trial->offset, trail->size);
  /* Bits set in cleared memory are the first that it has held. */
  uint8_t before[INSN_MAX_SIZE], zeros[INSN_MAX_SIZE] = {0};
  write_bytes(write, false, trial->offset, before, trail->size);
  bool blank = write->size == 1 && !memcmp(before, zeros, trail->size);
  return kept && !blank ? VERDICT_KEPT : VERDICT_EMITTED;
}

enum status judge_write(struct history *history, const struct trail *trail, size_t stage_start,
                        struct hop *hop, enum verdict *verdict) {
  struct trial trial = {history, trail, stage_start, hop, trail->range.cells.first.offset};
  unsigned follow = origin_follow(history, hop->write, trial.offset, trail->size);
  TRY(origin_of(history, hop->write, trial.offset, follow, &hop->origin));
  const struct origin *origin = hop->origin;
  uint64_t source = origin->source + (trial.offset - origin->offset);
  bool run = false;
  switch (origin->kind) {
  case ORIGIN_PATCH_PATTERN: *verdict = VERDICT_KEPT; return STATUS_OK;
  case ORIGIN_COPY_PATTERN:
    hop->source = source;
    *verdict = VERDICT_COPIED;
    return STATUS_OK;
  case ORIGIN_LOADED:
    hop->source = source;
    if (is_own_cell(&trial)) {
      hop->source = 0;
      *verdict = judge_rewrite(&trial);
      return STATUS_OK;
    }
    if (!history_is_constant(history, source)) TRY(is_run(&trial, &run));
    if (!run) TRY(is_run_behind(&trial, hop, &run));
    if (run) {
      *verdict = origin->altered ? VERDICT_DISGUISED : VERDICT_COPIED;
      return STATUS_OK;
    }
    if (origin->altered || !history_is_constant(history, source)) hop->source = 0;
    break;
  case ORIGIN_COMPUTED: break;
  default: *verdict = VERDICT_UNKNOWN; return STATUS_OK;
  }
  bool patch = false;
  if (!trail->byte_only) TRY(is_blind_patch(&trial, &patch));
  *verdict = patch ? VERDICT_KEPT : VERDICT_EMITTED;
  return STATUS_OK;
}
