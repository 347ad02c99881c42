#include "history/survey_inspect.h"

/* Hits that are not stores to the plots, after which a late site is checked no further. */
enum { LATE_TOLERANCE = 64 };

enum status words_add(word_list *words, const struct history *history, const struct plot *plot,
                      uint64_t at) {
  for (unsigned i = 0; i < plot->views.count; i++) {
    uint64_t word = (plot->views.addresses[i] + at) & -(uint64_t)history->code.arch->word_size;
    if ((!words->count || words->items[words->count - 1] != word) && !vector_push(words, word))
      return STATUS_NO_MEMORY;
  }
  return STATUS_OK;
}

static struct trap trap_for(const struct history *history, uint64_t word) {
  return (struct trap){TRAP_WATCH, word, history->code.arch->word_size,
                       history_load_filter(history)};
}

bool word_watch(struct history *history, uint64_t word) {
  struct trap trap = trap_for(history, word);
  return timeline_add_trap(&history->timeline, &trap) == STATUS_OK;
}

void word_unwatch(struct history *history, uint64_t word) {
  struct trap trap = trap_for(history, word);
  timeline_remove_trap(&history->timeline, &trap);
}

/* Stores are met in the order of the plot's writes. */
static bool was_noted(struct plot *plot, const struct store *store, struct cells written) {
  for (size_t i = plot->matched; i < plot->span.writes.count; i++) {
    const struct write *write = plot->span.writes.items[i];
    enum order order = stop_order(&store->before, &write->at);
    if (order == EARLIER) break;
    if (order == UNORDERED && write->at.pc == store->insn.address &&
        write_overlaps(write, written.first.offset, written.size)) {
      plot->matched = i;
      return true;
    }
  }
  return false;
}

static enum status check(struct inspection *inspection, struct plot *plot,
                         const struct store *store) {
  struct range written;
  pass_reaches(&inspection->pass, plot, store, &written);
  if (was_noted(plot, store, written.cells)) return STATUS_OK;
  struct sites *sites = &inspection->survey->sites;
  TRY(sites_add_store(sites, inspection->pass.history, store->insn.address));
  const struct site *site = sites_find(sites, store->insn.address);
  if (!site || site->resting || sites->news == inspection->news)
    return plot_doubt(plot, plot_overlap(plot, written.cells.first.offset, written.cells.size));
  inspection->again = true;
  return STATUS_OK;
}

/* Each site needs checking only until its first store, from which on it was known. */
static enum status check_site(struct inspection *inspection) {
  struct pass *pass = &inspection->pass;
  const struct stop *here = &pass->history->timeline.here;
  struct site *site = sites_find(&inspection->survey->sites, here->registers.pc);
  if (!site || !site->armed) return STATUS_OK;
  struct store store = {site->insn, *here, .size = 0};
  struct plot *plot = site->stores ? pass_aim(pass, &store) : NULL;
  if (plot || ++site->idle >= LATE_TOLERANCE) site_rest(site, pass);
  return plot ? check(inspection, plot, &store) : STATUS_OK;
}

static enum status run(struct inspection *inspection, const uint64_t *words, size_t count) {
  struct pass *pass = &inspection->pass;
  struct sites *sites = &inspection->survey->sites;
  TRY(pass_begin(pass));
  if (inspection->with_late_sites) {
    sites_rewind(sites, 0);
    sites_arm(sites, pass, true);
  }
  size_t *watched = &inspection->watched;
  for (*watched = 0; *watched < count && word_watch(pass->history, words[*watched]);) ++*watched;
  while (!pass->ended) {
    if (inspection->with_late_sites) TRY(check_site(inspection));
    TRY(pass_resume(pass));
    struct store store;
    struct plot *plot;
    TRY(pass_identify(pass, &store, &plot));
    if (plot) TRY(check(inspection, plot, &store));
  }
  return STATUS_OK;
}

enum status inspect(struct inspection *inspection, const uint64_t *words, size_t count) {
  struct pass *pass = &inspection->pass;
  pass->end_is_trapped = false;
  for (size_t i = 0; i < pass->plot_count; i++) pass->plots[i].matched = 0;
  enum status status = run(inspection, words, count);
  pass_finish(pass);
  return status;
}
