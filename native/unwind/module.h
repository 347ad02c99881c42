/* An ELF image or a bare .eh_frame, with what has been worked out from it so far. */
#ifndef JITSRC_UNWIND_MODULE_H
#define JITSRC_UNWIND_MODULE_H

#include "symbols/elf_symbols.h"
#include "unwind/table.h"

struct remembered_symbol {
  char *name;
  uint64_t address; /* 0 if the module does not define it. */
};

struct module {
  struct elf_image *image; /* May be NULL. */
  uint8_t *frames;         /* An .eh_frame copied from the target, or NULL. */
  struct rule_table table;
  elf_function_list functions;
  bool has_functions;
  VECTOR(struct remembered_symbol) symbols;
};

/* Takes `image`, even when it fails. NULL if that is NULL, or for another architecture. */
struct module *module_create(const struct arch *arch, struct elf_image *image);
void module_destroy(struct module *module);

/* Copies the .eh_frame at `address` from the target, up to its terminator or `limit` bytes, in
 * place of the image's own. False if there is none there. */
bool module_read_frames(struct module *module, const struct arch *arch, const struct memory *memory,
                        uint64_t address, uint64_t limit);

/* All addresses are as linked. */
const elf_function_list *module_functions(struct module *module);
/* 0 if it is not defined. */
uint64_t module_symbol(struct module *module, const char *name);

#endif
