/* The lists that JITs leave in a target: the GDB JIT interface's, and libgcc's. The input is the
 * target's memory, and starts with the descriptor, which is a root of libgcc's too. */
#include "input.h"
#include "symbols/jit_interface.h"
#include "unwind/registered.h"

enum { LOW = 8 }; /* Small addresses are easy to hit upon. */

struct target {
  const struct arch *arch;
  struct memory memory;
  unsigned tables;
};

static void read_table(void *context, uint64_t address) {
  struct target *target = context;
  if (target->tables++ > 8) return;
  struct module *module = calloc(1, sizeof *module);
  uint64_t start, end;
  if (module_read_frames(module, target->arch, &target->memory, address, UINT64_MAX))
    cfi_extent(module->table.sections.items, &start, &end);
  module_destroy(module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!size) return 0;
  struct target target = {
      choose_arch(data[0]), {read_flat, &(struct flat_memory){LOW, data + 1, size - 1}}, 0};
  jit_entry_list entries = {0};
  CHECK(jit_entries_read(target.arch, &target.memory, LOW, &entries));
  for (size_t i = 0; i < entries.count; i++) {
    for (size_t j = 0; j < i; j++) CHECK(entries.items[i].address != entries.items[j].address);
    if (entries.items[i].size <= size)
      elf_image_destroy(jit_symfile_read(&target.memory, &entries.items[i]));
  }
  vector_deinit(&entries);

  uint64_t root;
  if (arch_read_word(target.arch, &target.memory, LOW + 8, &root) == READ_OK)
    registered_frames_follow(target.arch, &target.memory, root, read_table, &target);
  return 0;
}
