#include "history/survey.h"

#include "copy/origin.h"
#include "history/survey_inspect.h"

enum {
  STOPS_BETWEEN_CHECKS = 256,
  STOPS_PER_GLANCE = 32,          /* What a run counts as, if it was stopped by the clock. */
  BYTES_COMPARED_PER_STOP = 1024, /* Long plots are checked less often. */
  NEARBY = 16,                    /* Stores this close are parts of one run. */
  FRONTIER_WORDS = 2,
  GAP_SAMPLES = 4,
  GAP_ROUNDS = 12,
  LONGEST_KEPT = 1 << 16,
};
#define QUICK_AUDIT_SECONDS 5

/* Where an emitter or a copy will store next, going either way. */
struct frontier {
  struct bounds last;  /* Its last store. */
  struct bounds stray; /* A run of stores elsewhere: a patch, unless it grows long. */
  uint64_t words[FRONTIER_WORDS];
};

struct run {
  struct survey *survey;
  struct pass *pass;
  struct frontier frontier;
  uint8_t *scratch; /* As long as the longest plot. */
  unsigned stops, stops_between_checks;
  struct plot *suspect; /* The next store would hide a change to this part of it. */
  struct bounds suspect_part;
  bool quiet;              /* No store has been noted since the last check. */
  struct moment all_known; /* From when on every late site had its breakpoint, if there is one. */
  bool incomplete;         /* Run again from `base`, it would learn more. */

  /* The last moment at which memory bore the noted stores out. */
  struct moment base;
  struct frontier base_frontier;
  unsigned base_news;
};

static bool is_near(struct bounds a, struct bounds b) {
  return a.start <= b.end + NEARBY && b.start <= a.end + NEARBY;
}

static void watch_words(struct run *run, const uint64_t words[FRONTIER_WORDS]) {
  uint64_t *old = run->frontier.words;
  for (unsigned i = 0; i < FRONTIER_WORDS; i++)
    if (old[i] && old[i] != words[0] && old[i] != words[1])
      word_unwatch(run->pass->history, old[i]);
  for (unsigned i = 0; i < FRONTIER_WORDS; i++)
    old[i] = words[i] && word_watch(run->pass->history, words[i]) ? words[i] : 0;
}

static void move_frontier(struct run *run, struct bounds store) {
  struct frontier *frontier = &run->frontier;
  struct bounds *stray = &frontier->stray;
  bool descending = store.start < frontier->last.start;
  if (frontier->last.end && !is_near(frontier->last, store)) {
    if (!is_near(*stray, store)) *stray = store;
    descending = store.start < stray->start;
    if (descending) stray->start = store.start;
    if (store.end > stray->end) stray->end = store.end;
    if (stray->end - stray->start <= NEARBY) return;
  }
  frontier->last = store;
  *stray = (struct bounds){0};
  uint64_t word = run->pass->history->code.arch->word_size;
  uint64_t below = (store.start - 1) & -word, above = store.end & -word;
  if (below == above && descending) below -= word;
  if (below == above) above += word;
  /* The first is the one to have if there is only one debug register. */
  bool low_first = descending ? above != (store.start & -word) || !(store.start % word)
                              : below == (store.end & -word);
  watch_words(run, (uint64_t[]){low_first ? below : above, low_first ? above : below});
}

/* Works out now what trails will ask of a write, which would later cost a run back each. */
static enum status find_origins(struct run *run, struct plot *plot, const struct store *store) {
  struct history *history = run->pass->history;
  struct sites *sites = &run->survey->sites;
  struct write *write = plot->span.writes.items[plot->span.writes.count - 1];
  struct hindsight hindsight = {sites, history, write, .may_probe = false};
  struct rewinder rewinder = sites_rewinder(&hindsight);
  unsigned news = sites->news;
  run->quiet = false;
  struct bounds part = plot_overlap(plot, write->offset, write->size);
  const struct site *site = sites_find(sites, write->at.pc);
  bool may_copy = site && !site->computes;
  for (uint64_t at = part.start; at < part.end; at++) {
    hindsight.may_probe = plot->asked[at];
    if (!plot->asked[at] && !(may_copy && at == part.start)) continue;
    uint64_t offset = plot->range.cells.first.offset + at;
    unsigned follow = plot->asked[at] ? origin_follow(history, write, offset, plot->asked[at]) : 0;
    enum status status =
        origin_try(history, write, &store->before, &store->insn, &rewinder, offset, follow);
    if (status != STATUS_DEFERRED) TRY(status);
  }
  const struct origin *origin = (const struct origin *)write->notes;
  if (site) sites_find(sites, write->at.pc)->computes |= origin && origin->kind == ORIGIN_COMPUTED;
  if (sites->news != news) {
    run->incomplete = true;
    sites_arm(sites, run->pass, false);
  }
  return STATUS_OK;
}

