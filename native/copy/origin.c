#include "copy/origin.h"

#include <stdio.h>

#include "copy/patterns.h"
#include "copy/rewind.h"
#include "copy/shape.h"

enum { STACK_REACH = 1 << 20 };

bool write_keeps_operation(struct history *history, const struct write *write, uint64_t offset,
                           unsigned size) {
  struct insn insns[2];
  for (int after = 0; after < 2; after++) {
    uint8_t bytes[INSN_MAX_SIZE];
    write_bytes(write, after, offset, bytes, size);
    if (!decoder_decode(history->code.decoder, bytes, size, 0, &insns[after]) ||
        insns[after].size != size)
      return false;
  }
  return insns[0].operation == insns[1].operation;
}

/* Whether the write may have kept the first byte, or on a fixed-width machine the operation. */
static bool may_keep(struct history *history, const struct write *write, uint64_t offset,
                     unsigned size) {
  if (size > 1 && decoder_convention(history->code.decoder)->alignment > 1)
    return write_keeps_operation(history, write, offset, size);
  uint64_t at = offset - write->offset;
  return write_before(write)[MARGIN + at] == write_after(write)[at];
}

unsigned origin_follow(struct history *history, const struct write *write, uint64_t offset,
                       unsigned size) {
  if (may_keep(history, write, offset, size)) return PROSPECT_MERGED | PROSPECT_ALTERED;
  /* A loop that disguises bytes as it moves them must not be taken for their emitter. */
  const struct function *function = code_function(&history->code, write->at.pc);
  const struct insn *store = function ? function_insn(function, write->at.pc) : NULL;
  const struct insn *head;
  return store && function_loop(function, store, &head) ? PROSPECT_MERGED | PROSPECT_ALTERED : 0;
}

/* Appended, so that patterns are found in their order. */
static struct origin *add_origin(struct write *write, enum origin_kind kind, uint64_t offset,
                                 uint32_t size, const char *pattern) {
  size_t window = kind == ORIGIN_LOADED || kind == ORIGIN_COPY_PATTERN ? size + 2 * MARGIN : 0;
  size_t text = pattern ? strlen(pattern) + 1 : 0;
  struct origin *origin = calloc(1, sizeof *origin + window + text);
  if (!origin) return NULL;
  *origin = (struct origin){.offset = offset, size, kind, .moment = write->at};
  if (pattern) origin->pattern = memcpy(origin->window + window, pattern, text);
  struct write_note **link = &write->notes;
  while (*link) link = &(*link)->next;
  *link = &origin->note;
  return origin;
}

static enum status next_pattern(struct history *history, const struct stack *stack,
                                const struct pattern **pattern) {
  const char *const *names;
  size_t count;
  TRY(timeline_lend(&history->timeline));
  TRY(history->host.stack_names(history->host.context, stack->id, &names, &count));
  *pattern = patterns_match(history->patterns, names, count, *pattern);
  return STATUS_OK;
}

/* Whether the patterns need the target to be at the write. */
static enum status patterns_pending(struct history *history, struct write *write, bool *pending) {
  const struct pattern *pattern = NULL;
  if (history->patterns && !write->patterns_asked && !write->stack->unpatterned) {
    TRY(history_name_stack(history, write, true));
    TRY(next_pattern(history, write->stack, &pattern));
    write->stack->unpatterned = !pattern;
  }
  *pending = pattern;
  return STATUS_OK;
}

