/* A byte's value is that of the next proof, unless something changes it first. Then it is that of a
 * hint, or of the last thing known since the change before. */
#include "record/past.h"

#include <search.h>

enum { WORD = 8, MAX_MOVES = 64 };

/* Evidence about one aligned word. Each mask has a bit for each byte. */
struct fact {
  uint32_t position;
  uint8_t hinted, proved, changed;
  uint8_t bytes[WORD];
};

/* A system call after which the bytes in `span` no longer show what they were. */
struct loss {
  size_t position;
  struct span span;  /* Offsets in the page. */
  uint64_t moved_to; /* The page's new address, or 0. */
};

typedef VECTOR(struct fact) fact_list; /* Latest first. */

struct page {
  struct cell cell; /* Object 0 is private memory. */
  fact_list *words; /* NULL if there are no facts. */
  VECTOR(struct loss) losses;
  bool surveyed; /* It has its losses. */
  bool survives; /* It is mapped at the end, and `last` has its bytes. */
  bool changed_blindly;
  uint8_t last[SMALLEST_PAGE];
};

static void page_destroy(void *item) {
  struct page *page = item;
  for (size_t i = 0; page->words && i < SMALLEST_PAGE / WORD; i++) vector_deinit(&page->words[i]);
  free(page->words);
  vector_deinit(&page->losses);
  free(page);
}

void past_deinit(struct past *past) { tdestroy(past->pages, page_destroy); }

static int by_cell(const void *a, const void *b) { return memcmp(a, b, sizeof(struct cell)); }

static const struct space *space_of(const struct past *past) {
  return past->model->spaces.items[0];
}

/* False if nothing is mapped there. */
static bool cell_at(const struct past *past, size_t layout, uint64_t address, struct cell *cell) {
  *cell = (struct cell){0, address};
  if (!past->model) return true;
  struct span around = EVERYWHERE;
  const struct journal_entry *map =
      journal_latest(&space_of(past)->maps, 0, layout, address, &around);
  if (!map || map->data == UNMAPPED) return false;
  const struct backing *backing = &past->model->backings.items[map->data];
  if (backing->shared) *cell = (struct cell){backing->object->id, address + backing->delta};
  return true;
}

static bool read_last(struct past *past, struct page *page) {
  const struct cell *cell = &page->cell;
  if (!cell->object)
    return memory_read(&past->present, cell->offset, page->last, SMALLEST_PAGE) == READ_OK;
  for (size_t i = 0; i < past->model->backings.count; i++) {
    const struct backing *view = &past->model->backings.items[i];
    uint64_t address = cell->offset - view->delta;
    struct cell there;
    if (view->shared && view->object->id == cell->object &&
        cell_at(past, space_of(past)->maps.entries.count, address, &there) &&
        !by_cell(cell, &there) &&
        memory_read(&past->present, address, page->last, SMALLEST_PAGE) == READ_OK)
      return true;
  }
  return false;
}

static struct page *page_of(struct past *past, struct cell cell) {
  struct page **found = tfind(&cell, &past->pages, by_cell);
  if (found) return *found;
  struct page *page = calloc(1, sizeof *page);
  if (page) page->cell = cell;
  if (!page || !tsearch(page, &past->pages, by_cell)) {
    free(page);
    past->full = true;
    return NULL;
  }
  page->survives = read_last(past, page);
  return page;
}

/* Where the mremap of an event took a page, or 0. */
static uint64_t destination(const struct journal *contents, uint32_t event, uint64_t address) {
  for (size_t i = journal_count_before(contents, event);
       i < contents->entries.count && contents->entries.items[i].event == event; i++) {
    const struct journal_entry *entry = &contents->entries.items[i];
    if (entry->kind == CONTENT_MOVED && span_holds(entry->span, address - entry->data))
      return address - entry->data;
  }
  return 0;
}