/* Runs the store that the target stands before. Clears `made` if something came between. */
static enum status make_store(struct run *run, const struct store *store, bool *made) {
  struct pass *pass = run->pass;
  struct timeline *timeline = &pass->history->timeline;
  struct trap next = {TRAP_BREAK, store->insn.address + store->insn.size, .size = 0};
  if (store->insn.counter == REGISTER_NONE) {
    TRY(pass_step(pass, &store->insn));
  } else {
    struct site *site = sites_find(&run->survey->sites, store->insn.address);
    const struct site *following = sites_find(&run->survey->sites, next.address);
    watch_words(run, (uint64_t[FRONTIER_WORDS]){0});
    site_disarm(site, pass);
    TRY(timeline_add_trap(timeline, &next));
    pass->repeating = false;
    TRY(pass_resume(pass));
    if (!following || !following->armed) timeline_remove_trap(timeline, &next);
    site_arm(site, pass);
  }
  *made =
      timeline->here.registers.pc == next.address && timeline->here.thread == store->before.thread;
  return STATUS_OK;
}

/* Whether a part of memory, at `bytes`, is other than the noted stores have left it. */
static bool differs(const struct plot *plot, struct bounds part, const uint8_t *bytes) {
  if (!memcmp(plot->shadow + part.start, bytes, part.end - part.start)) return false;
  for (uint64_t at = part.start; at < part.end; at++)
    if (plot->shadow[at] != bytes[at - part.start] && !plot_doubts(plot, at)) return true;
  return false;
}

/* Notes the store that the target stands before, unless it would hide one that was missed. */
static enum status note_store(struct run *run, struct plot *plot, const struct store *store) {
  struct pass *pass = run->pass;
  struct range written;
  pass_reaches(pass, plot, store, &written);
  struct bounds part = plot_overlap(plot, written.cells.first.offset, written.cells.size);
  uint64_t skipped = plot->range.cells.first.offset + part.start - written.cells.first.offset;
  /* A shorter one is kept whole, since the part outside the plot may be over its own source. */
  if (store->size > LONGEST_KEPT) {
    written = range_part(written, (int64_t)skipped, part.end - part.start);
    skipped = 0;
  }
  /* A write belongs to one span. */
  for (struct plot *other = plot + 1; other < pass->plots + pass->plot_count; other++) {
    struct range also;
    if (pass_reaches(pass, other, store, &also))
      TRY(plot_doubt(other, plot_overlap(other, also.cells.first.offset, also.cells.size)));
  }

  struct write *write;
  TRY(history_new_write(pass->history, &store->before, &store->insn, WRITE_STORE, written, &write));
  pass_stamp(pass, &write->at);
  write->masked = store->insn.store.masked;
  bool suspect = differs(plot, part, write_before(write) + MARGIN + skipped);
  if (suspect) {
    run->suspect = plot;
    run->suspect_part = part;
  }
  bool made = false;
  enum status status = suspect ? STATUS_OK : origin_ask_patterns(pass->history, write);
  if (status == STATUS_OK && !suspect) status = make_store(run, store, &made);
  if (!made) {
    write_destroy(write);
    bool begun = status == STATUS_OK && !suspect && store->insn.counter != REGISTER_NONE;
    return begun ? plot_doubt(plot, part) : status;
  }
  TRY(plot_add(pass->history, plot, write));
  move_frontier(run, (struct bounds){store->address, store->address + store->size});
  return find_origins(run, plot, store);
}

