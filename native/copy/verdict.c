#include "copy/verdict.h"

/* So much agreement between the neighbours of source and destination is not chance. */
enum { SURE_ADJACENT = 4, SURE_DIFFERENT_VALUES = 3, SURE_SCATTERED = 12 };

struct trial {
  struct history *history;
  const struct trail *trail;
  size_t stage_start;
  const struct hop *hop;
  uint64_t offset;
};

static bool is_constant(const struct history *history, uint64_t address) {
  for (size_t i = 0; i < history->constants.count; i++)
    if (address >= history->constants.items[i].start && address < history->constants.items[i].end)
      return true;
  return false;
}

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

/* Whether the same code moved the cell at `offset` by the same distance. */
static enum status moved_alike(const struct trial *trial, uint64_t offset, bool *alike) {
  const struct hop *hop = trial->hop;
  struct range cell = range_part(trial->trail->range, (int64_t)(offset - trial->offset), 1);
  struct finding finding = {0};
  struct moment cursor = trial->trail->before;
  do {
    TRY(history_last_write(trial->history, cell, &cursor, NULL, &finding));
    if (!finding.write || finding.write->kind != WRITE_STORE) return STATUS_OK;
    cursor = finding.write->at;
    if (stack_divergence(finding.write->stack, hop->write->stack) > 1 ||
        finding.write->stack->count != hop->write->stack->count)
      continue;
    const struct origin *other;
    TRY(origin_of(trial->history, finding.write, offset, hop->origin->follow, &other));
    *alike = other->kind == ORIGIN_LOADED &&
             other->source - other->offset == hop->origin->source - hop->origin->offset;
  } while (!*alike && moment_order(&cursor, &hop->write->at) == LATER);
  return STATUS_OK;
}

/* One wide move of bytes that were stored in smaller pieces is a copy of those, not a lone value.
 */
static enum status was_assembled(const struct trial *trial, bool *assembled) {
  const struct origin *origin = trial->hop->origin;
  struct range source = history_range(trial->history, trial->hop->source, 1, &origin->moment);
  struct finding finding;
  TRY(history_last_write(trial->history, source, &origin->moment, NULL, &finding));
  *assembled = finding.write && finding.write->size < origin->size;
  return STATUS_OK;
}

static enum status is_run(const struct trial *trial, bool *run) {
  const struct origin *origin = trial->hop->origin;
  const struct trail *trail = trial->trail;
  const uint64_t edges[] = {origin->offset - 1, origin->offset + origin->size};
  unsigned adjacent[2] = {0}, scattered = 0, different = 0;
  bool seen[256] = {0};
  for (int up = 0; up < 2; up++)
    for (unsigned i = 0; i < MARGIN; i++) {
      uint64_t offset = up ? edges[1] + i : edges[0] - i;
      if (!agrees(trial, offset)) continue;
      int byte = origin_byte(origin, offset);
      scattered += byte != 0;
      if (adjacent[up] != i) continue;
      adjacent[up]++;
      different += byte && !seen[byte];
      seen[byte] = true;
    }
  *run = (origin->moves_runs && !origin->altered) || scattered >= SURE_SCATTERED ||
         (adjacent[0] + adjacent[1] >= SURE_ADJACENT && different >= SURE_DIFFERENT_VALUES);

  /* The move itself carried other instructions along, and they stayed. */
  for (uint64_t offset = origin->offset; offset < edges[1] && !*run && !trail->byte_only; offset++)
    *run = offset - trial->offset >= trail->size && origin_byte(origin, offset) &&
           holds_as_stage_ends(trial, offset, origin_byte(origin, offset)) && !origin->from_stack;
  for (int up = 2; up-- && !*run;)
    if (adjacent[up]) TRY(moved_alike(trial, edges[up], run));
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
  *patch = previous && previous->at.pc != write->at.pc && !(above && above->at.pc == write->at.pc);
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
    if (!is_constant(history, source)) TRY(is_run(&trial, &run));
    if (run) {
      *verdict = origin->altered ? VERDICT_DISGUISED : VERDICT_COPIED;
      return STATUS_OK;
    }
    if (origin->altered || !is_constant(history, source)) hop->source = 0;
    break;
  case ORIGIN_COMPUTED: break;
  default: *verdict = VERDICT_UNKNOWN; return STATUS_OK;
  }
  bool patch = false;
  if (!trail->byte_only) TRY(is_blind_patch(&trial, &patch));
  *verdict = patch ? VERDICT_KEPT : VERDICT_EMITTED;
  return STATUS_OK;
}
