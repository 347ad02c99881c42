/* libgcc keeps a `struct object` for each table. Its layout is fixed, since programs allocate it:
 *
 *   pc_begin, text base, data base, frames, flags, next
 *
 * Up to GCC 12 the objects are in two lists, and from 13 in a B-tree. The roots are static
 * variables, which have no symbols in a stripped libgcc_s; but its .bss is tiny, so there every
 * word is tried as a root. */
#include "unwind/registered.h"

enum { TEXT_BASE = 1, DATA_BASE, FRAMES, FLAGS, NEXT, OBJECT_WORDS };
enum { MAX_BSS_SIZE = 8192, MAX_VISITS = 1 << 20, MAX_TREE_DEPTH = 16 };
enum { NODE_INNER, NODE_LEAF, INNER_FANOUT = 15, LEAF_FANOUT = 10, NODE_WORDS = 30 };

struct finder {
  const struct arch *arch;
  const struct memory *memory;
  void (*visit)(void *, uint64_t);
  void *context;
  size_t visits;
};

static bool read_words(struct finder *finder, uint64_t address, uint64_t *words, size_t count) {
  uint8_t bytes[NODE_WORDS * 8];
  size_t size = finder->arch->word_size;
  if (!address || address % size || finder->visits++ >= MAX_VISITS ||
      memory_read(finder->memory, address, bytes, count * size) != READ_OK)
    return false;
  for (size_t i = 0; i < count; i++) words[i] = arch_integer(finder->arch, bytes + i * size, size);
  return true;
}

/* Returns the next object, or 0. */
static uint64_t visit_object(struct finder *finder, uint64_t address) {
  uint64_t object[OBJECT_WORDS];
  if (!read_words(finder, address, object, OBJECT_WORDS) || !object[0] || object[TEXT_BASE])
    return 0;
  /* Bit fields: sorted, from an array, mixed encodings, the encoding and a count. */
  uint64_t flags = object[FLAGS], frames = object[FRAMES];
  unsigned top = 8 * finder->arch->word_size - 1;
  bool sorted = flags >> (finder->arch->big_endian ? top : 0) & 1;
  bool from_array = flags >> (finder->arch->big_endian ? top - 1 : 1) & 1;
  if (sorted && !read_words(finder, frames, &frames, 1))
    return 0; /* It keeps the original first. */
  if (!from_array) finder->visit(finder->context, frames);
  for (uint64_t table; from_array && read_words(finder, frames, &table, 1) && table;) {
    finder->visit(finder->context, table);
    frames += finder->arch->word_size;
  }
  return object[NEXT];
}

static void visit_list(struct finder *finder, uint64_t address) {
  /* Brent's method ends a cycle. */
  for (uint64_t count = 1, mark = 0; address && address != mark; count++) {
    if (!(count & (count - 1))) mark = address;
    address = visit_object(finder, address);
  }
}

/* A node is a lock word, a 32-bit count and type, then {separator, child} pairs or, in a leaf,
 * {base, size, object} triples. False if this is no node. */
static bool visit_tree(struct finder *finder, uint64_t address, unsigned depth) {
  const struct arch *arch = finder->arch;
  uint8_t head[8];
  uint64_t words[NODE_WORDS];
  if (depth == MAX_TREE_DEPTH ||
      !read_words(finder, address + arch->word_size + 8, words, NODE_WORDS) ||
      memory_read(finder->memory, address + arch->word_size, head, 8) != READ_OK)
    return false;
  uint64_t count = arch_integer(arch, head, 4), type = arch_integer(arch, head + 4, 4);
  if (!count || type > NODE_LEAF || count > (type == NODE_LEAF ? LEAF_FANOUT : INNER_FANOUT))
    return false;
  for (size_t i = 0; i < count; i++)
    if (type == NODE_LEAF)
      visit_object(finder, words[3 * i + 2]);
    else if (!visit_tree(finder, words[2 * i + 1], depth + 1))
      return false;
  return true;
}

void registered_frames_follow(const struct arch *arch, const struct memory *memory, uint64_t root,
                              void (*visit)(void *, uint64_t), void *context) {
  struct finder finder = {arch, memory, visit, context, 0};
  if (root && !visit_tree(&finder, root, 0)) visit_list(&finder, root);
}

void registered_frames_visit(const struct arch *arch, const struct memory *memory,
                             const struct region *region, void (*visit)(void *, uint64_t),
                             void *context) {
  static const char *const ROOTS[] = {"unseen_objects", "seen_objects", "registered_frames"};
  if (!module_symbol(region->module, "__register_frame")) return;
  bool named = false;
  for (size_t i = 0; i < COUNT_OF(ROOTS); i++) {
    uint64_t address = module_symbol(region->module, ROOTS[i]), root;
    if (address && arch_read_word(arch, memory, address + region->bias, &root) == READ_OK)
      registered_frames_follow(arch, memory, root, visit, context);
    named |= address != 0;
  }

  size_t count;
  const GElf_Phdr *segment = elf_image_segments(region->module->image, &count);
  for (; !named && count--; segment++) {
    uint8_t bss[MAX_BSS_SIZE];
    uint64_t start = segment->p_vaddr + segment->p_filesz;
    start += -start % arch->word_size;
    uint64_t size = segment->p_vaddr + segment->p_memsz - start;
    if (segment->p_type != PT_LOAD || !size || size > sizeof bss ||
        memory_read(memory, start + region->bias, bss, size) != READ_OK)
      continue;
    for (size_t at = 0; at + arch->word_size <= size; at += arch->word_size)
      registered_frames_follow(arch, memory, arch_integer(arch, bss + at, arch->word_size), visit,
                               context);
  }
}
