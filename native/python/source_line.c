/* _native.source_lines and _native.source_line. */
#include "python/binding.h"

#include "symbols/source_line.h"

static void close_lines(PyObject *capsule) {
  source_lines_close(PyCapsule_GetPointer(capsule, NULL));
}

static PyObject *open_lines(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *path;
  if (!PyArg_ParseTuple(arguments, "O&", PyUnicode_FSConverter, &path)) return NULL;
  struct source_lines *lines = source_lines_open(PyBytes_AsString(path));
  Py_DECREF(path);
  return lines ? PyCapsule_New(lines, NULL, close_lines) : Py_NewRef(Py_None);
}

static PyObject *find_line(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  unsigned long long address;
  if (!PyArg_ParseTuple(arguments, "OK", &capsule, &address)) return NULL;
  struct source_lines *lines = PyCapsule_GetPointer(capsule, NULL);
  if (!lines) return NULL;
  const char *file = NULL;
  int line = source_line(lines, address, &file);
  return Py_BuildValue("Ni", text_or_none(line ? file : ""), line);
}

int bind_source_line(PyObject *module) {
  static PyMethodDef functions[] = {
      {"source_lines", open_lines, METH_VARARGS, NULL},
      {"source_line", find_line, METH_VARARGS, NULL},
      {0},
  };
  return PyModule_AddFunctions(module, functions);
}
