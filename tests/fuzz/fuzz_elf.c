/* A whole module, as a file and as loaded in a target: its sections, symbols, names and walks. */
#include "input.h"
#include "symbols/demangle.h"
#include "unwind/module.h"

/* A header may ask for a gigabyte that is never touched. Under ASan that takes a second. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
  return "max_allocation_size_mb=32:allocator_may_return_null=1";
}

static void use_as_loaded(const struct arch *arch, const struct memory *memory, uint64_t address) {
  struct unwinder *unwinder = unwinder_create(arch);
  struct unwind_place place;
  CHECK(unwinder_map(unwinder, &(struct unwind_map){BASE, 4 * BASE, 0, "[vdso]", true, false}));
  unwinder_place(unwinder, memory, BASE + address, &place);
  walk_both_ways(unwinder, memory, BASE + address);
  unwinder_destroy(unwinder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const struct arch *arch = NULL;
  struct module *module = NULL;
  for (unsigned i = 0; !module && i < ARCH_COUNT; i++)
    module = module_create(arch = choose_arch(i), elf_image_adopt(copy_of(data, size), size));
  if (!module) return 0;
  struct rule_pool pool;
  CHECK(rule_pool_init(&pool));
  const elf_function_list *functions = module_functions(module);
  uint64_t address = 0;
  for (size_t i = 0; i < functions->count && i < 4; i++) {
    address = functions->items[i].address + functions->items[i].size / 2;
    CHECK(address < functions->items[i].address || elf_functions_find(functions, address) ||
          functions->count > 256);
    free(demangle(functions->items[i].name));
    probe_table(&module->table, &pool, arch, address);
  }
  module_symbol(module, "__jit_debug_descriptor");
  module_destroy(module);
  rule_pool_deinit(&pool);
  use_as_loaded(arch, &(struct memory){read_flat, &(struct flat_memory){BASE, data, size}},
                address);
  return 0;
}
