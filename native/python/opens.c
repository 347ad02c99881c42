/* _native.trace_opens. */
#include "python/binding.h"

#include "trace/opens.h"

static PyObject *trace_opens(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *directory;
  int pid;
  if (!PyArg_ParseTuple(args, "yi", &directory, &pid)) return NULL;
  trace_open_list opens = {0};
  char error[TRACE_ERROR_SIZE];
  PyObject *list = trace_opens_read(directory, pid, &opens, error)
                       ? PyList_New(0)
                       : PyErr_Format(PyExc_OSError, "%s", error);
  for (size_t i = 0; list && i < opens.count; i++) {
    const struct trace_open *open = &opens.items[i];
    list_append(&list, Py_BuildValue("KiiKK", (unsigned long long)open->event, open->tid, open->fd,
                                     (unsigned long long)open->pc, (unsigned long long)open->path));
  }
  vector_deinit(&opens);
  return list;
}

int bind_opens(PyObject *module) {
  static PyMethodDef functions[] = {{"trace_opens", trace_opens, METH_VARARGS, NULL}, {0}};
  return PyModule_AddFunctions(module, functions);
}
