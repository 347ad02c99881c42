/* DWARF expressions: checking them, and running those that pass. */
#include "input.h"
#include "unwind/expression.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!size) return 0;
  const struct arch *arch = choose_arch(data[0] / 2);
  struct unwinder *unwinder = unwinder_create(arch);
  struct memory memory = {read_flat, &(struct flat_memory){BASE, data, size}};
  struct registers registers = registers_at(arch, BASE);
  registers.known &= ~1U;
  struct walk walk;
  walk_init(&walk, unwinder, &memory, &registers);

  struct rule_pool pool;
  CHECK(rule_pool_init(&pool));
  struct rule rule = expression_summarise(&pool, arch, RULE_VALUE_EXPRESSION, data + 1, size - 1);
  uint64_t cfa = BASE, result;
  if (rule.kind == RULE_VALUE_EXPRESSION &&
      !expression_evaluate(&walk, rule_pool_at(&pool, rule.offset), data[0] & 1 ? &cfa : NULL,
                           &result))
    CHECK(result <= arch_word_mask(arch));
  rule_pool_deinit(&pool);
  unwinder_destroy(unwinder);
  return 0;
}
