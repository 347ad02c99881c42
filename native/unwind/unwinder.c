#include "unwind/block_cache.h"
#include "unwind/known_code.h"
#include "unwind/lookup.h"
#include "unwind/watched_memory.h"

struct unwinder *unwinder_create(const struct arch *arch) {
  struct unwinder *unwinder = malloc(sizeof *unwinder);
  if (!unwinder) return NULL;
  memset(unwinder, 0, offsetof(struct unwinder, cache[FIRST_CACHE_SLOTS]));
  unwinder->cache_mask = FIRST_CACHE_SLOTS - 1;
  unwinder->arch = unwinder->space.arch = arch;
  if (rule_pool_init(&unwinder->pool)) return unwinder;
  unwinder_destroy(unwinder);
  return NULL;
}

void unwinder_destroy(struct unwinder *unwinder) {
  if (!unwinder) return;
  jit_code_deinit(&unwinder->jit);
  address_space_deinit(&unwinder->space);
  rule_pool_deinit(&unwinder->pool);
  free(unwinder);
}

const struct arch *unwinder_arch(const struct unwinder *unwinder) { return unwinder->arch; }

static void flush(struct unwinder *unwinder) {
  if (unwinder->has_cached)
    memset(unwinder->cache, 0, (unwinder->cache_mask + 1) * sizeof *unwinder->cache);
  unwinder->has_cached = unwinder->has_cached_jit = false;
}

void unwinder_target_moved(struct unwinder *unwinder) {
  unwinder->jit.moves++;
  unwinder->jit.complete = false;
  if (unwinder->has_cached_jit) flush(unwinder);
}

bool unwinder_map(struct unwinder *unwinder, const struct unwind_map *map) {
  flush(unwinder);
  unwinder_target_moved(unwinder);
  return address_space_map(&unwinder->space, map);
}

bool unwinder_sync(struct unwinder *unwinder, const struct unwind_map *maps, size_t count) {
  uint64_t epoch = unwinder->space.epoch;
  bool done = address_space_sync(&unwinder->space, maps, count);
  if (unwinder->space.epoch != epoch) flush(unwinder);
  unwinder_target_moved(unwinder);
  return done;
}

const struct unwind_map *unwinder_map_at(const struct unwinder *unwinder, uint64_t address) {
  const struct region *region = address_space_find(&unwinder->space, address);
  return region ? &region->map : NULL;
}

/* The region at `address`, if it has a module. */
static struct region *module_at(struct unwinder *unwinder, const struct memory *memory,
                                uint64_t address) {
  struct region *region = address_space_find(&unwinder->space, address);
  return region && region_module(&unwinder->space, region, memory) ? region : NULL;
}

/* A JIT may keep its code in a module's data, but not in its text. */
static const struct jit_unit *jit_at(struct unwinder *unwinder, const struct memory *memory,
                                     uint64_t address, bool for_name) {
  struct region *region = module_at(unwinder, memory, address);
  const struct cfi *text = region ? &region->module->table.blank : NULL;
  if (text && address - region->bias >= text->low && address - region->bias < text->high)
    return NULL;
  return jit_code_find(&unwinder->jit, &unwinder->space, memory, address, for_name);
}

/* LuaJIT registers an FDE for each of its code areas only to name a personality routine. */
static rule_id jit_rules(struct unwinder *unwinder, const struct jit_unit *unit, uint64_t address) {
  rule_id id =
      unit ? rule_table_find(&unit->module->table, &unwinder->pool, address) : RULE_ID_NONE;
  const struct rule_set *set = id ? rule_pool_at(&unwinder->pool, id) : NULL;
  return set && set->refusal == REFUSED_NO_CFA ? RULE_ID_NONE : id;
}

enum rule_source unwinder_function(struct unwinder *unwinder, const struct memory *memory,
                                   uint64_t address, uint64_t *start, uint64_t *end) {
  struct region *region = module_at(unwinder, memory, address);
  if (region && rule_table_function(&region->module->table, address - region->bias, start, end)) {
    *start += region->bias;
    *end += region->bias;
    return region->map.symfile ? RULES_SYMFILE : RULES_MODULE;
  }
  const struct jit_unit *unit = jit_at(unwinder, memory, address, false);
  return jit_rules(unwinder, unit, address) &&
                 rule_table_function(&unit->module->table, address, start, end)
             ? unit->source
             : RULES_NONE;
}

