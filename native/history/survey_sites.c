#include "history/survey_sites.h"

enum {
  FIRST_TOLERANCE = 256,
  MOST_TOLERANCE = 1 << 16,
  QUIET_FACTOR = 16,
  MAX_BULK_INSNS = 1024,
  KEPT_SIGHTINGS = 1024,
};

void sites_deinit(struct sites *sites) {
  vector_deinit(&sites->all);
  vector_deinit(&sites->sightings);
}

static size_t place_of(const struct sites *sites, uint64_t pc) {
  size_t index;
  vector_partition(index, &sites->all, site, site->insn.address < pc);
  return index;
}

struct site *sites_find(const struct sites *sites, uint64_t pc) {
  size_t index = place_of(sites, pc);
  return index < sites->all.count && sites->all.items[index].insn.address == pc
             ? &sites->all.items[index]
             : NULL;
}

static enum status add(struct sites *sites, const struct insn *insn, bool probe) {
  size_t index = place_of(sites, insn->address);
  if (!sites_find(sites, insn->address)) {
    if (!vector_reserve(&sites->all, sites->all.count + 1)) return STATUS_NO_MEMORY;
    struct site *gap = &sites->all.items[index];
    memmove(gap + 1, gap, (sites->all.count++ - index) * sizeof *gap);
    *gap = (struct site){*insn, .tolerance = FIRST_TOLERANCE};
  }
  struct site *site = &sites->all.items[index];
  bool *role = probe ? &site->probed : &site->stores;
  bool wakes = site->resting && site->tolerance < MOST_TOLERANCE;
  if (*role && !wakes) return STATUS_OK;
  if (wakes) site->tolerance *= 4;
  if (probe) site->probed_since = UINT32_MAX;
  site->late |= !probe;
  *role = true;
  site->resting = false;
  site->idle = 0;
  sites->news++;
  return STATUS_OK;
}

bool sites_is_bulk(struct history *history, const struct insn *store) {
  const struct function *function = code_function(&history->code, store->address);
  return (store->string || store->store.size > history->code.arch->word_size) && function &&
         function->insns.count <= MAX_BULK_INSNS;
}

enum status sites_add_store(struct sites *sites, struct history *history, uint64_t pc) {
  const struct insn *store = code_module_insn(&history->code, pc);
  if (!store || store->flow != FLOW_NEXT) return STATUS_OK;
  bool known = sites_find(sites, pc);
  TRY(add(sites, store, false));
  if (known || !sites_is_bulk(history, store)) return STATUS_OK;

  /* It jumps about in its destination, where no watchpoint can keep ahead of it. */
  const struct function *function = code_function(&history->code, pc);
  for (size_t i = 0; i < function->insns.count; i++) {
    const struct insn *other = &function->insns.items[i];
    if (other->store.size && other->flow == FLOW_NEXT && other->store.base != REGISTER_NONE &&
        other->store.base != history->code.arch->sp && !sites_find(sites, other->address))
      TRY(add(sites, other, false));
  }
  return STATUS_OK;
}

static struct trap trap_for(const struct site *site) {
  return (struct trap){TRAP_BREAK, site->insn.address, .size = 0};
}

static bool is_end(const struct pass *pass, const struct site *site) {
  return site->insn.address == pass->to.pc && !pass->to.repeating;
}

bool site_arm(struct site *site, struct pass *pass) {
  struct trap trap = trap_for(site);
  return site->armed = timeline_add_trap(&pass->history->timeline, &trap) == STATUS_OK;
}

void site_disarm(struct site *site, struct pass *pass) {
  struct trap trap = trap_for(site);
  timeline_remove_trap(&pass->history->timeline, &trap);
  site->armed = false;
}

void site_rest(struct site *site, struct pass *pass) {
  if (is_end(pass, site)) return;
  site_disarm(site, pass);
  site->resting = true;
  site->probed_since = UINT32_MAX;
}

void sites_arm(struct sites *sites, struct pass *pass, bool only_late) {
  for (size_t i = 0; i < sites->all.count; i++) {
    struct site *site = &sites->all.items[i];
    if (!is_end(pass, site) && (site->resting || (only_late && !site->late))) continue;
    if (!site->armed && !site_arm(site, pass)) continue;
    if (site->probed_since == UINT32_MAX) site->probed_since = pass->step;
    /* Passing one of two breakpoints at an address, rr would pass the other too. */
    if (is_end(pass, site)) pass_trap_end(pass);
  }
}

