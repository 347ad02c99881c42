#include "unwind/module.h"

#include "unwind/block_cache.h"

enum { FRAMES_LIMIT = 1 << 28 };

struct module *module_create(const struct arch *arch, struct elf_image *image) {
  if (!image) return NULL;
  struct module *module =
      elf_image_header(image)->e_machine == arch->elf_machine ? calloc(1, sizeof *module) : NULL;
  if (!module) {
    elf_image_destroy(image);
    return NULL;
  }
  module->image = image;
  rule_table_add_image(&module->table, arch, image);
  return module;
}

void module_destroy(struct module *module) {
  if (!module) return;
  for (size_t i = 0; i < module->symbols.count; i++) free(module->symbols.items[i].name);
  vector_deinit(&module->symbols);
  vector_deinit(&module->functions);
  rule_table_deinit(&module->table);
  elf_image_destroy(module->image);
  free(module->frames);
  free(module);
}

/* Follows the entries' lengths. The start moves back if a CIE lies before `*start`. */
static uint64_t measure_frames(const struct arch *arch, const struct memory *target,
                               uint64_t *start, uint64_t limit) {
  struct block_cache cache;
  struct memory memory = block_cache_init(&cache, *target);
  uint64_t first = *start, at = first;
  for (uint8_t head[8]; at - first < limit && memory_read(&memory, at, head, 8) == READ_OK;) {
    uint64_t length = arch_integer(arch, head, 4), back = arch_integer(arch, head + 4, 4);
    if (length < 4 || length + 4 > limit - (at - first) || back > FRAMES_LIMIT) break;
    if (back && at + 4 - back < *start) *start = at + 4 - back;
    at += 4 + length;
  }
  return at - *start;
}

bool module_read_frames(struct module *module, const struct arch *arch, const struct memory *memory,
                        uint64_t address, uint64_t limit) {
  uint64_t size =
      measure_frames(arch, memory, &address, limit < FRAMES_LIMIT ? limit : FRAMES_LIMIT);
  uint8_t *frames = size && size <= FRAMES_LIMIT ? malloc(size) : NULL;
  if (!frames || memory_read(memory, address, frames, size) != READ_OK) {
    free(frames);
    return false;
  }
  rule_table_deinit(&module->table);
  free(module->frames);
  module->frames = frames;
  struct cfi cfi = {
      .arch = arch, .section = {frames, size, address}, .is_eh_frame = true, .high = UINT64_MAX};
  return vector_push(&module->table.sections, cfi);
}

const elf_function_list *module_functions(struct module *module) {
  if (module->image && !module->has_functions) {
    elf_functions_read(module->image, &module->functions);
    vector_trim(&module->functions);
  }
  module->has_functions = true;
  return &module->functions;
}

uint64_t module_symbol(struct module *module, const char *name) {
  for (size_t i = 0; i < module->symbols.count; i++)
    if (!strcmp(module->symbols.items[i].name, name)) return module->symbols.items[i].address;
  struct elf_symbol symbol;
  uint64_t address = elf_symbol_named(module->image, name, &symbol) ? symbol.address : 0;
  char *copy = strdup(name);
  if (copy && !vector_push(&module->symbols, (struct remembered_symbol){copy, address})) free(copy);
  return address;
}