void unwinder_place(struct unwinder *unwinder, const struct memory *memory, uint64_t address,
                    struct unwind_place *place) {
  struct region *region = address_space_find(&unwinder->space, address);
  struct module *module = region ? region_module(&unwinder->space, region, memory) : NULL;
  uint64_t bias = module ? region->bias : 0;
  *place = (struct unwind_place){.module = region ? region->map.path : NULL, .relative = address};
  if (region)
    place->relative -= region->map.symfile ? region->origin : module ? bias : region->map.start;

  const struct elf_symbol *symbol =
      module ? elf_functions_find(module_functions(module), address - bias) : NULL;
  const struct jit_unit *unit = symbol ? NULL : jit_at(unwinder, memory, address, true);
  if (unit) symbol = elf_functions_find(module_functions(unit->module), address);
  if (!symbol) return;
  place->function = symbol->name;
  place->function_start = symbol->address + (unit ? 0 : bias);
  place->function_size = symbol->size;
}

size_t unwinder_symbol_addresses(struct unwinder *unwinder, const struct memory *memory,
                                 const char *name, uint64_t *addresses, size_t limit) {
  size_t count = 0;
  for (struct region *region = NULL;
       count < limit && (region = address_space_next_module(&unwinder->space, memory, region));) {
    uint64_t address = module_symbol(region->module, name);
    if (address) addresses[count++] = address + region->bias;
  }
  return count;
}

void unwinder_visit_files(const struct unwinder *unwinder, void (*visit)(void *, const char *),
                          void *context) {
  for (size_t i = 0; i < unwinder->space.modules.count; i++)
    if (!unwinder->space.modules.items[i].copied_from)
      visit(context, unwinder->space.modules.items[i].path);
}

static enum read_status read_file(void *context, uint64_t address, void *buffer, size_t size) {
  const struct region *region = context;
  struct elf_span span;
  if (region->map.symfile || !elf_image_is_file(region->module->image) ||
      !elf_image_at(region->module->image, address - region->bias, &span) || span.size < size)
    return READ_UNREADABLE;
  memcpy(buffer, span.bytes, size);
  return READ_OK;
}

enum read_status unwinder_read_code(struct unwinder *unwinder, const struct memory *memory,
                                    uint64_t address, void *buffer, size_t size) {
  enum read_status status = memory_read(memory, address, buffer, size);
  struct region *region = status == READ_UNREADABLE ? module_at(unwinder, memory, address) : NULL;
  return region ? read_file(region, address, buffer, size) : status;
}

static void find_shape(const struct unwinder *unwinder, struct cached_rules *slot) {
  enum { MAX_OFFSET = 1 << 30 }; /* So that sums of two fit. */
  const struct arch *arch = unwinder->arch;
  const struct rule_set *set = rule_pool_at(&unwinder->pool, slot->id);
  if (set->refusal) return;
  const struct rule *saves = rule_pool_at(&unwinder->pool, set->saves);
  if (saves[0].kind == RULE_UNDEFINED) slot->shape = SHAPE_OUTERMOST;
  if (set->flags || set->cfa.kind != RULE_VALUE || labs(set->cfa.offset) >= MAX_OFFSET ||
      (set->cfa.base != arch->sp && set->cfa.base != arch->fp))
    return;
  for (unsigned i = 0; i < set->save_count; i++) {
    if (i && saves[i].target != arch->sp && saves[i].target != arch->fp) continue;
    if (saves[i].kind != RULE_LOAD || saves[i].base != BASE_CFA ||
        labs(saves[i].offset) >= MAX_OFFSET || (i && saves[i].target == arch->sp))
      return;
    *(i ? &slot->fp_offset : &slot->ra_offset) = set->cfa.offset + saves[i].offset;
    slot->saves_fp = i;
  }
  slot->cfa_offset = set->cfa.offset;
  slot->shape = set->cfa.base == arch->sp ? SHAPE_FROM_SP : SHAPE_FROM_FP;
}

