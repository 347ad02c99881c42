/* FunctionTable, the table of JIT functions. */
#include "python/binding.h"

#include "symbols/function_table.h"
#include "symbols/symfile_names.h"

typedef struct {
  PyObject ob_base;
  struct function_table table;
} FunctionTableObject;

static struct function_table *table_of(PyObject *self) {
  return &((FunctionTableObject *)self)->table;
}

static void table_dealloc(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  function_table_deinit(table_of(self));
  PyObject_Free(self);
  Py_DECREF(type);
}

static struct feed *feed_numbered(PyObject *self, unsigned number) {
  if (number < TABLE_MAX_FEEDS) return &table_of(self)->feeds[number];
  PyErr_SetString(PyExc_IndexError, "no such feed");
  return NULL;
}

/* What a method that changed the table returns. */
static PyObject *changed(PyObject *self) {
  if (PyErr_Occurred()) return NULL;
  if (function_table_out_of_memory(table_of(self))) return PyErr_NoMemory();
  Py_RETURN_NONE;
}

static PyObject *function_or_none(const struct jit_function *function) {
  if (!function) Py_RETURN_NONE;
  return Py_BuildValue("NKK", text_or_none(function->name), (unsigned long long)function->start,
                       (unsigned long long)function->end);
}

/* Frees `found`. */
static PyObject *list_of(function_list *found, bool whole) {
  PyObject *list = whole ? PyList_New(0) : PyErr_NoMemory();
  for (size_t i = 0; list && i < found->count; i++)
    list_append(&list, function_or_none(found->items[i]));
  vector_deinit(found);
  return list;
}

static PyObject *write_feed(PyObject *self, PyObject *args) {
  unsigned number;
  unsigned long long offset;
  const char *bytes;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(args, "IKy#", &number, &offset, &bytes, &size)) return NULL;
  struct feed *feed = feed_numbered(self, number);
  if (feed) feed_write(feed, offset, bytes, (size_t)size);
  return changed(self);
}

static PyObject *preview(PyObject *self, PyObject *args) {
  unsigned number;
  unsigned long long offset;
  const char *bytes;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(args, "IKy#", &number, &offset, &bytes, &size)) return NULL;
  const struct feed *feed = feed_numbered(self, number);
  if (!feed) return NULL;
  struct feed scratch = {0};
  function_list found = {0};
  bool known = feed_preview(feed, offset, bytes, (size_t)size, &scratch, &found);
  PyObject *result = Py_BuildValue("NK", known ? list_of(&found, true) : function_or_none(NULL),
                                   (unsigned long long)feed_idle_bytes(&scratch));
  vector_deinit(&found);
  feed_deinit(&scratch);
  return result;
}

static PyObject *turn(PyObject *self, PyObject *args) {
  unsigned number;
  unsigned long long time;
  if (!PyArg_ParseTuple(args, "IK", &number, &time)) return NULL;
  struct feed *feed = feed_numbered(self, number);
  if (feed) function_history_turn(&feed->history, time);
  return changed(self);
}

/* The history of feed `number`, and the architecture called `name`. NULL with an exception set. */
static struct function_history *symfile_history(PyObject *self, unsigned number, const char *name,
                                                const struct arch **arch) {
  struct feed *feed = feed_numbered(self, number);
  if (feed && !(*arch = arch_named(name)))
    PyErr_SetString(PyExc_ValueError, "no such architecture");
  return feed && *arch ? &feed->history : NULL;
}

static PyObject *scan_symfiles(PyObject *self, PyObject *args) {
  unsigned number;
  const char *name;
  PyObject *read, *list;
  if (!PyArg_ParseTuple(args, "IsOO!", &number, &name, &read, &PyList_Type, &list)) return NULL;
  uint64_t descriptors[64];
  size_t count = 0;
  for (; count < (size_t)PyList_Size(list) && count < COUNT_OF(descriptors); count++)
    descriptors[count] = PyLong_AsUnsignedLongLong(PyList_GetItem(list, (Py_ssize_t)count));
  const struct arch *arch;
  struct function_history *history = symfile_history(self, number, name, &arch);
  struct memory memory = memory_from_callable(read);
  if (history && !symfile_names_scan(history, arch, &memory, descriptors, count) &&
      !PyErr_Occurred())
    PyErr_NoMemory();
  return changed(self);
}

