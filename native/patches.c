#include "patches.h"

/* How many frames of helpers can lie between an emitter's stores and the function that they share:
 * in general, and where both are made by one helper, as an unoptimised container's are. */
enum { HELPER_DEPTH = 3, SAME_HELPER_DEPTH = 10 };

typedef uint32_t byte_set; /* Bit N: the instruction's byte N. */

static byte_set stored_by(const struct trail *trail, const struct hop *hop) {
  byte_set set = 0;
  for (unsigned i = 0; i < trail->size; i++)
    set |= (byte_set)write_overlaps(hop->write, hop_offset(hop) + i, 1) << i;
  return set;
}

static byte_set changed_by(const struct trail *trail, const struct hop *hop) {
  uint8_t before[INSN_MAX_SIZE], after[INSN_MAX_SIZE];
  write_bytes(hop->write, false, hop_offset(hop), before, trail->size);
  write_bytes(hop->write, true, hop_offset(hop), after, trail->size);
  byte_set set = 0;
  for (unsigned i = 0; i < trail->size; i++) set |= (byte_set)(before[i] != after[i]) << i;
  return set;
}

static bool runs_past_end(const struct trail *trail, const struct hop *hop) {
  return write_overlaps(hop->write, hop_offset(hop) + trail->size, 1);
}

static void drop(struct trail *trail, size_t index) {
  struct hop *hop = &trail->hops.items[index];
  memmove(hop, hop + 1, (--trail->hops.count - index) * sizeof *hop);
}

static bool same_thread(const struct hop *a, const struct hop *b) {
  return a->write->at.thread == b->write->at.thread;
}

static bool are_close(const struct write *a, const struct write *b) {
  return stack_divergence(a->stack, b->stack) <=
         (a->at.pc == b->at.pc ? SAME_HELPER_DEPTH : HELPER_DEPTH);
}

enum status patches_drop_copy(struct history *history, struct trail *trail, size_t stage_start,
                              const struct hop *copy) {
  byte_set filled = stored_by(trail, copy);
  for (size_t i = trail->hops.count; i-- > stage_start;) {
    const struct hop *hop = &trail->hops.items[i];
    byte_set stored = stored_by(trail, hop);
    bool same_copy = false;
    if (hop->write->kind == WRITE_STORE && same_thread(hop, copy) &&
        are_close(hop->write, copy->write)) {
      /* The same store again, to bytes that it had not reached; or else, a load from the source. */
      same_copy = hop->write->stack == copy->write->stack && stored & ~filled;
      uint64_t offset = hop_offset(hop) + __builtin_ctz(stored);
      uint8_t value = write_after(hop->write)[offset - hop->write->offset];
      const struct origin *origin = copy->origin;
      if (!same_copy && origin && origin->kind != ORIGIN_UNKNOWN &&
          (stored & ~filled || origin_byte(origin, offset) == value)) {
        TRY(origin_of(history, hop->write, offset, origin->altered ? origin->follow : 0, &origin));
        same_copy = (origin->kind == ORIGIN_LOADED || origin->kind == ORIGIN_COPY_PATTERN) &&
                    (origin->source + (hop_offset(hop) - origin->offset) == copy->source ||
                     (stored & ~filled && origin->moves_runs &&
                      stack_same_callers(hop->write->stack, copy->write->stack)));
      }
    }
    filled |= stored;
    if (same_copy) drop(trail, i);
  }
  return STATUS_OK;
}

/* The copy that took the emitter's buffer away may itself have overwritten part of it. Before
 * it loads the first byte, only a copy over less than an instruction's length can have. */
static bool is_copy_overlap(const struct hop *hop, const struct hop *copy) {
  return copy->kind == HOP_COPY && same_thread(hop, copy) && copy->origin &&
         (copy->origin->pattern || copy->address - copy->source + MARGIN < 2 * MARGIN) &&
         stack_same_callers(hop->write->stack, copy->write->stack);
}

