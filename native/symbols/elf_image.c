#include "symbols/elf_image.h"

#include <sys/mman.h>
#include <unistd.h>

#include "regular_file.h"
#include "symbols/decompress.h"
#include "vector.h"

enum { LARGEST_PAGE = 1 << 16, MAX_SEGMENTS = 1 << 10 };

struct elf_image {
  Elf *elf;
  GElf_Ehdr header;
  uint8_t *bytes;
  size_t size;
  void *mapping; /* The whole file; NULL if `bytes` came from malloc. */
  struct stat file;
  uint64_t copied_bias;
  VECTOR(GElf_Phdr) segments;
  VECTOR(uint8_t *) decompressed;
  struct elf_image *mini_debug;
  bool mini_debug_tried;
};

static struct elf_image *parse(struct elf_image *image) {
  elf_version(EV_CURRENT);
  if (image->size >= sizeof(Elf32_Ehdr) && !memcmp(image->bytes, ELFMAG, SELFMAG))
    image->elf = elf_memory((char *)image->bytes, image->size);
  bool good = image->elf && gelf_getehdr(image->elf, &image->header);
  GElf_Phdr segment;
  for (int i = 0; good && i < MAX_SEGMENTS && gelf_getphdr(image->elf, i, &segment); i++)
    good = vector_push(&image->segments, segment);
  if (good) return image;
  elf_image_destroy(image);
  return NULL;
}

struct elf_image *elf_image_open(const char *path, uint64_t offset) {
  int descriptor = open_regular(AT_FDCWD, path);
  if (descriptor < 0) return NULL;
  struct stat file;
  struct elf_image *image = NULL;
  if (!fstat(descriptor, &file) && offset < (uint64_t)file.st_size && offset % 8 == 0) {
    /* elf_memory takes its input to be writable. */
    uint8_t *mapping = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                            descriptor, 0);
    if (mapping != MAP_FAILED && !(image = malloc(sizeof *image))) munmap(mapping, file.st_size);
    if (image)
      *image = (struct elf_image){.bytes = mapping + offset,
                                  .size = file.st_size - offset,
                                  .mapping = mapping,
                                  .file = file};
  }
  close(descriptor);
  return image ? parse(image) : NULL;
}

struct elf_image *elf_image_adopt(uint8_t *bytes, size_t size) {
  struct elf_image *image = bytes ? malloc(sizeof *image) : NULL;
  if (!image) {
    free(bytes);
    return NULL;
  }
  *image = (struct elf_image){.bytes = bytes, .size = size};
  return parse(image);
}

void elf_image_destroy(struct elf_image *image) {
  if (!image) return;
  elf_image_destroy(image->mini_debug);
  elf_end(image->elf);
  for (size_t i = 0; i < image->decompressed.count; i++) free(image->decompressed.items[i]);
  vector_deinit(&image->decompressed);
  vector_deinit(&image->segments);
  if (image->mapping)
    munmap(image->mapping, image->file.st_size);
  else
    free(image->bytes);
  free(image);
}

uint64_t elf_image_copied_bias(const struct elf_image *image) { return image->copied_bias; }

void elf_image_set_copied_bias(struct elf_image *image, uint64_t bias) {
  image->copied_bias = bias;
}

Elf *elf_image_handle(const struct elf_image *image) { return image->elf; }

const GElf_Ehdr *elf_image_header(const struct elf_image *image) { return &image->header; }

struct elf_span elf_image_bytes(const struct elf_image *image) {
  return (struct elf_span){image->bytes, image->size, 0};
}

const GElf_Phdr *elf_image_segments(const struct elf_image *image, size_t *count) {
  *count = image->segments.count;
  return image->segments.items;
}

bool elf_image_is_file(const struct elf_image *image) { return image->mapping; }

bool elf_image_is_stale(const struct elf_image *image, const char *path) {
  const struct stat *then = &image->file;
  struct stat now;
  return image->mapping && !stat(path, &now) &&
         (now.st_ino != then->st_ino || now.st_size != then->st_size ||
          now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
          now.st_mtim.tv_nsec != then->st_mtim.tv_nsec);
}

/* As much of the range as the image holds. */
static bool slice(const struct elf_image *image, uint64_t offset, uint64_t size, uint64_t address,
                  struct elf_span *span) {
  if (offset >= image->size || !size) return false;
  if (size > image->size - offset) size = image->size - offset;
  *span = (struct elf_span){image->bytes + offset, size, address};
  return true;
}

