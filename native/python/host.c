#include "python/host.h"

#include "clock.h"

#define POLL_SECONDS 0.1

void python_host_deinit(struct python_host *host) {
  Py_CLEAR(host->object);
  Py_CLEAR(host->name_list);
  free(host->names);
}

/* The status for a call's result, which is released. */
static enum status settle(struct python_host *host, PyObject *result) {
  Py_XDECREF(result);
  if (!PyErr_Occurred()) return STATUS_OK;
  if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
    PyErr_Clear();
    host->interrupted = true;
    return STATUS_INTERRUPTED;
  }
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  PyObject *text = PyObject_Str(value);
  const char *why = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
  timeline_fail(host->timeline, why ? why : "gdb failed");
  Py_XDECREF(text);
  Py_XDECREF(type);
  Py_XDECREF(value);
  Py_XDECREF(traceback);
  PyErr_Clear();
  return STATUS_FAILED;
}

bool python_host_cancelled(void *context) {
  struct python_host *host = context;
  double now = wall_seconds();
  if (PyErr_CheckSignals() < 0) settle(host, NULL);
  if (now - host->polled > POLL_SECONDS) {
    host->polled = now;
    settle(host, PyObject_CallMethod(host->object, "poll", "K",
                                     (unsigned long long)host->timeline->here.event));
  }
  return host->interrupted && !host->deaf;
}

static enum status note_stack(void *context, uint32_t id, int32_t thread, const uint64_t *pcs,
                              size_t count, bool complete) {
  struct python_host *host = context;
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; list && i < count; i++)
    if (PyList_SetItem(list, (Py_ssize_t)i, PyLong_FromUnsignedLongLong(pcs[i])) < 0)
      Py_CLEAR(list);
  return settle(host, list ? PyObject_CallMethod(host->object, "note_stack", "IiNO", id, thread,
                                                 list, complete ? Py_True : Py_False)
                           : NULL);
}

static enum status stack_names(void *context, uint32_t id, const char *const **names,
                               size_t *count) {
  struct python_host *host = context;
  Py_XDECREF(host->name_list);
  host->name_list = PyObject_CallMethod(host->object, "stack_names", "I", id);
  Py_ssize_t size = host->name_list ? PyList_Size(host->name_list) : 0;
  TRY(settle(host, NULL));
  free(host->names);
  *names = host->names = calloc(size + 1, sizeof(char *));
  if (!host->names) return STATUS_NO_MEMORY;
  for (Py_ssize_t i = 0; i < size; i++) {
    PyObject *name = PyList_GetItem(host->name_list, i);
    if (name != Py_None && !(host->names[i] = PyUnicode_AsUTF8AndSize(name, NULL))) PyErr_Clear();
  }
  *count = size;
  return STATUS_OK;
}

static enum status evaluate(void *context, int32_t thread, unsigned frame, const char *origin,
                            const char *const expressions[2], uint64_t values[2], bool *evaluated) {
  struct python_host *host = context;
  PyObject *result = PyObject_CallMethod(host->object, "evaluate", "iIsss", thread, frame, origin,
                                         expressions[0], expressions[1]);
  unsigned long long source = 0, dest = 0;
  *evaluated = result && result != Py_None && PyArg_ParseTuple(result, "KK", &source, &dest);
  values[0] = source;
  values[1] = dest;
  return settle(host, result);
}

static void warn(void *context, const char *text) {
  struct python_host *host = context;
  settle(host, PyObject_CallMethod(host->object, "warn", "N", text_or_none(text)));
}

struct host python_host(struct python_host *host) {
  return (struct host){note_stack, stack_names, evaluate, warn, host};
}
