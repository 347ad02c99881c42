#include "unwind/address_space.h"

static bool same_path(const char *a, const char *b) { return strcmp(a ? a : "", b ? b : "") == 0; }

static void clear_regions(struct address_space *space) {
  for (size_t i = 0; i < space->regions.count; i++) free((char *)space->regions.items[i].map.path);
  vector_deinit(&space->regions);
}

static size_t regions_ending_by(const struct address_space *space, uint64_t address) {
  size_t i;
  PARTITION_POINT(i, space->regions.count, space->regions.items[i].map.end <= address);
  return i;
}

struct region *address_space_find(const struct address_space *space, uint64_t address) {
  size_t i = regions_ending_by(space, address);
  bool found = i < space->regions.count && space->regions.items[i].map.start <= address;
  return found ? &space->regions.items[i] : NULL;
}

static bool is_current(const struct address_space *space, const struct loaded_module *loaded) {
  if (loaded->copied_from) {
    const struct region *region = address_space_find(space, loaded->copied_from);
    return region && same_path(region->map.path, loaded->path) &&
           region->map.offset + (loaded->copied_from - region->map.start) == loaded->offset;
  }
  for (size_t i = 0; i < space->regions.count; i++)
    if (same_path(space->regions.items[i].map.path, loaded->path))
      return !elf_image_is_stale(loaded->module->image, loaded->path);
  return false;
}

static void drop_old_modules(struct address_space *space) {
  size_t kept = 0;
  for (size_t i = 0; i < space->modules.count; i++) {
    struct loaded_module loaded = space->modules.items[i];
    if (is_current(space, &loaded)) {
      space->modules.items[kept++] = loaded;
      continue;
    }
    module_destroy(loaded.module);
    free(loaded.path);
    space->epoch++;
  }
  space->modules.count = kept;
}

void address_space_deinit(struct address_space *space) {
  clear_regions(space);
  drop_old_modules(space);
  vector_deinit(&space->modules);
}

static bool insert(struct address_space *space, size_t at, struct region region) {
  bool named = region.map.path && *region.map.path;
  char *path = named ? strdup(region.map.path) : NULL;
  if ((named && !path) || !vector_reserve(&space->regions, space->regions.count + 1)) {
    free(path);
    return false;
  }
  struct region *regions = space->regions.items;
  memmove(regions + at + 1, regions + at, (space->regions.count++ - at) * sizeof region);
  region.map.path = path;
  regions[at] = region;
  return true;
}

/* Makes `address` a boundary between regions. */
static bool split(struct address_space *space, uint64_t address) {
  struct region *region = address_space_find(space, address);
  if (!region || region->map.start == address) return true;
  size_t at = region - space->regions.items;
  struct region upper = *region;
  upper.map.offset += address - upper.map.start;
  upper.map.start = address;
  if (!insert(space, at + 1, upper)) return false;
  space->regions.items[at].map.end = address;
  return true;
}

static bool carve(struct address_space *space, uint64_t start, uint64_t end) {
  space->epoch++;
  if (!split(space, start) || !split(space, end)) return false;
  size_t first = regions_ending_by(space, start), after = regions_ending_by(space, end);
  if (first >= after) return true;
  struct region *regions = space->regions.items;
  for (size_t i = first; i < after; i++) free((char *)regions[i].map.path);
  memmove(regions + first, regions + after, (space->regions.count - after) * sizeof *regions);
  space->regions.count -= after - first;
  return true;
}

static bool place(struct address_space *space, const struct unwind_map *map) {
  if (map->start >= map->end) return true;
  return carve(space, map->start, map->end) &&
         insert(space, regions_ending_by(space, map->start),
                (struct region){.map = *map, .origin = map->start});
}

bool address_space_map(struct address_space *space, const struct unwind_map *map) {
  bool done = place(space, map);
  drop_old_modules(space);
  return done;
}

static bool is_unchanged(const struct address_space *space, const struct unwind_map *maps,
                         size_t count) {
  if (count != space->regions.count) return false;
  for (size_t i = 0; i < count; i++) {
    const struct unwind_map *old = &space->regions.items[i].map, *new = &maps[i];
    if (old->start != new->start || old->end != new->end || old->offset != new->offset ||
        old->executable != new->executable || old->symfile != new->symfile ||
        !same_path(old->path, new->path))
      return false;
  }
  return true;
}

static int by_start(const void *left, const void *right) {
  const struct unwind_map *a = *(const struct unwind_map *const *)left;
  const struct unwind_map *b = *(const struct unwind_map *const *)right;
  if (a->symfile != b->symfile) return a->symfile - b->symfile; /* They lie over other maps. */
  if (a->start != b->start) return a->start < b->start ? -1 : 1;
  return a < b ? -1 : 1;
}

bool address_space_sync(struct address_space *space, const struct unwind_map *maps, size_t count) {
  bool done = true;
  if (!is_unchanged(space, maps, count)) {
    const struct unwind_map **sorted = calloc(count + 1, sizeof(void *));
    if (!sorted) return false;
    for (size_t i = 0; i < count; i++) sorted[i] = &maps[i];
    qsort(sorted, count, sizeof(void *), by_start);
    clear_regions(space);
    space->epoch++;
    for (size_t i = 0; done && i < count; i++) done = place(space, sorted[i]);
    free(sorted);
  }
  drop_old_modules(space);
  return done;
}
