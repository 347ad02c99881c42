/* What the files of the binding share. Include it first, in place of Python.h. */
#ifndef JITSRC_PYTHON_BINDING_H
#define JITSRC_PYTHON_BINDING_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "memory.h"

/* gdb's Python may be older than the one whose headers these are. From 3.12 these macros omit a
 * reference that 3.11 needs, even under Py_LIMITED_API. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_TRUE return Py_NewRef(Py_True)
#define Py_RETURN_FALSE return Py_NewRef(Py_False)

/* From 3.13 the headers ignore PY_SSIZE_T_CLEAN, and 3.12 then refuses every `#` format. */
#if PY_VERSION_HEX >= 0x030D0000
#define SIZE_T_VARIANT(name, symbol) extern __typeof__(name) name __asm__(#symbol)
SIZE_T_VARIANT(PyArg_Parse, _PyArg_Parse_SizeT);
SIZE_T_VARIANT(PyArg_ParseTuple, _PyArg_ParseTuple_SizeT);
SIZE_T_VARIANT(PyArg_ParseTupleAndKeywords, _PyArg_ParseTupleAndKeywords_SizeT);
SIZE_T_VARIANT(Py_BuildValue, _Py_BuildValue_SizeT);
SIZE_T_VARIANT(Py_VaBuildValue, _Py_VaBuildValue_SizeT);
SIZE_T_VARIANT(PyObject_CallFunction, _PyObject_CallFunction_SizeT);
SIZE_T_VARIANT(PyObject_CallMethod, _PyObject_CallMethod_SizeT);
#endif

/* Each file's types and functions, added by `int bind_NAME(PyObject *module)`: 0, or -1 with an
 * exception set. */
#define BINDINGS(X)                                                                                \
  X(patterns)                                                                                      \
  X(functions)                                                                                     \
  X(opens)                                                                                         \
  X(unwinder)                                                                                      \
  X(target)                                                                                        \
  X(source_line)                                                                                   \
  X(record)                                                                                        \
  X(search)                                                                                        \
  /* one to a line */

#define DECLARE_BINDING(name) int bind_##name(PyObject *module);
BINDINGS(DECLARE_BINDING)

/* Makes a type and adds it to the module: 0, or -1 with an exception set. */
int add_type(PyObject *module, PyType_Spec *spec);

/* Takes `item`, which may be NULL. Clears `*list` on failure. */
void list_append(PyObject **list, PyObject *item);

/* Reads through `read(address, size) -> bytes | None`, which is borrowed. If it raises, the read
 * is cancelled and the exception stays set. */
struct memory memory_from_callable(PyObject *read);

/* Text from the target, whatever its bytes, as a new str. NULL gives None. */
PyObject *text_or_none(const char *text);

#endif
