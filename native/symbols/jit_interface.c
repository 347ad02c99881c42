#include "symbols/jit_interface.h"

enum read_status jit_descriptor_read(const struct arch *arch, const struct memory *memory,
                                     uint64_t address, struct jit_descriptor *descriptor) {
  uint8_t bytes[24];
  size_t word = arch->word_size;
  enum read_status status = memory_read(memory, address, bytes, 8 + 2 * word);
  if (status != READ_OK) return status;
  *descriptor = (struct jit_descriptor){.action = arch_integer(arch, bytes + 4, 4),
                                        .relevant = arch_integer(arch, bytes + 8, word),
                                        .first = arch_integer(arch, bytes + 8 + word, word)};
  return arch_integer(arch, bytes, 4) == 1 ? READ_OK : READ_UNREADABLE;
}

enum read_status jit_entry_read(const struct arch *arch, const struct memory *memory,
                                uint64_t address, struct jit_entry *entry) {
  /* The size has 64 bits everywhere, which x86 aligns to 4 bytes and ARM to 8. */
  uint8_t bytes[32];
  size_t word = arch->word_size, size_at = arch->id == ARCH_ARM ? 16 : 3 * word;
  enum read_status status = memory_read(memory, address, bytes, size_at + 8);
  if (status != READ_OK) return status;
  *entry = (struct jit_entry){.address = address,
                              .next = arch_integer(arch, bytes, word),
                              .previous = arch_integer(arch, bytes + word, word),
                              .symfile = arch_integer(arch, bytes + 2 * word, word),
                              .size = arch_integer(arch, bytes + size_at, 8)};
  return READ_OK;
}

/* The length of a list that repeats with `period`, before it first does. */
static size_t distinct_count(const struct jit_entry *entries, size_t count, size_t period) {
  size_t tail = 0;
  while (tail + period < count && entries[tail].address != entries[tail + period].address) tail++;
  return tail + period;
}

bool jit_entries_read(const struct arch *arch, const struct memory *memory, uint64_t address,
                      jit_entry_list *entries) {
  struct jit_descriptor descriptor;
  enum read_status status = jit_descriptor_read(arch, memory, address, &descriptor);
  if (status != READ_OK) return status != READ_CANCELLED;
  /* Brent's method: a cycle must come back to the entry at the last power of two. */
  size_t base = entries->count, mark = 0;
  struct jit_entry entry = {.next = descriptor.first};
  for (size_t count = 0; entry.next && count < JIT_MAX_ENTRIES; count++) {
    if (count && entry.next == entries->items[base + mark].address) {
      entries->count = base + distinct_count(entries->items + base, count, count - mark);
      break;
    }
    status = jit_entry_read(arch, memory, entry.next, &entry);
    if (status != READ_OK) return status != READ_CANCELLED;
    if (!vector_push(entries, entry)) return false;
    if (!(count & (count - 1))) mark = count;
  }
  return true;
}

struct elf_image *jit_symfile_read(const struct memory *memory, const struct jit_entry *entry) {
  uint8_t *bytes = entry->size && entry->size <= JIT_MAX_SYMFILE_SIZE ? malloc(entry->size) : NULL;
  if (bytes && memory_read(memory, entry->symfile, bytes, entry->size) == READ_OK)
    return elf_image_adopt(bytes, entry->size);
  free(bytes);
  return NULL;
}
