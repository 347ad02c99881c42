#include "python/patterns.h"

typedef struct {
  PyObject ob_base;
  struct patterns *table;
} PatternsObject;

static struct patterns *table_of(PyObject *self) { return ((PatternsObject *)self)->table; }

static PyObject *patterns_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  if (!PyArg_ParseTuple(args, ":Patterns")) return NULL;
  PyObject *self = PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  ((PatternsObject *)self)->table = patterns_create();
  if (table_of(self)) return self;
  Py_DECREF(self);
  return PyErr_NoMemory();
}

static void patterns_dealloc(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  patterns_destroy(table_of(self));
  PyObject_Free(self);
  Py_DECREF(type);
}

struct patterns *patterns_from_object(PyObject *object) {
  if (PyType_GetSlot(Py_TYPE(object), Py_tp_dealloc) == (void *)patterns_dealloc)
    return table_of(object);
  PyErr_SetString(PyExc_TypeError, "expected a Patterns");
  return NULL;
}

static PyObject *add(PyObject *self, PyObject *args) {
  const char *base, *function;
  struct pattern pattern = {0};
  char error[PATTERN_ERROR_SIZE];
  if (!PyArg_ParseTuple(args, "sIssss", &base, &pattern.hops, &function, &pattern.source,
                        &pattern.dest, &pattern.origin))
    return NULL;
  if (patterns_add(table_of(self), base, function, &pattern, error)) Py_RETURN_NONE;
  PyErr_SetString(PyExc_ValueError, error);
  return NULL;
}

static PyObject *matches(PyObject *self, PyObject *stack) {
  Py_ssize_t count = PyList_Size(stack);
  if (count < 0) return NULL;
  const char **names = calloc(count + 1, sizeof *names);
  if (!names) return PyErr_NoMemory();
  PyObject *origins = PyList_New(0);
  for (Py_ssize_t i = 0; origins && i < count; i++)
    if (!PyArg_Parse(PyList_GetItem(stack, i), "z", &names[i])) Py_CLEAR(origins);
  const struct pattern *pattern = NULL;
  while (origins && (pattern = patterns_match(table_of(self), names, count, pattern)))
    list_append(&origins, text_or_none(pattern->origin));
  free(names);
  return origins;
}

static PyObject *abandoned(PyObject *self, PyObject *Py_UNUSED(nothing)) {
  PyObject *origins = PyList_New(0);
  const struct pattern *pattern = NULL;
  while (origins && (pattern = patterns_abandoned(table_of(self), pattern)))
    list_append(&origins, text_or_none(pattern->origin));
  return origins;
}

static PyMethodDef methods[] = {
    {"add", add, METH_VARARGS, NULL},
    {"matches", matches, METH_O, NULL},
    {"abandoned", abandoned, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, patterns_new}, {Py_tp_dealloc, patterns_dealloc}, {Py_tp_methods, methods}, {0}};

static PyType_Spec spec = {"jitsrc_gdb._native.Patterns", sizeof(PatternsObject), 0,
                           Py_TPFLAGS_DEFAULT, slots};

int bind_patterns(PyObject *module) { return add_type(module, &spec); }
