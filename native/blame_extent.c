/* Finds a function's bounds from the copy that installed it, by surveying the call that made it. */
#include "blame.h"

#include "history/survey_plan.h"

enum {
  REACH = 1 << 21,
  MAX_GAP = 32,     /* Of bytes that were skipped during the copy. */
  HELPER_DEPTH = 3, /* Frames between a copy's loop and its stores. */
  NEAR_TICKS = 1 << 10,
  MAX_REWRITES = 3, /* Of the byte, since it was copied. */
};

/* The last store to a byte in the call. */
struct arrival {
  struct write *write; /* NULL if there is none. */
  bool loaded, moves_runs;
  uint64_t distance; /* From its source. */
};

struct installation {
  struct history *history;
  struct cells cells;
  struct moment end;
};

static struct arrival arrival_alone(const struct installation *installation, uint64_t offset) {
  struct moment cursor = installation->end;
  struct cells cell = {{installation->cells.first.object, offset}, 1};
  if (offset - installation->cells.first.offset >= installation->cells.size)
    return (struct arrival){0};
  struct arrival arrival = {.write =
                                spans_last_write(&installation->history->spans, cell, &cursor)};
  for (const struct write_note *note = arrival.write ? arrival.write->notes : NULL;
       note && !arrival.loaded; note = note->next) {
    const struct origin *origin = (const struct origin *)note;
    if (offset - origin->offset < origin->size &&
        (origin->kind == ORIGIN_LOADED || origin->kind == ORIGIN_COPY_PATTERN))
      arrival = (struct arrival){arrival.write, true, origin->moves_runs,
                                 origin->offset - origin->source};
  }
  return arrival;
}

/* A neighbour that came the same distance shows a run as well as the code can. */
static struct arrival arrival_at(const struct installation *installation, uint64_t offset) {
  struct arrival arrival = arrival_alone(installation, offset);
  for (int way = -1; way <= 1 && arrival.loaded && !arrival.moves_runs; way += 2) {
    struct arrival next = arrival_alone(installation, offset + way);
    arrival.moves_runs = next.loaded && next.write != arrival.write &&
                         next.write->at.pc == arrival.write->at.pc &&
                         next.distance == arrival.distance;
  }
  return arrival;
}

/* Whether two bytes near each other were put there by one copy. A routine moves all by one
 * distance. A loop that puts the code together from pieces does not, and computes some of it. */
static bool same_copy(const struct arrival *copied, const struct arrival *other) {
  const struct write *a = copied->write, *b = other->write;
  if (!b || a->at.thread != b->at.thread || stack_divergence(a->stack, b->stack) > HELPER_DEPTH)
    return false;
  if (other->loaded && other->distance == copied->distance) return true;
  bool near = b->at.ticks - a->at.ticks + NEAR_TICKS <= 2 * (uint64_t)NEAR_TICKS;
  return near && stack_same_callers(a->stack, b->stack);
}

/* The copy's last cell, going one way from a cell that it copied. */
static uint64_t edge_from(const struct installation *installation, uint64_t offset, int64_t way) {
  struct arrival copied = arrival_at(installation, offset);
  uint64_t edge = offset, last_copied = offset;
  for (uint64_t at = offset + way; (at - edge) * way <= MAX_GAP; at += way) {
    struct arrival other = arrival_at(installation, at);
    if (!same_copy(&copied, &other)) continue;
    if (other.loaded && (other.moves_runs || other.distance == copied.distance)) {
      copied = other;
      last_copied = at;
    } else if (last_copied != edge && at != edge + way) {
      continue;
    }
    edge = at;
  }
  /* What was computed below the first byte copied is the allocator's. */
  return way < 0 ? last_copied : edge;
}

/* Runs on from a write until the function `depth` frames up returns, or else to `pass->to`. */
static enum status run_to_return(struct pass *pass, const struct write *write, unsigned depth) {
  struct timeline *timeline = &pass->history->timeline;
  const struct registers *registers = &timeline->here.registers;
  const unsigned sp = pass->history->code.arch->sp;
  TRY(pass_begin(pass));
  uint64_t inner = registers->value[sp], returned = write->stack->pcs[depth + 1];
  if (returned == pass->to.pc) pass_trap_end(pass);
  TRY(timeline_add_trap(timeline, &(struct trap){TRAP_BREAK, returned, .size = 0}));
  while (!pass->ended && (registers->pc != returned || registers->value[sp] < inner ||
                          timeline->here.thread != write->at.thread))
    TRY(pass_resume(pass));
  if (pass->ended) return STATUS_OK;
  timeline_remove_traps(timeline);
  pass->to = timeline_now(timeline);
  return timeline_anchor(timeline, &pass->to);
}