/* Whether an instruction next to this one was begun between the emitter's store and `before`. */
static enum status neighbour_begun(struct history *history, const struct trail *trail,
                                   const struct hop *emitter, const struct moment *before,
                                   bool *begun) {
  const int64_t sides[] = {trail->size, -1};
  for (unsigned i = 0; i < COUNT_OF(sides) && !*begun; i++) {
    struct finding finding;
    const struct moment *floor = &emitter->write->at;
    TRY(history_last_write(history, range_part(trail->range, sides[i], 1), before, floor,
                           &finding));
    const struct write *write = finding.write;
    if (!write || write_overlaps(write, hop_offset(emitter), trail->size)) continue;
    enum order order = moment_order(&write->at, floor);
    if (order == UNORDERED) {
      /* They are in one tick. It is the later unless it was there already. */
      struct moment start = moment_ending(floor->event - 1);
      TRY(history_last_write(history, range_part(trail->range, sides[i], 1), floor, &start,
                             &finding));
      if (!finding.write || moment_order(&finding.write->at, &write->at) != SAME) order = LATER;
    }
    *begun = order == LATER;
  }
  return STATUS_OK;
}

/* Such as a register's number, put into a ModRM byte that has just been written. */
static bool only_sets_bits(const struct hop *hop) {
  uint8_t before = write_before(hop->write)[MARGIN], after = *write_after(hop->write);
  return hop->write->size == 1 && before && !(before & ~after);
}

/* A wide store leaves junk beyond its own fields, unless it stores several instructions whole. */
static bool leaves_junk(const struct trail *trail, const struct hop *hop) {
  if (!runs_past_end(trail, hop)) return false;
  if (hop->origin && hop->origin->moves_runs) return false;
  uint8_t next = write_after(hop->write)[hop_offset(hop) + trail->size - hop->write->offset];
  return !next || next != trail->context[MARGIN + trail->size];
}

/* What a wide store holds beyond its fields is mostly zero. These are the bytes before that. */
static byte_set meant_by(const struct trail *trail, const struct hop *hop) {
  uint8_t bytes[INSN_MAX_SIZE];
  write_bytes(hop->write, true, hop_offset(hop), bytes, trail->size);
  unsigned size = trail->size;
  while (size > 1 && !bytes[size - 1]) size--;
  return (1U << size) - 1;
}

/* The last instruction has no neighbour to show that its emitter had finished. But a whole field
 * that is stored in a loop of its own is being fixed up with others. */
static bool is_final_fixup(struct history *history, const struct trail *trail,
                           const struct write *emitter, const struct write *write) {
  static const uint8_t blank[4];
  if (write->size == 1 || memcmp(trail->context + MARGIN + trail->size, blank, sizeof blank) != 0)
    return false;
  uint64_t pc = write->stack->pcs[stack_divergence(write->stack, emitter->stack)];
  uint64_t emitter_pc = emitter->stack->pcs[stack_divergence(emitter->stack, write->stack)];
  const struct function *function = code_function(&history->code, pc);
  const struct insn *insn = function ? function_insn(function, pc) : NULL, *head;
  const struct insn *tail = insn ? function_loop(function, insn, &head) : NULL;
  return tail && (emitter_pc < head->address || emitter_pc > tail->address);
}

