/* .ARM.exidx and .ARM.extab, as the Exception Handling ABI for the ARM Architecture has them. */
#ifndef JITSRC_UNWIND_EXIDX_H
#define JITSRC_UNWIND_EXIDX_H

#include "symbols/elf_image.h"
#include "unwind/rules.h"

struct exidx {
  const struct arch *arch;
  const struct elf_image *image; /* Holds .ARM.extab. */
  struct elf_span index;
  uint64_t code_end; /* Where the last entry ends. */
};

/* The range of the entry that covers `address`, unless that says that it cannot unwind. */
bool exidx_find(const struct exidx *exidx, uint64_t address, uint64_t *start, uint64_t *end);
void exidx_summarise(const struct exidx *exidx, const struct rule_sink *sink);

#endif
