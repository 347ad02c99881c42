/* Steps frames that have no unwind data, from their code: x86-64, x86 and AArch64. */
#ifndef JITSRC_UNWIND_ANALYSIS_FALLBACKS_H
#define JITSRC_UNWIND_ANALYSIS_FALLBACKS_H

#include "unwind/walk.h"

/* It serves one address space, and takes next to no memory until a walk needs it. */
struct analyser;

/* NULL if out of memory. */
struct analyser *analyser_create(void);
void analyser_destroy(struct analyser *analyser);

/* For walk.fallbacks. */
struct unwind_fallbacks analyser_fallbacks(struct analyser *analyser);

/* The target has run, or been changed. Costs nothing. */
void analyser_target_moved(struct analyser *analyser);

#endif
