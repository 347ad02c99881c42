/* One module's rules by linked address, summarised a page of code at a time, when first asked. */
#ifndef JITSRC_UNWIND_TABLE_H
#define JITSRC_UNWIND_TABLE_H

#include "unwind/cfi.h"
#include "unwind/exidx.h"
#include "unwind/unwinder.h"

/* A page's rows are rows.items[first] onwards. */
struct table_page {
  uint64_t start;
  uint32_t first, count;
};

/* A zeroed one is empty. */
struct rule_table {
  VECTOR(struct cfi) sections;     /* Where two cover an address, the earlier holds. */
  struct exidx exidx;              /* After them all. */
  struct elf_image *mini_debug_of; /* The image, until its MiniDebugInfo has been looked at. */
  struct cfi blank;                /* What its sections have in common. */
  bool has_full_pages;
  VECTOR(struct table_page) pages; /* In order. */
  VECTOR(uint32_t) rows;           /* Offset in the page << RULE_ID_BITS | rule id. */
};

/* Finds the image's unwind data. The image must outlive the table. */
void rule_table_add_image(struct rule_table *table, const struct arch *arch,
                          struct elf_image *image);
void rule_table_deinit(struct rule_table *table);

rule_id rule_table_find(struct rule_table *table, struct rule_pool *pool, uint64_t address);
bool rule_table_function(struct rule_table *table, uint64_t address, uint64_t *start,
                         uint64_t *end);
/* Adds to the counts of rows and bytes. */
void rule_table_count(const struct rule_table *table, struct unwind_stats *stats);

#endif