/* Notes a store that had no breakpoint, if a watchpoint has stopped after one. */
static enum status note_access(struct run *run) {
  struct pass *pass = run->pass;
  struct sites *sites = &run->survey->sites;
  struct store store;
  struct plot *plot;
  TRY(pass_identify(pass, &store, &plot));
  if (!plot) return STATUS_OK;
  unsigned news = sites->news;
  TRY(sites_add_store(sites, pass->history, store.insn.address));
  if (store.insn.counter != REGISTER_NONE && sites->news != news) {
    /* It is part of the way through. */
    run->incomplete = true;
    run->stops = run->stops_between_checks;
    return STATUS_OK;
  }
  if (sites->news != news) run->all_known = timeline_now(&pass->history->timeline);
  sites_arm(sites, pass, false);
  TRY(pass_note(pass, plot, &store));
  move_frontier(run, (struct bounds){store.address, store.address + store.size});
  return find_origins(run, plot, &store);
}

/* Deals with the instruction that the target stands before, and goes on to the next stop. */
static enum status advance(struct run *run) {
  struct pass *pass = run->pass;
  const struct stop *here = &pass->history->timeline.here;
  struct site *site = sites_find(&run->survey->sites, here->registers.pc);
  if (site && site->armed) {
    site->idle++;
    if (site->probed) TRY(sites_sight(&run->survey->sites, pass, site));
    struct store store = {site->insn, *here, .size = 0};
    struct plot *plot = site->stores ? pass_aim(pass, &store) : NULL;
    if (plot) {
      site->idle = 0;
      return note_store(run, plot, &store);
    }
  }
  TRY(pass_resume(pass));
  if (here->reason == STOP_ARRIVED) run->stops += STOPS_PER_GLANCE;
  return note_access(run);
}

static enum status go_to_base(struct run *run) {
  struct pass *pass = run->pass;
  pass->end_is_trapped = false;
  TRY(pass_rewind(pass, &run->base));
  pass->step = run->base.step + 1;
  for (size_t i = 0; i < pass->plot_count; i++)
    plot_rewind(pass->history, &pass->plots[i], pass->plots[i].confirmed);
  sites_rewind(&run->survey->sites, run->base.step);
  run->all_known = (struct moment){0};
  for (size_t i = 0; i < run->survey->sites.all.count; i++) {
    struct site *site = &run->survey->sites.all.items[i];
    site->late &= run->base.step > 0;
    if (site->late) run->all_known = run->base;
  }
  sites_arm(&run->survey->sites, pass, false);
  run->frontier = run->base_frontier;
  memset(run->frontier.words, 0, sizeof run->frontier.words);
  watch_words(run, run->base_frontier.words);
  run->base_news = run->survey->sites.news;
  run->incomplete = false;
  return STATUS_OK;
}

static enum status set_base(struct run *run) {
  struct pass *pass = run->pass;
  struct timeline *timeline = &pass->history->timeline;
  sites_tidy(&run->survey->sites, pass, run->quiet);
  run->quiet = true;
  /* To put two checkpoints of one tick in order, rr single-steps from one to the other. */
  if (stop_order(&timeline->here, &run->base) != LATER ||
      stop_order(&timeline->here, &pass->to) != EARLIER)
    return STATUS_OK;
  run->base = timeline_now(timeline);
  pass_stamp(pass, &run->base);
  run->base_frontier = run->frontier;
  run->base_news = run->survey->sites.news;
  for (size_t i = 0; i < pass->plot_count; i++)
    pass->plots[i].confirmed = pass->plots[i].span.writes.count;
  TRY(timeline_anchor(timeline, &pass->from)); /* So that it is not the one to make way. */
  return timeline_anchor(timeline, &run->base);
}

struct difference {
  struct plot *plot;
  uint64_t at;
};
typedef VECTOR(struct difference) difference_list;

static enum status compare(struct run *run, difference_list *found) {
  for (struct plot *plot = run->pass->plots; plot < run->pass->plots + run->pass->plot_count;
       plot++) {
    uint64_t size = plot->range.cells.size;
    if (!plot_read(run->pass->history, plot, run->scratch) ||
        !memcmp(plot->shadow, run->scratch, size))
      continue;
    for (uint64_t at = 0; at < size; at++)
      if (plot->shadow[at] != run->scratch[at] && !plot_doubts(plot, at) &&
          !vector_push(found, (struct difference){plot, at}))
        return STATUS_NO_MEMORY;
  }
  return STATUS_OK;
}

