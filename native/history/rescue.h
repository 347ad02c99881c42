/* A second try at a stack whose innermost frame has wrong unwind data. That of glibc's copy
 * routines for 32-bit x86 miscounts their pushes, and gives a saved register for the return
 * address. */
#ifndef JITSRC_HISTORY_RESCUE_H
#define JITSRC_HISTORY_RESCUE_H

#include "unwind/walk.h"

/* As walk_pcs, for a new walk. */
size_t walk_pcs_rescued(struct walk *walk, uint64_t *pcs, uint64_t *sps, size_t limit);

#endif
