#include "symbols/symfile_names.h"

#include "symbols/demangle.h"
#include "symbols/elf_symbols.h"

typedef void visitor(struct function_history *, const struct elf_symbol *, const char *name);

static void visit_functions(struct function_history *history, const struct memory *memory,
                            const struct jit_entry *entry, visitor *visit) {
  struct elf_image *image = jit_symfile_read(memory, entry);
  if (!image) return;
  elf_function_list functions = {0};
  if (!elf_functions_read(image, &functions)) history->out_of_memory = true;
  for (size_t i = 0; i < functions.count; i++) {
    char *demangled = demangle(functions.items[i].name);
    visit(history, &functions.items[i], demangled ? demangled : functions.items[i].name);
    free(demangled);
  }
  vector_deinit(&functions);
  elf_image_destroy(image);
}

static struct jit_function *overlapping(struct function_history *history,
                                        const struct elf_symbol *symbol) {
  return function_history_find(history, symbol->address, symbol->address + symbol->size);
}

static bool is_same(const struct jit_function *function, const struct elf_symbol *symbol,
                    const char *name) {
  return function && function->start == symbol->address &&
         function->end - function->start == symbol->size && strcmp(function->name, name) == 0;
}

static void add(struct function_history *history, const struct elf_symbol *symbol,
                const char *name) {
  struct jit_function *function =
      function_history_add(history, 0, symbol->address, symbol->size, name, strlen(name));
  if (function) function->seen = true;
}

static void withdraw(struct function_history *history, const struct elf_symbol *symbol,
                     const char *name) {
  if (is_same(overlapping(history, symbol), symbol, name))
    function_history_end(history, 0, symbol->address, symbol->address + 1);
}

/* The list runs newest first, and an engine may reuse memory without withdrawing its old entry. */
static void add_unless_superseded(struct function_history *history, const struct elf_symbol *symbol,
                                  const char *name) {
  struct jit_function *old;
  while ((old = overlapping(history, symbol)) && !history->out_of_memory) {
    if (is_same(old, symbol, name)) old->seen = true;
    if (old->seen) return;
    function_history_end(history, 0, old->start, old->end);
  }
  add(history, symbol, name);
}

bool symfile_names_scan(struct function_history *history, const struct arch *arch,
                        const struct memory *memory, const uint64_t *descriptors, size_t count) {
  jit_entry_list entries = {0};
  bool whole = true;
  for (size_t i = 0; i < count && whole; i++)
    whole = jit_entries_read(arch, memory, descriptors[i], &entries);
  if (whole) {
    size_t before = history->changes.count;
    for (size_t i = 0; i < before; i++) history->changes.items[i].function->seen = false;
    for (size_t i = 0; i < entries.count; i++)
      visit_functions(history, memory, &entries.items[i], add_unless_superseded);
    for (size_t i = 0; i < before; i++) {
      const struct jit_function *old = history->changes.items[i].function;
      if (old->valid && !old->seen) function_history_end(history, 0, old->start, old->end);
    }
  }
  vector_deinit(&entries);
  return whole && !history->out_of_memory;
}

void symfile_names_notice(struct function_history *history, const struct arch *arch,
                          const struct memory *memory, uint64_t descriptor, bool undo) {
  struct jit_descriptor state;
  struct jit_entry entry;
  if (jit_descriptor_read(arch, memory, descriptor, &state) == READ_OK &&
      (state.action == JIT_REGISTER || state.action == JIT_UNREGISTER) &&
      jit_entry_read(arch, memory, state.relevant, &entry) == READ_OK)
    visit_functions(history, memory, &entry,
                    (state.action == JIT_REGISTER) != undo ? add : withdraw);
}
