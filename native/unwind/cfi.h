/* An .eh_frame or .debug_frame section: finding its FDEs by address. */
#ifndef JITSRC_UNWIND_CFI_H
#define JITSRC_UNWIND_CFI_H

#include <elfutils/libdw.h>

#include "symbols/elf_image.h"
#include "unwind/cursor.h"
#include "unwind/rules.h"

struct cie {
  uint64_t offset;
  Dwarf_CIE header;
  uint8_t encoding; /* Of its FDEs' addresses. */
  bool sized, signal;
};

struct fde {
  uint64_t start, end;
  struct cie cie;
  struct cursor program;
};

struct fde_place {
  uint64_t start, offset;
};

/* Set the first group, and zero the rest. The spans' bytes must outlive it. */
struct cfi {
  const struct arch *arch;
  struct elf_span section;
  bool is_eh_frame;
  uint64_t text_address; /* The base of DW_EH_PE_textrel. */
  uint64_t low, high;    /* FDEs that start outside are dropped. */

  struct elf_span search_table;   /* The linker's index, used in place; its address is the base. */
  VECTOR(struct fde_place) index; /* Else our own, made at the first look-up. */
  bool indexed;
  struct cie last_cie;
  bool has_last_cie;
};

void cfi_deinit(struct cfi *cfi);

/* Takes the index from .eh_frame_hdr if it has a usable one. Returns the address that it gives for
 * .eh_frame, or 0. */
uint64_t cfi_use_header(struct cfi *cfi, struct elf_span header);

/* Reads a DW_EH_PE pointer from a cursor inside `span`. */
uint64_t cfi_pointer(const struct cfi *cfi, struct elf_span span, struct cursor *cursor,
                     uint8_t encoding);

/* The FDE that covers `address`. One that overlaps the next ends where that starts. */
bool cfi_find(struct cfi *cfi, uint64_t address, struct fde *fde);
/* From the start of the first FDE to the end of the last. False if there is none. */
bool cfi_extent(struct cfi *cfi, uint64_t *start, uint64_t *end);
void cfi_summarise(struct cfi *cfi, const struct rule_sink *sink);

/* Runs one FDE's instructions. */
void fde_summarise(const struct cfi *cfi, const struct fde *fde, const struct rule_sink *sink);

#endif
