/* The jitsrc_gdb._native module, and the conversions that its files share. */
#include "python/binding.h"

#include <string.h>

int add_type(PyObject *module, PyType_Spec *spec) {
  PyObject *type = PyType_FromModuleAndSpec(module, spec, NULL);
  int result = type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;
  Py_XDECREF(type);
  return result;
}

void list_append(PyObject **list, PyObject *item) {
  if (!item || (*list && PyList_Append(*list, item) < 0)) Py_CLEAR(*list);
  Py_XDECREF(item);
}

static enum read_status read_by_callable(void *read, uint64_t address, void *buffer, size_t size) {
  if (PyErr_Occurred()) return READ_CANCELLED;
  PyObject *bytes =
      PyObject_CallFunction(read, "Kn", (unsigned long long)address, (Py_ssize_t)size);
  if (!bytes) return READ_CANCELLED;
  int whole = PyBytes_Check(bytes) && (size_t)PyBytes_Size(bytes) == size;
  if (whole) memcpy(buffer, PyBytes_AsString(bytes), size);
  Py_DECREF(bytes);
  return whole ? READ_OK : READ_UNREADABLE;
}

struct memory memory_from_callable(PyObject *read) {
  return (struct memory){read_by_callable, read};
}

PyObject *text_or_none(const char *text) {
  if (!text) Py_RETURN_NONE;
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "jitsrc_gdb._native"};

PyMODINIT_FUNC PyInit__native(void) {
  PyObject *module = PyModule_Create(&definition);
#define BIND(name)                                                                                 \
  if (module && bind_##name(module) < 0) Py_CLEAR(module);
  BINDINGS(BIND)
  return module;
}