bool elf_image_strings(const struct elf_image *image, size_t section, struct elf_span *strings) {
  GElf_Shdr header;
  if (!gelf_getshdr(elf_getscn(image->elf, section), &header) || header.sh_type == SHT_NOBITS)
    return false;
  return slice(image, header.sh_offset, header.sh_size, 0, strings);
}

const char *elf_span_string(struct elf_span strings, uint64_t offset) {
  if (offset >= strings.size) return NULL;
  const char *string = (const char *)strings.bytes + offset;
  bool ends = !strings.bytes[strings.size - 1] || memchr(string, 0, strings.size - offset);
  return ends ? string : NULL;
}

size_t elf_image_find_section(const struct elf_image *image, const char *name, GElf_Shdr *header) {
  size_t index;
  struct elf_span names;
  if (elf_getshdrstrndx(image->elf, &index) || !elf_image_strings(image, index, &names)) return 0;
  for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
    const char *found = gelf_getshdr(section, header) ? elf_span_string(names, header->sh_name) : 0;
    if (found && !strcmp(found, name)) return elf_ndxscn(section);
  }
  return 0;
}

bool elf_image_section(struct elf_image *image, const char *name, struct elf_span *span) {
  GElf_Shdr header;
  size_t index = elf_image_find_section(image, name, &header);
  if (!index || header.sh_type == SHT_NOBITS ||
      !slice(image, header.sh_offset, header.sh_size, header.sh_addr, span))
    return false;
  if (!(header.sh_flags & SHF_COMPRESSED)) return true;

  GElf_Chdr format;
  size_t skip = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
  if (span->size < skip || !gelf_getchdr(elf_getscn(image->elf, index), &format)) return false;
  uint8_t *bytes =
      decompress_section(format.ch_type, span->bytes + skip, span->size - skip, format.ch_size);
  if (!bytes || !vector_push(&image->decompressed, bytes)) {
    free(bytes);
    return false;
  }
  *span = (struct elf_span){bytes, format.ch_size, header.sh_addr};
  return true;
}

bool elf_image_segment(const struct elf_image *image, uint32_t type, struct elf_span *span) {
  for (size_t i = 0; i < image->segments.count; i++) {
    const GElf_Phdr *segment = &image->segments.items[i];
    if (segment->p_type == type)
      return slice(image, segment->p_offset, segment->p_filesz, segment->p_vaddr, span);
  }
  return false;
}

bool elf_image_at(const struct elf_image *image, uint64_t address, struct elf_span *span) {
  for (size_t i = 0; i < image->segments.count; i++) {
    const GElf_Phdr *segment = &image->segments.items[i];
    uint64_t into = address - segment->p_vaddr;
    if (segment->p_type == PT_LOAD && into < segment->p_filesz)
      return slice(image, segment->p_offset + into, segment->p_filesz - into, address, span);
  }
  return false;
}

/* A map starts on a page boundary, and lld lets segments share a page of the file. So the segment
 * is the first with the right permission that ends after `offset`, not the one that holds it. */
bool elf_image_address_of(const struct elf_image *image, uint64_t offset, bool executable,
                          uint64_t *address) {
  bool found = false;
  for (size_t i = 0; i < image->segments.count; i++) {
    const GElf_Phdr *segment = &image->segments.items[i];
    if (segment->p_type != PT_LOAD || offset >= segment->p_offset + segment->p_memsz ||
        offset + LARGEST_PAGE <= segment->p_offset)
      continue;
    bool fits = !(segment->p_flags & PF_X) == !executable;
    if (fits || !found) *address = offset - segment->p_offset + segment->p_vaddr;
    found = true;
    if (fits) break;
  }
  return found;
}

struct elf_image *elf_image_mini_debug(struct elf_image *image) {
  struct elf_span packed;
  if (!image->mini_debug_tried && elf_image_section(image, ".gnu_debugdata", &packed)) {
    size_t size;
    uint8_t *bytes = decompress_xz(packed.bytes, packed.size, &size);
    image->mini_debug = elf_image_adopt(bytes, size);
  }
  image->mini_debug_tried = true;
  return image->mini_debug;
}
