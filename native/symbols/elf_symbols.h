/* The symbols of an ELF image: .symtab, the dynamic ones, and MiniDebugInfo's. */
#ifndef JITSRC_SYMBOLS_ELF_SYMBOLS_H
#define JITSRC_SYMBOLS_ELF_SYMBOLS_H

#include "symbols/elf_image.h"
#include "vector.h"

/* Addresses are as linked, which in a JIT symfile is absolute. The Thumb bit is cleared. */
struct elf_symbol {
  const char *name; /* Mangled. It belongs to the image. */
  uint64_t address, size;
  size_t order; /* Among the functions of the file. */
};

typedef VECTOR(struct elf_symbol) elf_function_list;

/* Fills the empty `functions` with those that have a size, sorted by address, one name to each
 * range. False if out of memory. Either way, the caller frees it with vector_deinit. */
bool elf_functions_read(struct elf_image *image, elf_function_list *functions);
/* The function that holds `address`, or NULL. */
const struct elf_symbol *elf_functions_find(const elf_function_list *functions, uint64_t address);

/* A defined function or object, by its exact name. */
bool elf_symbol_named(struct elf_image *image, const char *name, struct elf_symbol *symbol);

#endif