/* Finds some of the stores that made the differences, or else doubts them all. */
static enum status explain(struct run *run, const difference_list *found, word_list *words) {
  const size_t last = found->count - 1, samples[] = {0, last, last / 2, last / 4};
  for (unsigned i = 0; i < COUNT_OF(samples); i++)
    TRY(words_add(words, run->pass->history, found->items[samples[i]].plot,
                  found->items[samples[i]].at));
  struct inspection inspection = {run->survey, *run->pass, .news = run->base_news};
  inspection.pass.from = run->base;
  if (!run->pass->ended) inspection.pass.to = timeline_now(&run->pass->history->timeline);
  for (size_t done = 0; done < words->count && !inspection.again; done += inspection.watched) {
    TRY(inspect(&inspection, words->items + done, words->count - done));
    if (!inspection.watched) break;
  }
  for (size_t i = 0; i < found->count && !inspection.again; i++)
    TRY(plot_doubt(found->items[i].plot,
                   (struct bounds){found->items[i].at, found->items[i].at + 1}));
  return STATUS_OK;
}

/* Compares memory with the noted stores, and goes back if they are not all. */
static enum status check(struct run *run) {
  struct pass *pass = run->pass;
  struct timeline *timeline = &pass->history->timeline;
  struct plot *suspect = run->suspect;
  run->suspect = NULL;
  run->stops = 0;
  if (pass->ended && !moment_is(&pass->to, &timeline->here)) {
    timeline->target->patience = 0;
    TRY(timeline_go(timeline, &pass->to));
  }
  difference_list found = {0};
  word_list words = {0};
  enum status status = compare(run, &found);
  bool missed = found.count;
  if (status == STATUS_OK && missed) status = explain(run, &found, &words);
  vector_deinit(&found);
  vector_deinit(&words);
  TRY(status);
  if (missed || run->incomplete) return go_to_base(run);
  if (suspect) return plot_doubt(suspect, run->suspect_part);
  return pass->ended ? STATUS_OK : set_base(run);
}

static enum status note_all(struct run *run, const struct write *seed) {
  struct pass *pass = run->pass;
  run->base = pass->from;
  run->frontier = (struct frontier){0};
  if (seed) move_frontier(run, (struct bounds){seed->address, seed->address + seed->size});
  run->base_frontier = run->frontier;
  for (size_t i = 0; i < pass->plot_count; i++) pass->plots[i].confirmed = 0;
  TRY(go_to_base(run));
  while (!pass->ended) {
    TRY(advance(run));
    if (run->suspect || pass->ended || ++run->stops >= run->stops_between_checks) TRY(check(run));
  }
  return STATUS_OK;
}

/* Every word of the plots, or none. */
static enum status choose_words(struct survey *survey, const struct pass *pass, word_list *words) {
  const struct history *history = survey->history;
  const unsigned word = history->code.arch->word_size;
  for (size_t i = 0; i < pass->plot_count && survey->audit != AUDIT_NONE; i++) {
    const struct plot *plot = &pass->plots[i];
    for (uint64_t at = 0; at < plot->range.cells.size; at++)
      if (!at || !((plot->views.addresses[0] + at) % word))
        TRY(words_add(words, history, plot, at));
  }
  double seconds = timeline_seconds(&history->timeline, pass->from.event, pass->to.event);
  if (survey->audit == AUDIT_IF_QUICK &&
      seconds * (double)words->count > QUICK_AUDIT_SECONDS * MAX_WATCHES)
    words->count = 0;
  survey->unaudited |= !words->count;
  return STATUS_OK;
}

/* Finds the cells that hold something, and lie in a short gap between noted stores. In memory that
 * is being filled again, an unknown site may have stored there what was there already. */
