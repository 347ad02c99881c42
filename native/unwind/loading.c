/* Finds the ELF that a map shows: in its file, inside an archive, or else in the target's memory.
 */
#include "unwind/address_space.h"
#include "unwind/watched_memory.h"

enum { MAX_MAPS_BACK = 16, MAX_NOTE_SIZE = 256 };

static struct module *load(struct address_space *space, const char *path, uint64_t offset,
                           const struct memory *memory, uint64_t address) {
  for (size_t i = 0; i < space->modules.count; i++) {
    struct loaded_module *loaded = &space->modules.items[i];
    if (loaded->offset == offset && loaded->copied_from == address && !strcmp(loaded->path, path))
      return loaded->module;
  }
  struct module *module = module_create(
      space->arch, address ? elf_image_from_loaded(memory, address) : elf_image_open(path, offset));
  char *copy = module ? strdup(path) : NULL;
  if (copy && vector_push(&space->modules, (struct loaded_module){module, copy, offset, address}))
    return module;
  free(copy);
  module_destroy(module);
  return NULL;
}

/* The path may name another file here than in the target: one rebuilt since, or outside its
 * container. The notes, which hold the build id, tell. */
static bool differs_from_target(const struct elf_image *image, uint64_t bias,
                                const struct memory *memory) {
  size_t count;
  const GElf_Phdr *segment = elf_image_segments(image, &count);
  for (; count--; segment++) {
    uint8_t notes[MAX_NOTE_SIZE];
    struct elf_span span;
    size_t size = segment->p_filesz < sizeof notes ? segment->p_filesz : sizeof notes;
    if (segment->p_type == PT_NOTE && size && elf_image_at(image, segment->p_vaddr, &span) &&
        span.size >= size && memory_read(memory, bias + segment->p_vaddr, notes, size) == READ_OK &&
        memcmp(notes, span.bytes, size) != 0)
      return true;
  }
  return false;
}

/* Tries the ELF whose header is `offset` into the region's file, or at `address` if that is set. */
static bool attach(struct address_space *space, struct region *region, const struct memory *memory,
                   uint64_t offset, uint64_t address) {
  const struct unwind_map *map = &region->map;
  struct module *module = load(space, map->path ? map->path : "", offset, memory, address);
  if (!module) return false;
  uint64_t linked = map->offset - offset;
  elf_image_address_of(module->image, linked, map->executable, &linked);
  region->bias = map->symfile ? 0 : map->start - linked;
  if (!address && map->executable && !map->symfile &&
      differs_from_target(module->image, region->bias, memory))
    return false;
  region->module = module;
  return true;
}

/* The header is at the start of this map, or of an earlier one of the same file. */
static bool attach_by_header(struct address_space *space, struct region *region,
                             const struct memory *memory, bool from_memory) {
  size_t at = region - space->regions.items;
  for (size_t back = 0; back <= at && back < MAX_MAPS_BACK; back++) {
    const struct unwind_map *map = &(region - back)->map;
    if (map->path && !strcmp(map->path, region->map.path) && map->offset <= region->map.offset &&
        attach(space, region, memory, map->offset, from_memory ? map->start : 0))
      return true;
  }
  return false;
}

static void resolve(struct address_space *space, struct region *region,
                    const struct memory *memory) {
  const struct unwind_map *map = &region->map;
  if (map->path && *map->path != '[') { /* Not [vdso] and the like. */
    if (attach(space, region, memory, 0, 0) || map->symfile) return;
    if (map->offset && attach_by_header(space, region, memory, false)) return;
  }
  if (!map->executable) return;
  if (map->path)
    attach_by_header(space, region, memory, true);
  else if (map->start) /* rr, and gdb's view of a core file, may not name the vDSO. */
    attach(space, region, memory, map->offset, map->start);
}

struct module *region_module(struct address_space *space, struct region *region,
                             const struct memory *memory) {
  if (region->epoch == space->epoch) return region->module;
  struct watched_memory watched;
  struct memory watching = watch_memory(&watched, memory);
  region->module = NULL;
  resolve(space, region, &watching);
  if (watched.cancelled) return NULL;
  region->epoch = space->epoch;
  return region->module;
}

struct region *address_space_next_module(struct address_space *space, const struct memory *memory,
                                         struct region *previous) {
  size_t i = previous ? (size_t)(previous - space->regions.items) + 1 : 0;
  for (; i < space->regions.count; i++) {
    struct region *region = &space->regions.items[i];
    if (region->map.executable && region->map.path && !region->map.symfile &&
        region_module(space, region, memory) &&
        !(previous && previous->module == region->module && previous->bias == region->bias))
      return region;
  }
  return NULL;
}
