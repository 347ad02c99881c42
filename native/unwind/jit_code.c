#include "unwind/jit_code.h"

#include "unwind/registered.h"
#include "unwind/watched_memory.h"

struct search {
  struct jit_code *jit;
  struct address_space *space;
  const struct memory *memory;
  uint64_t address;
  bool for_name;
};

static void clear(struct jit_code *jit) {
  for (size_t i = 0; i < jit->units.count; i++) module_destroy(jit->units.items[i].module);
  jit->units.count = 0;
}

void jit_code_deinit(struct jit_code *jit) {
  clear(jit);
  vector_deinit(&jit->units);
}

static void widen(struct jit_unit *unit, uint64_t start, uint64_t end) {
  if (start < unit->start) unit->start = start;
  if (end > unit->end) unit->end = end;
}

static void add_unit(struct jit_code *jit, struct jit_unit unit) {
  if (!unit.module) return;
  unit.start = UINT64_MAX;
  unit.checked = jit->moves;
  struct rule_table *table = &unit.module->table;
  for (uint64_t i = 0, start, end; i < table->sections.count; i++)
    if (cfi_extent(&table->sections.items[i], &start, &end)) widen(&unit, start, end);
  const elf_function_list *functions = module_functions(unit.module);
  for (size_t i = 0; i < functions->count; i++)
    widen(&unit, functions->items[i].address,
          functions->items[i].address + functions->items[i].size);
  if (unit.start >= unit.end || !vector_push(&jit->units, unit)) module_destroy(unit.module);
}

static void add_symfile(const struct search *search, uint64_t descriptor, struct jit_entry entry) {
  const struct arch *arch = search->space->arch;
  struct module *module = module_create(arch, jit_symfile_read(search->memory, &entry));
  /* LLVM's symfiles are objects whose relocations are applied only in the loaded copy. */
  GElf_Shdr frames, relocations;
  if (module && elf_image_find_section(module->image, ".eh_frame", &frames) &&
      (elf_image_find_section(module->image, ".rela.eh_frame", &relocations) ||
       elf_image_find_section(module->image, ".rel.eh_frame", &relocations)) &&
      !module_read_frames(module, arch, search->memory, frames.sh_addr, frames.sh_size))
    rule_table_deinit(&module->table);
  add_unit(search->jit, (struct jit_unit){.module = module,
                                          .source = RULES_SYMFILE,
                                          .descriptor = descriptor,
                                          .entry = entry});
}

static void add_registered(void *context, uint64_t address) {
  const struct search *search = context;
  struct module *module = calloc(1, sizeof *module);
  if (module) module_read_frames(module, search->space->arch, search->memory, address, UINT64_MAX);
  add_unit(search->jit, (struct jit_unit){.module = module, .source = RULES_REGISTERED});
}

static uint64_t descriptor_in(struct region *region) {
  uint64_t address = module_symbol(region->module, "__jit_debug_descriptor");
  return address ? address + region->bias : 0;
}

/* Later units are preferred: symfiles to bare tables, and new symfiles to old. */
static void read_all(struct search *search) {
  struct address_space *space = search->space;
  clear(search->jit);
  for (struct region *at = NULL; (at = address_space_next_module(space, search->memory, at));)
    registered_frames_visit(space->arch, search->memory, at, add_registered, search);
  for (struct region *at = NULL; (at = address_space_next_module(space, search->memory, at));) {
    jit_entry_list entries = {0};
    uint64_t descriptor = descriptor_in(at);
    if (descriptor && jit_entries_read(space->arch, search->memory, descriptor, &entries))
      for (size_t i = entries.count; i--;) add_symfile(search, descriptor, entries.items[i]);
    vector_deinit(&entries);
  }
}

static void read_newest(const struct search *search) {
  struct address_space *space = search->space;
  for (struct region *at = NULL; (at = address_space_next_module(space, search->memory, at));) {
    struct jit_descriptor head;
    struct jit_entry entry;
    uint64_t descriptor = descriptor_in(at);
    if (descriptor &&
        jit_descriptor_read(space->arch, search->memory, descriptor, &head) == READ_OK &&
        head.first && jit_entry_read(space->arch, search->memory, head.first, &entry) == READ_OK)
      add_symfile(search, descriptor, entry);
  }
}

/* Whether a symfile read earlier is still in its list, with the same bytes. */
static bool is_still_there(const struct search *search, const struct jit_unit *unit) {
  const struct arch *arch = search->space->arch;
  struct jit_descriptor head;
  struct jit_entry entry, previous = {0};
  if (unit->source != RULES_SYMFILE ||
      jit_descriptor_read(arch, search->memory, unit->descriptor, &head) != READ_OK ||
      !head.first || jit_entry_read(arch, search->memory, unit->entry.address, &entry) != READ_OK ||
      entry.size != unit->entry.size)
    return false;
  if (head.first != entry.address &&
      (jit_entry_read(arch, search->memory, entry.previous, &previous) != READ_OK ||
       previous.next != entry.address))
    return false;
  uint8_t *bytes = malloc(entry.size);
  bool same = bytes && memory_read(search->memory, entry.symfile, bytes, entry.size) == READ_OK &&
              !memcmp(bytes, elf_image_bytes(unit->module->image).bytes, entry.size);
  free(bytes);
  return same;
}

static bool answers(const struct search *search, struct jit_unit *unit) {
  uint64_t address = search->address, start, end;
  if (address < unit->start || address >= unit->end) return false;
  return search->for_name ? elf_functions_find(module_functions(unit->module), address) != NULL
                          : rule_table_function(&unit->module->table, address, &start, &end);
}

static const struct jit_unit *find(const struct search *search) {
  struct jit_code *jit = search->jit;
  for (size_t i = jit->units.count; i--;) {
    struct jit_unit *unit = &jit->units.items[i];
    if (!answers(search, unit)) continue;
    if (unit->checked == jit->moves || is_still_there(search, unit)) {
      unit->checked = jit->moves;
      return unit;
    }
    module_destroy(unit->module);
    memmove(unit, unit + 1, (--jit->units.count - i) * sizeof *unit);
  }
  return NULL;
}

/* An engine may have thousands of symfiles, and a debugger stops often. Most stops are in code
 * that was seen before or has just been announced, so the whole list is the last resort. */
const struct jit_unit *jit_code_find(struct jit_code *jit, struct address_space *space,
                                     const struct memory *memory, uint64_t address, bool for_name) {
  struct watched_memory watched;
  struct memory watching = watch_memory(&watched, memory);
  struct search search = {jit, space, &watching, address, for_name};
  const struct jit_unit *unit = find(&search);
  if (unit || jit->complete) return unit;
  if (jit->units.count) {
    read_newest(&search);
    if ((unit = find(&search))) return unit;
  }
  read_all(&search);
  jit->complete = !watched.cancelled;
  return find(&search);
}
