/* _native.Unwinder, for the other files of the binding. */
#ifndef JITSRC_PYTHON_UNWINDER_H
#define JITSRC_PYTHON_UNWINDER_H

#include "python/binding.h"
#include "unwind/walk.h"

/* Borrowed from `object`. NULL, with TypeError set, if that is not an Unwinder. */
struct unwinder *unwinder_from_object(PyObject *object);

/* Runs a walk to its end, and lists its frames as Unwinder.walk does. */
PyObject *collect_frames(struct walk *walk, Py_ssize_t limit);
/* The same with the help of a _native.Search, whose target is left in the past. In calls.c. */
PyObject *walk_through_history(PyObject *search, struct walk *walk, Py_ssize_t limit);

#endif
