#include "unwind/analysis/code.h"

#include <stdlib.h>
#include <string.h>

enum { CACHED_INSTRUCTIONS = 1 << 13, LONGEST_CALL = 8, DIRECT_CALL = 5, CALLEE_STEPS = 400 };

struct instruction_cache {
  struct effects_decoder *decoder;
  struct cached_instruction {
    uint64_t address;
    uint8_t bytes[MAX_INSTRUCTION_BYTES];
    struct effects effects; /* Its length is 0 if the entry is empty. */
  } entries[CACHED_INSTRUCTIONS];
};

struct instruction_cache *instruction_cache_create(const struct arch *arch) {
  struct effects_decoder *decoder = effects_decoder_create(arch);
  struct instruction_cache *cache = decoder ? calloc(1, sizeof *cache) : NULL;
  if (cache)
    cache->decoder = decoder;
  else
    effects_decoder_destroy(decoder);
  return cache;
}

void instruction_cache_destroy(struct instruction_cache *cache) {
  if (cache) effects_decoder_destroy(cache->decoder);
  free(cache);
}

static enum read_status read_text(void *context, uint64_t address, void *buffer, size_t size) {
  const struct walk *walk = context;
  return unwinder_read_code(walk->unwinder, walk->memory, address, buffer, size);
}

void code_init(struct code *code, struct walk *walk, struct instruction_cache *instructions) {
  code->walk = walk;
  code->arch = walk->arch;
  code->instructions = instructions;
  code->text = block_cache_init(&code->text_blocks, (struct memory){read_text, walk});
  code->data = block_cache_init(&code->data_blocks, *walk->memory);
  code->cancelled = false;
  memset(code->callees, 0, sizeof code->callees);
}

static bool read_from(struct code *code, const struct memory *memory, uint64_t address,
                      void *buffer, size_t size) {
  if (code->cancelled) return false;
  enum read_status status = memory_read(memory, address, buffer, size);
  code->cancelled = status == READ_CANCELLED;
  return status == READ_OK;
}

static const struct unwind_map *executable_map(const struct code *code, uint64_t address) {
  const struct unwind_map *map = unwinder_map_at(code->walk->unwinder, address);
  return map && map->executable ? map : NULL;
}

size_t code_bytes(struct code *code, uint64_t address, uint8_t *bytes, size_t size) {
  const struct unwind_map *map = executable_map(code, address);
  if (!map) return 0;
  if (size > map->end - address && !executable_map(code, map->end)) size = map->end - address;
  /* In two parts at the edge of a block, so that both come from the cache. */
  size_t first = CACHE_BLOCK_SIZE - address % CACHE_BLOCK_SIZE;
  if (first > size) first = size;
  if (!read_from(code, &code->text, address, bytes, first)) return 0;
  if (first == size) return size;
  return read_from(code, &code->text, address + first, bytes + first, size - first) ? size : first;
}

bool code_decode(struct code *code, uint64_t address, struct effects *effects) {
  uint8_t bytes[MAX_INSTRUCTION_BYTES];
  size_t size = code_bytes(code, address, bytes, sizeof bytes);
  struct cached_instruction *entry =
      &code->instructions->entries[(address ^ address >> 13) % CACHED_INSTRUCTIONS];
  size_t length = entry->effects.length;
  if (entry->address == address && length && length <= size &&
      !memcmp(entry->bytes, bytes, length)) {
    *effects = entry->effects;
    return true;
  }
  if (!effects_decode(code->instructions->decoder, bytes, size, address, effects)) return false;
  entry->address = address;
  memcpy(entry->bytes, bytes, effects->length);
  entry->effects = *effects;
  return true;
}

bool code_read(struct code *code, uint64_t address, unsigned size, uint64_t *value) {
  uint8_t bytes[8];
  if (size > sizeof bytes || !read_from(code, &code->data, address, bytes, size)) return false;
  *value = arch_integer(code->arch, bytes, size);
  return true;
}

uint64_t code_address(const struct code *code, uint64_t pointer) {
  return code->arch->id == ARCH_AARCH64 ? pointer & ~code->walk->signature_mask : pointer;
}

bool code_is_executable(const struct code *code, uint64_t address) {
  return executable_map(code, address);
}

bool code_is_described(struct code *code, uint64_t address) {
  uint64_t start, end;
  return unwinder_function(code->walk->unwinder, code->walk->memory, address, &start, &end) !=
         RULES_NONE;
}

bool code_is_entry(struct code *code, uint64_t address) {
  uint64_t start, end;
  return unwinder_function(code->walk->unwinder, code->walk->memory, address, &start, &end) &&
         start == address;
}

static struct call_site call_of_length(struct code *code, uint64_t end, unsigned length) {
  struct effects call;
  if (!code_decode(code, end - length, &call) || call.flow != FLOW_CALL || call.length != length ||
      !(call.indirect || code_is_executable(code, call.target)))
    return (struct call_site){0};
  return (struct call_site){true, !call.indirect, call.target};
}

struct call_site code_call_before(struct code *code, uint64_t address) {
  if (!code_is_executable(code, address - 1)) return (struct call_site){0};
  if (code->arch->id == ARCH_AARCH64) return call_of_length(code, address, 4);
  struct call_site site = call_of_length(code, address, DIRECT_CALL);
  for (unsigned length = 2; !site.found && length <= LONGEST_CALL; length++)
    site = call_of_length(code, address, length);
  return site;
}

unsigned code_popped_by(struct code *code, uint64_t entry) {
  if (code->arch->lr != REGISTER_NONE) return 0;
  if (code->arch->id == ARCH_X86_64 && code_is_described(code, entry)) return 0; /* By the ABI. */
  size_t slot = (entry ^ entry >> 6) % CALLEES_REMEMBERED;
  if (code->callees[slot].entry == entry) return code->callees[slot].popped;
  struct effects effects = {0};
  uint64_t pc = entry;
  for (unsigned i = 0; i < CALLEE_STEPS && code_decode(code, pc, &effects); i++) {
    bool jumps = effects.flow == FLOW_JUMP;
    if (effects.flow >= FLOW_RETURN || (jumps && effects.indirect)) break;
    pc = jumps && effects.target > pc ? effects.target : pc + effects.length;
  }
  code->callees[slot].entry = entry;
  return code->callees[slot].popped = effects.flow == FLOW_RETURN ? effects.popped : 0;
}

void code_begin_walk(struct code *code, struct walk *walk, const struct memory *memory,
                     const struct registers *registers, bool interrupted) {
  walk_init(walk, code->walk->unwinder, memory, registers);
  walk->tables_only = true;
  walk->signature_mask = code->walk->signature_mask;
  walk->frame.interrupted = interrupted;
}

bool code_returns_from_signal(struct code *code, uint64_t address, uint64_t sp) {
  struct registers registers = {.pc = address};
  register_set(&registers, code->arch->sp, sp);
  struct walk walk;
  code_begin_walk(code, &walk, &code->data, &registers, false);
  return walk_step(&walk) && walk.frame.interrupted;
}
