/* Rebuilds a module's file from a target's memory: the vDSO, or one whose file is gone. */
#include "symbols/elf_image.h"
#include "vector.h"

enum { HEADER_SIZE = 4096, CHUNK_SIZE = 1 << 20, SMALL_IMAGE = 1 << 16, LOADED_LIMIT = 1 << 30 };

/* Copies what can be read. The rest stays zero. False if cancelled. */
static bool copy(const struct memory *memory, uint64_t address, uint8_t *to, size_t size) {
  enum read_status status = memory_read(memory, address, to, size);
  if (status != READ_UNREADABLE) return status == READ_OK;
  /* Memory ends somewhere inside: take ever smaller pieces until there. */
  for (size_t piece = CHUNK_SIZE, done = 0; piece;) {
    status = piece <= size - done ? memory_read(memory, address + done, to + done, piece)
                                  : READ_UNREADABLE;
    if (status == READ_CANCELLED) return false;
    if (status == READ_OK)
      done += piece;
    else
      piece /= 2;
    /* A read that fails may leave rubbish, but only where memory ends. */
    if (!piece) memset(to + done, 0, size - done < HEADER_SIZE ? size - done : HEADER_SIZE);
  }
  return true;
}

static struct elf_image *read_header(const struct memory *memory, uint64_t address) {
  uint8_t magic[SELFMAG];
  if (memory_read(memory, address, magic, SELFMAG) != READ_OK ||
      memcmp(magic, ELFMAG, SELFMAG) != 0)
    return NULL;
  uint8_t *bytes = calloc(1, HEADER_SIZE);
  if (bytes && copy(memory, address, bytes, HEADER_SIZE))
    return elf_image_adopt(bytes, HEADER_SIZE);
  free(bytes);
  return NULL;
}

/* Segments that are only code are most of a large module, and are left out. */
static bool is_needed(const GElf_Phdr *load, const GElf_Phdr *segments, size_t count) {
  if (!(load->p_flags & PF_X) || !load->p_offset) return true;
  for (size_t i = 0; i < count; i++)
    if (segments[i].p_type != PT_LOAD && segments[i].p_filesz &&
        segments[i].p_vaddr - load->p_vaddr < load->p_filesz)
      return true;
  return false;
}

static struct elf_image *read_body(const struct memory *memory, uint64_t address,
                                   const struct elf_image *head) {
  size_t count, loads = 0;
  const GElf_Phdr *segments = elf_image_segments(head, &count);
  uint64_t size = 0, linked;
  for (size_t i = 0; i < count; i++) {
    if (segments[i].p_type != PT_LOAD) continue;
    if (segments[i].p_offset > LOADED_LIMIT || segments[i].p_filesz > LOADED_LIMIT) return NULL;
    uint64_t end = segments[i].p_offset + segments[i].p_filesz;
    if (end > size) size = end;
    loads++;
  }
  if (!elf_image_address_of(head, 0, false, &linked) || size < sizeof(Elf32_Ehdr)) return NULL;

  /* The vDSO is mapped whole, with the section headers that follow its one segment. */
  const GElf_Ehdr *header = elf_image_header(head);
  uint64_t whole = header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize;
  bool is_whole = loads == 1 && header->e_shoff >= size && whole > size && whole <= SMALL_IMAGE;
  if (is_whole) size = whole;

  uint8_t *bytes = calloc(1, size);
  bool good = bytes && (!is_whole || copy(memory, address, bytes, size));
  for (size_t i = 0; good && !is_whole && i < count; i++)
    if (segments[i].p_type == PT_LOAD && is_needed(&segments[i], segments, count))
      good = copy(memory, address - linked + segments[i].p_vaddr, bytes + segments[i].p_offset,
                  segments[i].p_filesz);
  struct elf_image *image = elf_image_adopt(bytes, good ? size : 0);
  if (image) elf_image_set_copied_bias(image, address - linked);
  return image;
}

struct elf_image *elf_image_from_loaded(const struct memory *memory, uint64_t address) {
  struct elf_image *head = read_header(memory, address);
  struct elf_image *image = head ? read_body(memory, address, head) : NULL;
  elf_image_destroy(head);
  return image;
}