enum status patches_drop_emission(struct history *history, struct trail *trail, size_t stage_start,
                                  const struct hop *emitter) {
  byte_set written = stored_by(trail, emitter);
  byte_set settled = leaves_junk(trail, emitter) ? meant_by(trail, emitter) : written;
  /* An emitter that leaves its junk below works backwards. It has stored the operands already,
   * and may have only a ModRM byte to add. */
  uint64_t below = hop_offset(emitter) - emitter->write->offset;
  bool backward =
      !runs_past_end(trail, emitter) && !emitter->source &&
      memcmp(write_before(emitter->write) + MARGIN, write_after(emitter->write), below) != 0;
  const struct stack *previous = emitter->write->stack;
  byte_set terminators = 0;
  /* A store over settled bytes is the emitter's too, if a later one still has work to do. */
  size_t finished = trail->hops.count;
  for (size_t i = trail->hops.count; i--;) {
    const struct hop *hop = &trail->hops.items[i];
    if (!same_thread(hop, emitter) || hop->write->kind == WRITE_KERNEL ||
        !are_close(emitter->write, hop->write) ||
        timeline_seconds(&history->timeline, emitter->write->at.event, hop->write->at.event) > 1)
      break;
    if (hop->kind != HOP_PATCH) continue;
    if (hop->origin && hop->origin->kind == ORIGIN_PATCH_PATTERN) break;

    bool moved = i < stage_start, begun = false;
    byte_set stored = stored_by(trail, hop);
    bool twice = hop->write->stack != previous && stack_same_callers(hop->write->stack, previous) &&
                 !changed_by(trail, hop);
    bool appends = hop->write->size == 1 && stored & terminators && changed_by(trail, hop);
    bool finishes =
        moved ? stored & ~written
              : stored & ~settled || appends || twice || only_sets_bits(hop) ||
                    !write_keeps_operation(history, hop->write, hop_offset(hop), trail->size);
    if (!finishes || (backward && hop->write->size > 1)) continue;
    TRY(neighbour_begun(history, trail, emitter, moved ? &trail->before : &hop->write->at, &begun));
    if (begun || is_final_fixup(history, trail, emitter->write, hop->write)) break;
    written |= stored;
    /* The rest of a template is no junk either. */
    bool copies_on =
        emitter->source && stack_same_callers(hop->write->stack, emitter->write->stack);
    /* A string keeps a zero after its last byte. */
    bool terminates = hop->write->size == 1 && !*write_after(hop->write);
    terminators = terminates ? terminators | stored : terminators & ~stored;
    if (copies_on || !runs_past_end(trail, hop)) settled |= stored;
    previous = hop->write->stack;
    finished = i;
  }
  for (size_t i = trail->hops.count; i-- > finished;)
    if (trail->hops.items[i].kind == HOP_PATCH) drop(trail, i);
  return STATUS_OK;
}

static bool is_spill(const struct trail *trail, const struct hop *hop) {
  bool wide = runs_past_end(trail, hop) || hop->write->offset < hop_offset(hop);
  bool by_pattern = hop->origin && hop->origin->kind == ORIGIN_PATCH_PATTERN;
  return wide && !by_pattern && hop->write->kind == WRITE_STORE && !changed_by(trail, hop);
}

/* A loop or a copy routine writes one field in several stores. */
static bool continues(const struct trail *trail, const struct hop *newer, byte_set so_far,
                      const struct hop *older) {
  const struct stack *a = newer->write->stack, *b = older->write->stack;
  if (!same_thread(newer, older) || newer->address != older->address || !stack_same_callers(a, b))
    return false;
  byte_set stored = stored_by(trail, older);
  if (stored & so_far) return a != b && !(changed_by(trail, newer) & stored);
  return (stored << 1 | stored >> 1) & so_far;
}

void patches_finish(struct trail *trail) {
  size_t kept = 0;
  byte_set so_far = 0;
  for (size_t i = 0; i < trail->hops.count; i++) {
    struct hop hop = trail->hops.items[i], *last = kept ? &trail->hops.items[kept - 1] : NULL;
    if (hop.kind != HOP_PATCH) {
      trail->hops.items[kept++] = hop;
      continue;
    }
    if (is_spill(trail, &hop) || (last && is_copy_overlap(&hop, last))) continue;
    byte_set bytes = stored_by(trail, &hop);
    bool wide = bytes & 1 || runs_past_end(trail, &hop);
    if (wide && hop.write->kind == WRITE_STORE && changed_by(trail, &hop))
      bytes = changed_by(trail, &hop);
    if (last && last->kind == HOP_PATCH && continues(trail, last, so_far, &hop)) {
      so_far |= bytes;
    } else {
      so_far = bytes;
      last = &trail->hops.items[kept++];
      *last = hop;
    }
    last->first = __builtin_ctz(so_far);
    last->last = 31 - __builtin_clz(so_far);
  }
  trail->hops.count = kept;
}
