/* The functions announced through the GDB JIT interface. The target's memory holds only the present
 * list, so these histories have no past to turn to: every change is at time 0. */
#ifndef JITSRC_SYMBOLS_SYMFILE_NAMES_H
#define JITSRC_SYMBOLS_SYMFILE_NAMES_H

#include "symbols/function_history.h"
#include "symbols/jit_interface.h"

/* Makes the history agree with the lists of these descriptors. Functions that are still there stay
 * as they are. False if cancelled or out of memory. */
bool symfile_names_scan(struct function_history *history, const struct arch *arch,
                        const struct memory *memory, const uint64_t *descriptors, size_t count);

/* Applies the one change that a call of __jit_debug_register_code is announcing, or undoes it. */
void symfile_names_notice(struct function_history *history, const struct arch *arch,
                          const struct memory *memory, uint64_t descriptor, bool undo);

#endif
