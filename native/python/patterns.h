/* _native.Patterns, for the other files of the binding. */
#ifndef JITSRC_PYTHON_PATTERNS_H
#define JITSRC_PYTHON_PATTERNS_H

#include "python/binding.h"

#include "copy/patterns.h"

/* The table inside a Patterns, which lives as long as `object` does. Any other object gives NULL,
 * with TypeError set. */
struct patterns *patterns_from_object(PyObject *object);

#endif