/* Surveys all that is near a write, for one call of the function `depth` frames up from it. */
static enum status survey_call(struct survey *survey, const struct write *write, unsigned depth,
                               struct installation *installation) {
  struct history *history = survey->history;
  struct pass pass = {history, .from = write->at, .to = installation->end};
  installation->cells.size = 0;
  bool called;
  struct moment call;
  TRY(survey_call_of(history, write, depth, &call, &called));
  if (!called) return STATUS_OK;
  enum status status = run_to_return(&pass, write, depth);
  pass_finish(&pass);
  TRY(status);

  struct mapping mapping = {.end = UINT64_MAX};
  if (history->timeline.index)
    trace_index_mapping(history->timeline.index, write->at.thread, write->at.event, write->address,
                        &mapping);
  struct bounds around = {mapping.start, mapping.end};
  if (write->address - around.start > REACH) around.start = write->address - REACH;
  if (around.end - write->address > REACH) around.end = write->address + REACH;
  struct plot plot = {history_range(history, around.start, around.end - around.start, &write->at),
                      .views = {{around.start}, 1}};
  plot.asked = malloc(plot.range.cells.size);
  if (!plot.asked) return STATUS_NO_MEMORY;
  memset(plot.asked, 1, plot.range.cells.size);
  pass = (struct pass){history, &plot, 1, .from = call, .to = pass.to};
  status = survey_run(survey, &pass, write);
  plot_deinit(&plot);
  *installation = (struct installation){history, plot.range.cells, pass.to};
  return status;
}

/* The cells of the copy that a hop is part of, as distances from the hop's own. */
static enum status measure(struct survey *survey, const struct hop *hop, const struct moment *now,
                           struct bounds *bounds) {
  const uint64_t offset = hop_offset(hop);
  const unsigned depths = hop->kind == HOP_COPY ? HELPER_DEPTH + 1 : 1;
  /* A helper's call moves one piece, and a caller has the loop. */
  const uint64_t piece = hop->write->size <= sizeof(uint64_t) ? hop->write->size : 0;
  for (unsigned depth = 0; depth < depths && bounds->end - bounds->start <= piece; depth++) {
    struct installation installation = {.end = *now};
    TRY(survey_call(survey, hop->write, depth, &installation));
    struct arrival own = arrival_at(&installation, offset);
    for (unsigned i = 0; own.write && i <= 2 * MAX_GAP; i++) {
      uint64_t at = i % 2 ? offset + (i + 1) / 2 : offset - i / 2;
      struct arrival near = arrival_at(&installation, at);
      bool copied = hop->kind == HOP_COPY ? near.loaded : near.moves_runs;
      if (!copied || !same_copy(&near, &own)) continue;
      *bounds = (struct bounds){edge_from(&installation, at, -1) - offset,
                                edge_from(&installation, at, 1) + 1 - offset};
      if ((int64_t)bounds->start > 0) bounds->start = 0;
      break;
    }
  }
  return STATUS_OK;
}

static enum status search(struct survey *survey, struct trail *trail, struct bounds *bounds) {
  struct history *history = survey->history;
  for (unsigned rewrites = 0; rewrites <= MAX_REWRITES && bounds->start == bounds->end;) {
    struct moment before = trail->before;
    size_t count = trail->hops.count;
    TRY(trail_advance(history, trail));
    if (trail->hops.count <= count) break;
    const struct hop hop = trail->hops.items[trail->hops.count - 1];
    if (hop.write->kind == WRITE_REMAP) continue;
    if (hop.write->kind != WRITE_STORE) break;
    TRY(measure(survey, &hop, &before, bounds));
    if (hop.kind != HOP_EMIT) break;
    rewrites++;
    trail_deinit(trail);
    TRY(timeline_go(&history->timeline, &hop.write->at));
    trail_init(trail, history, hop.address, 0, &hop.write->at);
  }
  return STATUS_OK;
}

enum status blame_extent(struct survey *survey, uint64_t address, const struct moment *now,
                         struct bounds *bounds) {
  struct trail trail;
  trail_init(&trail, survey->history, address, 0, now);
  *bounds = (struct bounds){0};
  enum status status = search(survey, &trail, bounds);
  trail_deinit(&trail);
  *bounds = (struct bounds){address + bounds->start, address + bounds->end};
  return status;
}