void sites_rewind(struct sites *sites, uint32_t step) {
  while (sites->sightings.count &&
         sites->sightings.items[sites->sightings.count - 1].station.moment.step >= step)
    sites->sightings.count--;
  for (size_t i = 0; i < sites->all.count; i++) {
    struct site *site = &sites->all.items[i];
    if (site->probed_since >= step) site->probed_since = UINT32_MAX;
    site->armed = false;
    site->idle = 0;
    site->resting &= step > 0;
  }
}

enum status sites_sight(struct sites *sites, struct pass *pass, const struct site *site) {
  const struct stop *here = &pass->history->timeline.here;
  struct sighting sighting = {.station = {*here, timeline_now(&pass->history->timeline)}};
  pass_stamp(pass, &sighting.station.moment);
  uint64_t loaded;
  if (operand_address(pass->history->code.arch, &site->insn.load, &here->registers, &loaded)) {
    sighting.address = loaded - MARGIN;
    sighting.loaded = site->insn.load.size <= WIDEST_LOAD ? site->insn.load.size : 0;
    read_loosely(pass->history->code.memory, sighting.address, sighting.bytes, SIGHTING_BYTES);
  }
  return vector_push(&sites->sightings, sighting) ? STATUS_OK : STATUS_NO_MEMORY;
}

void sites_tidy(struct sites *sites, struct pass *pass, bool quiet) {
  for (size_t i = 0; i < sites->all.count; i++) {
    struct site *site = &sites->all.items[i];
    if (site->armed && site->idle * (quiet ? QUIET_FACTOR : 1) >= site->tolerance)
      site_rest(site, pass);
  }
  if (sites->sightings.count < 2 * (size_t)KEPT_SIGHTINGS) return;
  memmove(sites->sightings.items, sites->sightings.items + sites->sightings.count - KEPT_SIGHTINGS,
          KEPT_SIGHTINGS * sizeof *sites->sightings.items);
  sites->sightings.count = KEPT_SIGHTINGS;
}

static enum status back_to(void *context, struct station *station, const uint64_t *pcs,
                           size_t count, bool *done) {
  struct hindsight *hindsight = context;
  struct sites *sites = hindsight->sites;
  uint32_t since = 0;
  for (size_t i = 0; i < count; i++) {
    const struct site *site = sites_find(sites, pcs[i]);
    uint32_t its = site && site->probed && site->armed ? site->probed_since : UINT32_MAX;
    if (its > since) since = its;
    const struct insn *insn = code_module_insn(&hindsight->history->code, pcs[i]);
    if (its == UINT32_MAX && insn && hindsight->may_probe) TRY(add(sites, insn, true));
  }

  *done = false;
  for (size_t at = sites->sightings.count; at-- && !*done;) {
    const struct station *seen = &sites->sightings.items[at].station;
    if (seen->moment.step < since) break;
    if (seen->moment.step >= station->moment.step || seen->stop.thread != station->stop.thread)
      continue;
    for (size_t i = 0; i < count; i++) *done |= pcs[i] == seen->stop.registers.pc;
    if (*done) *station = *seen;
  }
  for (size_t i = 0; *done && i < count; i++) sites_find(sites, pcs[i])->idle = 0;
  return STATUS_OK;
}

static enum status back_one(void *context, struct station *station, bool *done) {
  (void)context, (void)station;
  *done = false;
  return STATUS_OK;
}

static enum status read_at(void *context, const struct station *station, uint64_t address,
                           uint8_t *bytes, size_t size) {
  struct hindsight *hindsight = context;
  const struct write *write = hindsight->write;
  if (station->moment.step == write->at.step) {
    read_loosely(hindsight->history->code.memory, address, bytes, size);
    for (size_t i = 0; i < size; i++)
      if (address + i - write->address < write->size)
        bytes[i] = write_before(write)[MARGIN + (address + i - write->address)];
    return STATUS_OK;
  }
  if (history_is_constant(hindsight->history, address)) {
    read_loosely(hindsight->history->code.memory, address, bytes, size);
    return STATUS_OK;
  }
  size_t index;
  vector_partition(index, &hindsight->sites->sightings, each,
                   each->station.moment.step < station->moment.step);
  const struct sighting *sighting = &hindsight->sites->sightings.items[index];
  uint64_t at = address - sighting->address;
  /* A byte is asked for first, and then its surroundings. */
  if (size == 1 ? at - MARGIN >= sighting->loaded
                : at > SIGHTING_BYTES || size > SIGHTING_BYTES - at)
    return STATUS_DEFERRED;
  memcpy(bytes, sighting->bytes + at, size);
  return STATUS_OK;
}

struct rewinder sites_rewinder(struct hindsight *hindsight) {
  return (struct rewinder){back_to, back_one, read_at, hindsight};
}
