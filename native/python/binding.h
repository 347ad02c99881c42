/* What the files of the binding share. Include it first, in place of Python.h. */
#ifndef JITSRC_PYTHON_BINDING_H
#define JITSRC_PYTHON_BINDING_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "memory.h"

/* Each file's types and functions, added by `int bind_NAME(PyObject *module)`: 0, or -1 with an
 * exception set. */
#define BINDINGS(X)                                                                                \
  X(patterns)                                                                                      \
  X(functions)                                                                                     \
  X(unwinder)                                                                                      \
  X(target)                                                                                        \
  X(search)                                                                                        \
  /* one to a line */

#define DECLARE_BINDING(name) int bind_##name(PyObject *module);
BINDINGS(DECLARE_BINDING)

/* Makes a type and adds it to the module: 0, or -1 with an exception set. */
int add_type(PyObject *module, PyType_Spec *spec);

/* Reads through `read(address, size) -> bytes | None`, which is borrowed. If it raises, the read
 * is cancelled and the exception stays set. */
struct memory memory_from_callable(PyObject *read);

/* Text from the target, whatever its bytes, as a new str. NULL gives None. */
PyObject *text_or_none(const char *text);

#endif