static void add_losses(struct past *past, struct page *page, const struct journal *journal) {
  const struct journal *contents = &space_of(past)->memory->contents;
  bool of_maps = journal == &space_of(past)->maps;
  for (size_t i = journal_count_before(journal, FIRST_STEP_EVENT); i < journal->entries.count;
       i++) {
    const struct journal_entry *entry = &journal->entries.items[i];
    struct span span = span_overlap(entry->span, span_of(page->cell.offset, SMALLEST_PAGE));
    /* A shared object is given its first contents when it is mapped, but those are no change. */
    bool loses = of_maps
                     ? entry->data == UNMAPPED || past->model->backings.items[entry->data].shared
                     : !page->cell.object || entry->kind == CONTENT_WRITTEN;
    if (span.start >= span.end || !loses) continue;
    struct loss loss = {entry->event - FIRST_STEP_EVENT, span_shifted(span, -page->cell.offset),
                        page->cell.object ? 0
                                          : destination(contents, entry->event, page->cell.offset)};
    past->full |= !vector_push(&page->losses, loss);
  }
}

/* The page that holds an address at a position, or NULL. */
static struct page *page_at(struct past *past, size_t position, uint64_t address) {
  address -= address % SMALLEST_PAGE;
  size_t layout =
      past->model ? journal_count_before(&space_of(past)->maps, position + FIRST_STEP_EVENT) : 0;
  struct cached_page *cached = &past->cache[address / SMALLEST_PAGE % PAST_CACHE_SIZE];
  if (cached->page && cached->address == address && cached->layout == layout) return cached->page;
  struct cell cell;
  struct page *page = cell_at(past, layout, address, &cell) ? page_of(past, cell) : NULL;
  if (page && past->model && !page->surveyed) {
    page->surveyed = true;
    const struct space *space = space_of(past);
    const struct object *object =
        cell.object ? past->model->objects.items[cell.object - 1] : space->memory;
    add_losses(past, page, &object->contents);
    if (!cell.object) add_losses(past, page, &space->maps);
  }
  *cached = (struct cached_page){address, layout, page};
  return page;
}

/* How much of a run of bytes lies in its first aligned block. */
static size_t first_part(uint64_t address, size_t size, size_t block) {
  size_t room = block - address % block;
  return size < room ? size : room;
}

void past_swap(struct past *past, size_t position, uint64_t address, uint8_t *bytes, size_t size) {
  for (size_t done = 0, part; done < size; done += part, address += part) {
    part = first_part(address, size - done, SMALLEST_PAGE);
    struct page *page = page_at(past, position, address);
    if (page && page->survives && bytes)
      swap_bytes(page->last + address % SMALLEST_PAGE, bytes + done, part);
  }
}

void past_settle(struct past *past, struct log *log, size_t position) {
  for (size_t i = 0; i < log->effects.count; i++) {
    const struct effect *effect = &log->effects.items[i];
    bool undone = i >= log->steps.items[position].first_effect && !effect->stuck;
    if (effect->in_memory)
      past_swap(past, log_end(log), effect->address,
                undone ? log->bytes.items + effect->data : NULL, effect->size);
  }
}

void past_note(struct past *past, size_t position, uint64_t address, const uint8_t *bytes,
               size_t size, unsigned evidence) {
  for (size_t done = 0, part; done < size; done += part, address += part) {
    part = first_part(address, size - done, WORD);
    struct page *page = page_at(past, position, address);
    if (!page) continue;
    if (!page->words) page->words = calloc(SMALLEST_PAGE / WORD, sizeof *page->words);
    fact_list *facts = page->words ? &page->words[address % SMALLEST_PAGE / WORD] : NULL;
    if (!facts || ((!facts->count || facts->items[facts->count - 1].position != position) &&
                   !vector_push(facts, (struct fact){.position = position}))) {
      past->full = true;
      return;
    }
    struct fact *fact = &facts->items[facts->count - 1];
    uint8_t mask = ((1U << part) - 1) << address % WORD;
    for (unsigned i = 0, at = address % WORD; bytes && i < part; i++, at++)
      if (!(fact->proved >> at & 1)) fact->bytes[at] = bytes[done + i];
    if (evidence & EVIDENCE_HINT) fact->hinted |= mask;
    if (evidence & EVIDENCE_PROOF) fact->proved |= mask;
    if (evidence & EVIDENCE_CHANGE) fact->changed |= mask;
    page->changed_blindly |= (fact->changed & ~fact->proved) != 0;
  }
}