static enum status find_gaps(struct run *run, difference_list *found) {
  found->count = 0;
  for (struct plot *plot = run->pass->plots; plot < run->pass->plots + run->pass->plot_count;
       plot++) {
    uint8_t *stored = memset(run->scratch, 0, plot->range.cells.size);
    for (size_t i = 0; i < plot->span.writes.count; i++) {
      const struct write *write = plot->span.writes.items[i];
      struct bounds part = plot_overlap(plot, write->offset, write->size);
      memset(stored + part.start, true, part.end - part.start);
    }
    for (uint64_t at = 0, start = 0; at < plot->range.cells.size; at++) {
      if (!stored[at]) continue;
      for (uint64_t cell = start; start && at - start <= NEARBY && cell < at; cell++)
        if (plot->shadow[cell] && !plot_doubts(plot, cell) &&
            !vector_push(found, (struct difference){plot, cell}))
          return STATUS_NO_MEMORY;
      start = at + 1;
    }
  }
  return STATUS_OK;
}

/* Watches a few gaps at a time for as long as that finds new sites, and doubts those that remain.
 */
static enum status audit_gaps(struct run *run, const struct write *seed, difference_list *gaps,
                              word_list *words) {
  struct survey *survey = run->survey;
  TRY(find_gaps(run, gaps));
  for (unsigned round = 0; gaps->count && round < GAP_ROUNDS; round++) {
    words->count = 0;
    for (size_t i = 0; i < GAP_SAMPLES; i++) {
      const struct difference *gap = &gaps->items[gaps->count * i / GAP_SAMPLES];
      TRY(words_add(words, survey->history, gap->plot, gap->at));
    }
    struct inspection inspection = {survey, *run->pass, .news = survey->sites.news};
    for (size_t done = 0; done < words->count; done += inspection.watched) {
      TRY(inspect(&inspection, words->items + done, words->count - done));
      if (!inspection.watched) break;
    }
    if (!inspection.again) break;
    TRY(note_all(run, seed));
    TRY(find_gaps(run, gaps));
  }
  for (const struct difference *gap = gaps->items; gap && gap < gaps->items + gaps->count; gap++)
    TRY(plot_doubt(gap->plot, (struct bounds){gap->at, gap->at + 1}));
  return STATUS_OK;
}

static enum status note_and_audit(struct run *run, const struct write *seed, word_list *words) {
  struct survey *survey = run->survey;
  struct pass *pass = run->pass;
  if (seed) TRY(sites_add_store(&survey->sites, survey->history, seed->at.pc));
  TRY(choose_words(survey, pass, words));
  TRY(pass_begin(pass));
  for (size_t i = 0; i < pass->plot_count; i++) TRY(plot_begin(survey->history, &pass->plots[i]));

  struct inspection inspection = {.again = true};
  for (size_t done = 0; inspection.again || done < words->count;) {
    if (inspection.again) {
      unsigned news = survey->sites.news;
      TRY(note_all(run, seed));
      inspection = (struct inspection){survey, *pass, news, .with_late_sites = !words->count};
    }
    if (words->count) {
      TRY(inspect(&inspection, words->items + done, words->count - done));
      if (!inspection.watched) return STATUS_NO_REGISTERS;
      if (!inspection.again) done += inspection.watched;
    } else if (run->all_known.thread) {
      inspection.pass.to = run->all_known;
      TRY(inspect(&inspection, NULL, 0));
    }
  }
  for (size_t i = 0; i < pass->plot_count; i++) pass->plots[i].span.unaudited = !words->count;
  difference_list gaps = {0};
  enum status status = words->count ? STATUS_OK : audit_gaps(run, seed, &gaps, words);
  vector_deinit(&gaps);
  return status == STATUS_OK ? pass_remember(pass) : status;
}

void survey_deinit(struct survey *survey) {
  sites_deinit(&survey->sites);
  spans_drop_unaudited(&survey->history->spans);
}

enum status survey_run(struct survey *survey, struct pass *pass, const struct write *seed) {
  uint64_t longest = 1, total = 0;
  for (size_t i = 0; i < pass->plot_count; i++) {
    uint64_t size = pass->plots[i].range.cells.size;
    if (size > longest) longest = size;
    total += size;
  }
  struct run run = {survey, pass, .scratch = malloc(longest),
                    .stops_between_checks = STOPS_BETWEEN_CHECKS + total / BYTES_COMPARED_PER_STOP};
  word_list words = {0};
  enum status status = run.scratch ? note_and_audit(&run, seed, &words) : STATUS_NO_MEMORY;
  pass_finish(pass);
  vector_deinit(&words);
  free(run.scratch);
  return status;
}
