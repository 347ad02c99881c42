/* Tells a copy routine from an emitter that fetches a lone value, by the shape of its code. */
#ifndef JITSRC_COPY_SHAPE_H
#define JITSRC_COPY_SHAPE_H

#include "copy/code.h"

/* Whether the code that moves `size` bytes from `load` to `store` is built to move runs. If not,
 * it may still do so. */
bool shape_moves_runs(struct code *code, const struct insn *load, const struct insn *store,
                      unsigned size);

#endif
