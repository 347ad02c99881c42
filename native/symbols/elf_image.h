/* An ELF file of any class and byte order: on disk, inside an archive, or copied from a target. */
#ifndef JITSRC_SYMBOLS_ELF_IMAGE_H
#define JITSRC_SYMBOLS_ELF_IMAGE_H

#include <gelf.h>

#include "arch/arch.h"

struct elf_image;

/* Each gives NULL if there is no ELF there. */

/* The ELF that starts `offset` bytes into a file. */
struct elf_image *elf_image_open(const char *path, uint64_t offset);
/* Takes `bytes`, which came from malloc, even when it fails. */
struct elf_image *elf_image_adopt(uint8_t *bytes, size_t size);
/* Copies what unwinding and naming need of the module whose header is loaded at `address`. */
struct elf_image *elf_image_from_loaded(const struct memory *memory, uint64_t address);
/* What the target added to the linked addresses of an image that was copied from it, or 0. */
uint64_t elf_image_copied_bias(const struct elf_image *image);
void elf_image_set_copied_bias(struct elf_image *image, uint64_t bias);
void elf_image_destroy(struct elf_image *image);

/* Bytes of an image, which owns them. */
struct elf_span {
  const uint8_t *bytes;
  size_t size;
  uint64_t address; /* As linked. */
};

Elf *elf_image_handle(const struct elf_image *image);
const GElf_Ehdr *elf_image_header(const struct elf_image *image);
struct elf_span elf_image_bytes(const struct elf_image *image);
const GElf_Phdr *elf_image_segments(const struct elf_image *image, size_t *count);
bool elf_image_is_file(const struct elf_image *image);
/* Whether it was opened from `path`, and that file has since been written or replaced. */
bool elf_image_is_stale(const struct elf_image *image, const char *path);

/* The string table in a section, and a string in it: NULL if it does not lie wholly inside. */
bool elf_image_strings(const struct elf_image *image, size_t section, struct elf_span *strings);
const char *elf_span_string(struct elf_span strings, uint64_t offset);

/* The section's index, or 0. */
size_t elf_image_find_section(const struct elf_image *image, const char *name, GElf_Shdr *header);
/* A section's contents, decompressed. False if it is absent, empty or broken. */
bool elf_image_section(struct elf_image *image, const char *name, struct elf_span *span);
/* The contents of the first segment of a type. */
bool elf_image_segment(const struct elf_image *image, uint32_t type, struct elf_span *span);
/* From a linked address to the end of its loaded segment. */
bool elf_image_at(const struct elf_image *image, uint64_t address, struct elf_span *span);
/* The linked address of the byte at `offset` in a map of the file. */
bool elf_image_address_of(const struct elf_image *image, uint64_t offset, bool executable,
                          uint64_t *address);
/* The ELF inside .gnu_debugdata (MiniDebugInfo), or NULL. It belongs to `image`. */
struct elf_image *elf_image_mini_debug(struct elf_image *image);

#endif