bool past_is_doubtful(struct past *past, size_t position, uint64_t address) {
  const struct page *page = page_at(past, position, address);
  for (size_t i = 0; page && i < page->losses.count; i++)
    if (page->losses.items[i].position >= position) return true;
  return page && (!page->survives || page->changed_blindly);
}

/* Where a reading of some bytes of one word stands. */
struct reading {
  uint8_t bytes[WORD];
  uint8_t known;
};

static void take(struct reading *reading, const uint8_t *bytes, unsigned mask) {
  reading->known |= mask;
  for (; mask; mask &= mask - 1) reading->bytes[__builtin_ctz(mask)] = bytes[__builtin_ctz(mask)];
}

/* Reads the bytes in `mask` of the word at `offset`, all of which have the same losses. */
static void read_word(struct past *past, const struct page *page, size_t position, unsigned offset,
                      unsigned mask, unsigned moves, struct reading *reading) {
  const struct loss *next = NULL;
  size_t since = 0;
  for (size_t i = 0; i < page->losses.count; i++) {
    const struct loss *loss = &page->losses.items[i];
    if (!span_holds(loss->span, offset + __builtin_ctz(mask))) continue;
    if (loss->position >= position && (!next || loss->position < next->position)) next = loss;
    if (loss->position < position && loss->position >= since) since = loss->position + 1;
  }
  const fact_list none = {0}, *facts = page->words ? &page->words[offset / WORD] : &none;
  size_t first_earlier;
  vector_partition(first_earlier, facts, fact, fact->position >= position);

  unsigned open = mask;
  for (size_t i = first_earlier; open && i--;) {
    const struct fact *fact = &facts->items[i];
    if (next && fact->position > next->position) break;
    take(reading, fact->bytes, open & (fact->proved | (fact->hinted & ~reading->known)));
    open &= ~(fact->proved | fact->changed);
  }
  if (open && !next && page->survives) take(reading, page->last + offset, open);
  const struct page *moved = open && next && next->moved_to && moves < MAX_MOVES
                                 ? page_at(past, next->position + 1, next->moved_to)
                                 : NULL;
  for (; moved && open; open &= open - 1)
    read_word(past, moved, next->position + 1, offset, open & -open, moves + 1, reading);

  open = mask & ~reading->known;
  for (size_t i = first_earlier; open && i < facts->count; i++) {
    const struct fact *fact = &facts->items[i];
    if (fact->position < since) break;
    take(reading, fact->bytes, open & ~fact->changed & (fact->proved | fact->hinted));
    open &= ~(fact->changed | reading->known);
  }
}

bool past_read(struct past *past, size_t position, uint64_t address, uint8_t *bytes, size_t size,
               size_t *known) {
  if (known) *known = size;
  for (size_t done = 0, part; done < size; done += part, address += part) {
    const struct page *page = page_at(past, position, address);
    if (!page || !(page->survives || page->words || page->losses.count)) return false;
    if (!page->words && !page->losses.count) {
      part = first_part(address, size - done, SMALLEST_PAGE);
      memcpy(bytes + done, page->last + address % SMALLEST_PAGE, part);
      continue;
    }
    part = first_part(address, size - done, page->losses.count ? 1 : WORD);
    unsigned at = address % WORD, mask = ((1U << part) - 1) << at;
    struct reading reading = {0};
    read_word(past, page, position, address % SMALLEST_PAGE - at, mask, 0, &reading);
    memcpy(bytes + done, reading.bytes + at, part);
    if (known && *known == size && mask & ~reading.known)
      *known = done + __builtin_ctz(mask & ~reading.known) - at;
  }
  return true;
}