enum status origin_ask_patterns(struct history *history, struct write *write) {
  bool pending;
  TRY(patterns_pending(history, write, &pending));
  for (const struct pattern *pattern = NULL; pending;) {
    TRY(next_pattern(history, write->stack, &pattern));
    if (!pattern) break;
    uint64_t values[2] = {0};
    bool evaluated = true;
    if (!pattern->is_patch)
      TRY(history->host.evaluate(history->host.context, write->at.thread, pattern->hops,
                                 pattern->origin, (const char *[]){pattern->source, pattern->dest},
                                 values, &evaluated));
    if (!evaluated) continue;
    struct origin *origin =
        add_origin(write, pattern->is_patch ? ORIGIN_PATCH_PATTERN : ORIGIN_COPY_PATTERN,
                   write->offset, write->size, pattern->origin);
    if (!origin) return STATUS_NO_MEMORY;
    if (pattern->is_patch) break;
    origin->moves_runs = true;
    origin->source =
        (values[0] + (write->address - values[1])) & arch_word_mask(history->code.arch);
    read_loosely(history->code.memory, origin->source - MARGIN, origin->window,
                 write->size + 2 * MARGIN);
    uint8_t first;
    if (memory_read(history->code.memory, origin->source, &first, 1) != READ_OK ||
        origin->source == write->address)
      origin->moves_runs = false;
  }
  write->patterns_asked = true;
  return STATUS_OK;
}

static const struct origin *find_origin(struct history *history, struct write *write,
                                        uint64_t offset, unsigned follow) {
  for (struct write_note *note = write->notes; note; note = note->next) {
    struct origin *origin = (struct origin *)note;
    if (origin->kind == ORIGIN_COPY_PATTERN &&
        (!origin->moves_runs ||
         memcmp(origin->window + MARGIN, write_after(write), write->size) != 0)) {
      char text[512];
      snprintf(text, sizeof text, "%s: its source does not hold the bytes that were written",
               origin->pattern);
      history->host.warn(history->host.context, text);
      origin->kind = ORIGIN_REFUTED_PATTERN;
    }
    bool looked_far_enough = origin->kind != ORIGIN_COMPUTED || !(follow & ~origin->follow);
    if (origin->kind != ORIGIN_REFUTED_PATTERN && offset - origin->offset < origin->size &&
        looked_far_enough && (!origin->altered || follow))
      return origin;
  }
  return NULL;
}

static enum status slice_write(struct history *history, const struct write *write,
                               const struct stop *before, const struct insn *insn,
                               const struct rewinder *rewinder, struct slice_request request,
                               struct slice *slice) {
  /* A repeated store is followed through its first element, and the rest are like it. */
  uint64_t at = request.address - write->offset, first;
  operand_address(history->code.arch, &insn->store, &before->registers, &first);
  request.station = (struct station){*before, write->at};
  request.store = insn;
  request.value = write_after(write)[at];
  request.address = write->address + at;
  request.offset = request.address - first;
  if (request.offset >= insn->store.size) {
    uint64_t skipped = request.address - first;
    request.offset = skipped % insn->store.size;
    skipped -= request.offset;
    for (unsigned i = 0; i < insn->adjustment_count; i++)
      request.station.stop.registers.value[insn->adjustments[i].reg] += skipped;
  }
  TRY(slice_follow(&history->code, rewinder, &request, slice));
  if (slice->kind == SLICE_LOADED && insn->string && insn->load.size) {
    slice->below = at;
    slice->above = write->size - 1 - at;
  }
  return STATUS_OK;
}

static enum status note_slice(struct history *history, struct write *write, const struct insn *insn,
                              const struct rewinder *rewinder, const struct slice *slice,
                              uint64_t offset, unsigned follow) {
  bool loaded = slice->kind == SLICE_LOADED;
  enum origin_kind kind = slice->kind == SLICE_COMPUTED ? ORIGIN_COMPUTED : ORIGIN_UNKNOWN;
  unsigned below = loaded && !slice->altered ? slice->below : 0;
  unsigned above = loaded && !slice->altered ? slice->above : 0;
  uint8_t *window = loaded ? malloc(below + 1 + above + 2 * MARGIN) : NULL;
  enum status status = loaded && !window ? STATUS_NO_MEMORY : STATUS_OK;
  if (window)
    status = rewinder->read(rewinder->context, &slice->station, slice->address - below - MARGIN,
                            window, below + 1 + above + 2 * MARGIN);
  struct origin *origin = NULL;
  if (status == STATUS_OK)
    origin =
        add_origin(write, loaded ? ORIGIN_LOADED : kind, offset - below, below + 1 + above, NULL);
  if (origin) origin->follow = follow;
  if (origin && window) {
    const struct arch *arch = history->code.arch;
    memcpy(origin->window, window, origin->size + 2 * MARGIN);
    origin->source = slice->address - below;
    origin->load_start = offset - slice->load_offset;
    origin->load_end = origin->load_start + slice->load.load.size;
    origin->moment = slice->station.moment;
    origin->altered = slice->altered;
    origin->moves_runs = shape_moves_runs(&history->code, &slice->load, insn, origin->size);
    origin->from_stack =
        slice->address + arch->red_zone - slice->station.stop.registers.value[arch->sp] <
        STACK_REACH;
  }
  free(window);
  return status == STATUS_OK && !origin ? STATUS_NO_MEMORY : status;
}

