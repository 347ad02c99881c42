/* _native.Target, for the other files of the binding. */
#ifndef JITSRC_PYTHON_TARGET_H
#define JITSRC_PYTHON_TARGET_H

#include "python/binding.h"

#include "../target.h"
#include "arch/insn.h"

/* Takes the target over, and keeps `owner`, which may be NULL, alive as long. A NULL target gives
 * MemoryError. */
PyObject *target_to_object(struct target *target, PyObject *owner);

/* Borrowed from `object`. NULL, with an exception set, if that is not a Target. */
struct target *target_from_object(PyObject *object);

/* NULL, with ValueError set, unless bytes can be followed on that architecture. */
const struct arch *searchable_arch(const char *name, struct convention *convention);

#endif
