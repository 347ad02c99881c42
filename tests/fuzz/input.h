/* What the unwinder's fuzz targets share: the input as a target's memory, and walking over it. */
#ifndef JITSRC_TESTS_FUZZ_INPUT_H
#define JITSRC_TESTS_FUZZ_INPUT_H

#include "../unit/check.h"
#include "../unit/flat_memory.h"
#include "unwind/table.h"
#include "unwind/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { BASE = 0x10000, ARCH_COUNT = 6 };

static inline const struct arch *choose_arch(unsigned choice) {
  choice %= ARCH_COUNT;
  return choice == ARCH_COUNT - 1 ? arch_named("mips64be") : arch_get(choice);
}

/* A block of its own, so that ASan sees a read past its end. */
static inline uint8_t *copy_of(const uint8_t *data, size_t size) {
  return memcpy(malloc(size + !size), data, size);
}

static inline struct registers registers_at(const struct arch *arch, uint64_t pc) {
  struct registers registers = {.pc = pc};
  for (unsigned i = 0; i < arch->register_count; i++) register_set(&registers, i, BASE + 8 * i);
  return registers;
}

/* Looks an address up in both ways. */
static inline void probe_table(struct rule_table *table, struct rule_pool *pool,
                               const struct arch *arch, uint64_t address) {
  char text[RULES_TEXT_SIZE];
  uint64_t start, end;
  rules_describe(pool, arch, rule_table_find(table, pool, address), text);
  CHECK(strlen(text) > 0);
  if (rule_table_function(table, address, &start, &end)) CHECK(start <= address && address < end);
}

/* The quick walk must give what the full one does, and both must end with a reason. */
static inline void walk_both_ways(struct unwinder *unwinder, const struct memory *memory,
                                  uint64_t pc) {
  enum { LIMIT = 32 };
  uint64_t pcs[LIMIT], sps[LIMIT];
  struct registers registers = registers_at(unwinder_arch(unwinder), pc);
  struct walk quick, full;
  walk_init(&quick, unwinder, memory, &registers);
  full = quick;
  size_t count = walk_pcs(&quick, pcs, sps, LIMIT);
  for (size_t i = 0; i < count; i++) {
    CHECK_EQ(pcs[i], full.frame.registers.pc);
    CHECK_EQ(sps[i], full.frame.registers.value[full.arch->sp]);
    CHECK(walk_step(&full) || i + 1 == count);
  }
  CHECK(quick.stop != WALK_GOING && (count == LIMIT || quick.stop == full.stop));
}

#endif