static PyObject *notice_symfile(PyObject *self, PyObject *args) {
  unsigned number;
  const char *name;
  PyObject *read;
  unsigned long long descriptor;
  int undo;
  if (!PyArg_ParseTuple(args, "IsOKp", &number, &name, &read, &descriptor, &undo)) return NULL;
  const struct arch *arch;
  struct function_history *history = symfile_history(self, number, name, &arch);
  struct memory memory = memory_from_callable(read);
  if (history) symfile_names_notice(history, arch, &memory, descriptor, undo);
  return changed(self);
}

static PyObject *any_announced(PyObject *self, PyObject *Py_UNUSED(nothing)) {
  for (size_t i = 0; i < TABLE_MAX_FEEDS; i++)
    if (table_of(self)->feeds[i].history.applied) Py_RETURN_TRUE;
  Py_RETURN_FALSE;
}

static PyObject *forget(PyObject *self, PyObject *args) {
  unsigned long long start, end;
  if (!PyArg_ParseTuple(args, "KK", &start, &end)) return NULL;
  for (size_t i = 0; i < TABLE_MAX_FEEDS; i++) {
    struct feed *feed = &table_of(self)->feeds[i];
    function_history_end(&feed->history, feed->size, start, end);
  }
  return changed(self);
}

static PyObject *status(PyObject *self, PyObject *args) {
  unsigned number;
  if (!PyArg_ParseTuple(args, "I", &number)) return NULL;
  const struct feed *feed = feed_numbered(self, number);
  if (!feed) return NULL;
  return Py_BuildValue("KnK", (unsigned long long)feed->size, (Py_ssize_t)feed->rejected,
                       (unsigned long long)feed->first_rejected);
}

static PyObject *at(PyObject *self, PyObject *args) {
  unsigned long long address;
  if (!PyArg_ParseTuple(args, "K", &address)) return NULL;
  return function_or_none(function_table_at(table_of(self), address));
}

static PyObject *search(PyObject *self, PyObject *args) {
  const char *text;
  int past = 0;
  if (!PyArg_ParseTuple(args, "s|p", &text, &past)) return NULL;
  function_list found = {0};
  return list_of(&found, function_table_search(table_of(self), text, past, &found));
}

static PyObject *starting(PyObject *self, PyObject *args) {
  unsigned long long address;
  if (!PyArg_ParseTuple(args, "K", &address)) return NULL;
  function_list found = {0};
  return list_of(&found, function_table_starting(table_of(self), address, &found));
}

static PyObject *news(PyObject *self, PyObject *Py_UNUSED(nothing)) {
  function_list found = {0};
  return list_of(&found, function_table_news(table_of(self), &found));
}

static PyObject *skip_news(PyObject *self, PyObject *Py_UNUSED(nothing)) {
  function_table_news(table_of(self), NULL);
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"write", write_feed, METH_VARARGS, NULL},
    {"preview", preview, METH_VARARGS, NULL},
    {"turn", turn, METH_VARARGS, NULL},
    {"scan_symfiles", scan_symfiles, METH_VARARGS, NULL},
    {"notice_symfile", notice_symfile, METH_VARARGS, NULL},
    {"any_announced", any_announced, METH_NOARGS, NULL},
    {"forget", forget, METH_VARARGS, NULL},
    {"status", status, METH_VARARGS, NULL},
    {"at", at, METH_VARARGS, NULL},
    {"search", search, METH_VARARGS, NULL},
    {"starting", starting, METH_VARARGS, NULL},
    {"news", news, METH_NOARGS, NULL},
    {"skip_news", skip_news, METH_NOARGS, NULL},
    {0},
};

int bind_functions(PyObject *module) {
  static PyType_Slot slots[] = {{Py_tp_dealloc, table_dealloc}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {"jitsrc_gdb._native.FunctionTable", sizeof(FunctionTableObject),
                             .flags = Py_TPFLAGS_DEFAULT, .slots = slots};
  if (PyModule_AddIntConstant(module, "MAX_FEEDS", TABLE_MAX_FEEDS) < 0) return -1;
  return add_type(module, &spec);
}
