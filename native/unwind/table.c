#include "unwind/table.h"

enum { PAGE_BITS = 32 - RULE_ID_BITS, PAGE_BYTES = 1 << PAGE_BITS };
/* A first backtrace touches each page once, so a table starts out with small pages. */
enum { SMALL_PAGE_BYTES = 16, SMALL_PAGES = 32 };

/* The linked range of a module's code. A JIT symfile may have no segments, and then has no limits.
 */
static void find_code(const struct elf_image *image, uint64_t *low, uint64_t *high) {
  size_t count;
  const GElf_Phdr *segments = elf_image_segments(image, &count);
  *low = UINT64_MAX;
  *high = 0;
  for (const GElf_Phdr *segment = segments; count--; segment++) {
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || !segment->p_memsz) continue;
    if (segment->p_vaddr < *low) *low = segment->p_vaddr;
    if (segment->p_vaddr + segment->p_memsz > *high) *high = segment->p_vaddr + segment->p_memsz;
  }
  if (*low >= *high) *low = 0, *high = UINT64_MAX;
}

/* Running out of memory here only leaves the section out. */
static void add_sections(struct rule_table *table, struct cfi cfi, struct elf_image *image) {
  GElf_Shdr text;
  if (elf_image_find_section(image, ".text", &text)) cfi.text_address = text.sh_addr;
  if (elf_image_section(image, ".debug_frame", &cfi.section))
    (void)vector_push(&table->sections, cfi);

  cfi.is_eh_frame = true;
  struct elf_span header;
  uint64_t address = 0;
  if (elf_image_section(image, ".eh_frame_hdr", &header) ||
      elf_image_segment(image, PT_GNU_EH_FRAME, &header))
    address = cfi_use_header(&cfi, header);
  if (!elf_image_section(image, ".eh_frame", &cfi.section) &&
      !(address && elf_image_at(image, address, &cfi.section)))
    return;
  if (address != cfi.section.address) cfi.search_table.size = 0;
  (void)vector_push(&table->sections, cfi);
}

void rule_table_add_image(struct rule_table *table, const struct arch *arch,
                          struct elf_image *image) {
  struct cfi cfi = {.arch = arch};
  find_code(image, &cfi.low, &cfi.high);
  add_sections(table, cfi, image);
  table->blank = cfi;
  table->mini_debug_of = image;
  table->exidx = (struct exidx){.arch = arch, .image = image, .code_end = cfi.high};
  if (arch->id == ARCH_ARM && !elf_image_section(image, ".ARM.exidx", &table->exidx.index))
    elf_image_segment(image, PT_ARM_EXIDX, &table->exidx.index);
}

/* MiniDebugInfo may hold a .debug_frame, but is slow to unpack: it waits until an address is found
 * that nothing else covers. */
static bool add_mini_debug(struct rule_table *table) {
  struct elf_image *image = table->mini_debug_of;
  size_t count = table->sections.count;
  table->mini_debug_of = NULL;
  if (image && (image = elf_image_mini_debug(image))) add_sections(table, table->blank, image);
  if (table->sections.count == count) return false;
  table->pages.count = table->rows.count = 0;
  return true;
}

void rule_table_deinit(struct rule_table *table) {
  for (size_t i = 0; i < table->sections.count; i++) cfi_deinit(&table->sections.items[i]);
  vector_deinit(&table->sections);
  vector_deinit(&table->pages);
  vector_deinit(&table->rows);
}

/* Paints each address with its rules, the weakest source first, and keeps a row for each change.
 * That settles overlaps and merges equal neighbours. */
static bool add_page(struct rule_table *table, struct rule_pool *pool, uint64_t start, size_t size,
                     size_t at) {
  rule_id cells[PAGE_BYTES];
  memset(cells, 0, size * sizeof *cells);
  struct rule_sink sink = {pool, start, start + size, cells};
  exidx_summarise(&table->exidx, &sink);
  for (size_t i = table->sections.count; i--;) cfi_summarise(&table->sections.items[i], &sink);

  struct table_page page = {.start = start, .first = table->rows.count};
  rule_id last = RULE_ID_NONE;
  for (uint32_t offset = 0; offset < size; offset++) {
    if (cells[offset] == last) continue;
    last = cells[offset];
    cells[page.count++] = offset << RULE_ID_BITS | last;
  }
  size_t wanted = table->rows.count + page.count;
  if (wanted > UINT32_MAX || !reserve_tightly(&table->rows, wanted) ||
      !vector_push(&table->pages, page))
    return false;
  if (page.count) memcpy(table->rows.items + page.first, cells, page.count * sizeof *cells);
  table->rows.count += page.count;
  struct table_page *pages = table->pages.items;
  memmove(pages + at + 1, pages + at, (table->pages.count - 1 - at) * sizeof page);
  pages[at] = page;
  return true;
}

static rule_id find_row(struct rule_table *table, struct rule_pool *pool, uint64_t address) {
  if (!table->has_full_pages && table->pages.count == SMALL_PAGES) {
    table->has_full_pages = true;
    table->pages.count = table->rows.count = 0;
  }
  size_t size = table->has_full_pages ? PAGE_BYTES : SMALL_PAGE_BYTES, at, row;
  uint64_t offset = address % size, start = address - offset;
  PARTITION_POINT(at, table->pages.count, table->pages.items[at].start < start);
  if ((at == table->pages.count || table->pages.items[at].start != start) &&
      !add_page(table, pool, start, size, at))
    return RULE_ID_FULL;
  struct table_page page = table->pages.items[at];
  PARTITION_POINT(row, page.count, table->rows.items[page.first + row] >> RULE_ID_BITS <= offset);
  return row ? table->rows.items[page.first + row - 1] % (1U << RULE_ID_BITS) : RULE_ID_NONE;
}

rule_id rule_table_find(struct rule_table *table, struct rule_pool *pool, uint64_t address) {
  /* ARM modules have .ARM.exidx for everything, and it is wrong in prologues. */
  if (table->exidx.index.size) add_mini_debug(table);
  rule_id id = find_row(table, pool, address);
  return !id && add_mini_debug(table) ? find_row(table, pool, address) : id;
}

bool rule_table_function(struct rule_table *table, uint64_t address, uint64_t *start,
                         uint64_t *end) {
  size_t i = 0;
  do {
    for (struct fde fde; i < table->sections.count; i++) {
      if (!cfi_find(&table->sections.items[i], address, &fde)) continue;
      *start = fde.start;
      *end = fde.end;
      return true;
    }
  } while (add_mini_debug(table));
  return exidx_find(&table->exidx, address, start, end);
}

void rule_table_count(const struct rule_table *table, struct unwind_stats *stats) {
  stats->rows += table->rows.count;
  stats->table_bytes += table->rows.capacity * sizeof *table->rows.items +
                        table->pages.capacity * sizeof *table->pages.items;
  stats->section_bytes += table->exidx.index.size;
  for (size_t i = 0; i < table->sections.count; i++) {
    const struct cfi *cfi = &table->sections.items[i];
    stats->table_bytes += cfi->index.capacity * sizeof *cfi->index.items;
    stats->section_bytes += cfi->section.size + cfi->search_table.size;
  }
}