static rule_id find_known_code(struct unwinder *unwinder, const struct memory *memory, uint64_t pc,
                               bool interrupted) {
  struct region *region = module_at(unwinder, memory, pc);
  struct block_cache cache;
  struct memory code = {read_file, region};
  if (!region || read_file(region, pc, &(uint8_t){0}, 1) != READ_OK)
    code = block_cache_init(&cache, *memory);
  return known_code_rules(&unwinder->pool, unwinder->arch, &code, pc, interrupted);
}

static rule_id rules_in(struct unwinder *unwinder, struct region *region, uint64_t address) {
  return region ? rule_table_find(&region->module->table, &unwinder->pool, address - region->bias)
                : RULE_ID_NONE;
}

/* Whether `pc` is amid a function that has built a frame. No trampoline is, so there is no need to
 * fault in a page of code to see. */
static bool is_mid_function(struct unwinder *unwinder, struct region *region, uint64_t pc,
                            rule_id before) {
  if (!before || rules_in(unwinder, region, pc) != before) return false;
  const struct rule_set *set = rule_pool_at(&unwinder->pool, before);
  return !set->flags && set->cfa.kind == RULE_VALUE && set->cfa.offset > unwinder->arch->word_size;
}

void unwinder_find_rules(struct unwinder *unwinder, const struct memory *target, uint64_t pc,
                         bool interrupted, struct cached_rules *slot) {
  if (++unwinder->fills == FIRST_CACHE_SLOTS / 2) {
    memset(unwinder->cache + FIRST_CACHE_SLOTS, 0,
           sizeof unwinder->cache - FIRST_CACHE_SLOTS * sizeof *slot);
    unwinder->cache_mask = COUNT_OF(unwinder->cache) - 1;
  }
  /* What is pushed out of a slot stays in its neighbour, so two frames that collide both hit. */
  struct cached_rules *neighbour = &unwinder->cache[(slot - unwinder->cache) ^ 1];
  struct cached_rules second = *neighbour;
  if (slot->id) *neighbour = *slot;
  if (second.id && second.pc == pc && second.interrupted == interrupted) {
    *slot = second;
    return;
  }

  struct watched_memory watched;
  struct memory memory = watch_memory(&watched, target);
  uint64_t address = pc_address(unwinder->arch, pc, interrupted);
  struct region *region = module_at(unwinder, &memory, address);
  rule_id id = rules_in(unwinder, region, address);
  if (!is_mid_function(unwinder, region, pc, id)) {
    /* A trampoline is returned to but was never called, so the byte before it is someone else's. */
    rule_id known = find_known_code(unwinder, &memory, pc, interrupted);
    if (known) id = known;
  }
  const struct jit_unit *unit = id ? NULL : jit_at(unwinder, &memory, address, false);
  if (unit) id = jit_rules(unwinder, unit, address);

  *slot = (struct cached_rules){.pc = pc, .interrupted = interrupted};
  if (!id || watched.cancelled) return;
  slot->id = id;
  find_shape(unwinder, slot);
  unwinder->has_cached = true;
  unwinder->has_cached_jit |= unit || !region;
}

void unwinder_describe_rules(struct unwinder *unwinder, const struct memory *memory,
                             uint64_t address, char text[RULES_TEXT_SIZE]) {
  rule_id id = unwinder_rules(unwinder, memory, address, true)->id;
  rules_describe(&unwinder->pool, unwinder->arch, id, text);
}

void unwinder_stats(const struct unwinder *unwinder, struct unwind_stats *stats) {
  *stats =
      (struct unwind_stats){.modules = unwinder->space.modules.count + unwinder->jit.units.count,
                            .table_bytes = rule_pool_bytes(&unwinder->pool)};
  memcpy(stats->frames, unwinder->frames, sizeof stats->frames);
  for (size_t i = 0; i < unwinder->space.modules.count; i++)
    rule_table_count(&unwinder->space.modules.items[i].module->table, stats);
  for (size_t i = 0; i < unwinder->jit.units.count; i++)
    rule_table_count(&unwinder->jit.units.items[i].module->table, stats);
}