enum status origin_try(struct history *history, struct write *write, const struct stop *before,
                       const struct insn *insn, const struct rewinder *rewinder, uint64_t offset,
                       unsigned follow) {
  bool pending;
  TRY(patterns_pending(history, write, &pending));
  if (pending || find_origin(history, write, offset, follow)) return STATUS_OK;
  struct slice slice;
  struct slice_request request = {.address = offset, .follow = follow};
  TRY(slice_write(history, write, before, insn, rewinder, request, &slice));
  if (slice.kind == SLICE_UNKNOWN) return STATUS_OK;
  return note_slice(history, write, insn, rewinder, &slice, offset, follow);
}

static enum status slice_there(struct history *history, const struct write *write,
                               struct slice_request request, struct insn *insn,
                               struct slice *slice) {
  struct timeline *timeline = &history->timeline;
  TRY(timeline_go(timeline, &write->at));
  slice->kind = SLICE_UNKNOWN;
  if (write->kind != WRITE_STORE || !code_insn_at(&history->code, write->at.pc, insn))
    return STATUS_OK;
  struct stop before = timeline->here;
  struct rewinder rewinder = rewinder_on(timeline);
  return slice_write(history, write, &before, insn, &rewinder, request, slice);
}

enum status origin_slice(struct history *history, const struct write *write, uint64_t offset,
                         bool locate, struct slice *slice) {
  struct insn insn;
  return slice_there(history, write, (struct slice_request){.address = offset, .locate = locate},
                     &insn, slice);
}

enum status origin_of(struct history *history, struct write *write, uint64_t offset,
                      unsigned follow, const struct origin **origin) {
  bool pending;
  TRY(patterns_pending(history, write, &pending));
  if (pending) {
    TRY(timeline_go(&history->timeline, &write->at));
    TRY(origin_ask_patterns(history, write));
  }
  if ((*origin = find_origin(history, write, offset, follow))) return STATUS_OK;
  struct insn insn;
  struct slice slice;
  TRY(slice_there(history, write, (struct slice_request){.address = offset, .follow = follow},
                  &insn, &slice));
  struct rewinder rewinder = rewinder_on(&history->timeline);
  TRY(note_slice(history, write, &insn, &rewinder, &slice, offset, follow));
  *origin = find_origin(history, write, offset, follow);
  return STATUS_OK;
}

enum status origin_behind(struct history *history, struct write *write, const struct origin *origin,
                          const struct origin **behind) {
  *behind = NULL;
  struct range variable = history_range(history, origin->source, 1, &origin->moment);
  struct finding finding;
  TRY(history_last_write(history, variable, &origin->moment, NULL, &finding));
  if (!finding.write || finding.write->kind != WRITE_STORE || finding.write->size != 1)
    return STATUS_OK;
  const struct origin *fed;
  TRY(origin_of(history, finding.write, finding.write->offset, 0, &fed));
  if (fed->kind != ORIGIN_LOADED) return STATUS_OK;
  struct origin *joined = add_origin(write, ORIGIN_LOADED, origin->offset, 1, NULL);
  if (!joined) return STATUS_NO_MEMORY;
  joined->source = fed->source;
  joined->moment = fed->moment;
  joined->load_start = origin->offset;
  joined->load_end = origin->offset + 1;
  memcpy(joined->window, fed->window, 1 + 2 * MARGIN);
  *behind = joined;
  return STATUS_OK;
}
