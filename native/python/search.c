/* _native.Search: one recording's history, and the questions that are put to it. */
#include "python/search.h"

#include "deep.h"
#include "python/patterns.h"
#include "python/target.h"
#include "python/unwinder.h"

enum { INDEX_WAIT_MILLISECONDS = 20 };

static struct timeline *timeline_of(PyObject *self) {
  return &((struct search *)self)->history.timeline;
}

PyObject *raise_status(PyObject *self, enum status status) {
  if (status == STATUS_NO_MEMORY) return PyErr_NoMemory();
  if (status == STATUS_INTERRUPTED)
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  else
    PyErr_Format(PyExc_OSError, "Cannot move the replay: %s.",
                 status == STATUS_FAILED ? timeline_of(self)->target->failure
                                         : "no debug register is free");
  return NULL;
}

static PyObject *search_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  (void)keywords;
  PyObject *target_object, *unwinder_object, *host, *trace, *path = NULL;
  if (!PyArg_ParseTuple(arguments, "OOOO", &target_object, &unwinder_object, &host, &trace))
    return NULL;
  struct target *target = target_from_object(target_object);
  struct unwinder *unwinder = target ? unwinder_from_object(unwinder_object) : NULL;
  if (!unwinder || (trace != Py_None && !PyUnicode_FSConverter(trace, &path))) return NULL;
  struct search *search = (struct search *)PyType_GenericAlloc(type, 0);
  if (search) {
    search->target = Py_NewRef(target_object);
    search->unwinder = Py_NewRef(unwinder_object);
    search->host = (struct python_host){Py_NewRef(host), .timeline = &search->history.timeline};
    search->index = path ? trace_index_create(PyBytes_AsString(path)) : target->index;
    target->cancelled = python_host_cancelled;
    target->cancel_context = &search->host;
    if (!history_init(&search->history, target, NULL, unwinder, python_host(&search->host))) {
      Py_CLEAR(search);
      PyErr_NoMemory();
    }
  }
  Py_XDECREF(path);
  return (PyObject *)search;
}

static void search_dealloc(PyObject *self) {
  struct search *search = (struct search *)self;
  PyTypeObject *type = Py_TYPE(self);
  search->history.timeline.target->cancelled = NULL;
  history_deinit(&search->history);
  if (search->index != search->history.timeline.target->index) trace_index_destroy(search->index);
  python_host_deinit(&search->host);
  Py_XDECREF(search->patterns);
  Py_DECREF(search->unwinder);
  Py_DECREF(search->target);
  PyObject_Free(self);
  Py_DECREF(type);
}

static PyObject *moment_to_object(const struct moment *moment) {
  return PyBytes_FromStringAndSize((const char *)moment, sizeof *moment);
}

static bool moment_from_object(PyObject *object, struct moment *moment) {
  if (PyBytes_Check(object) && PyBytes_Size(object) == sizeof *moment)
    return memcpy(moment, PyBytes_AsString(object), sizeof *moment);
  PyErr_SetString(PyExc_TypeError, "not a moment");
  return false;
}

static PyObject *search_begin(PyObject *self, PyObject *arguments) {
  int thread;
  if (!PyArg_ParseTuple(arguments, "i", &thread)) return NULL;
  ((struct search *)self)->host.interrupted = ((struct search *)self)->ready = false;
  enum status status = timeline_begin(timeline_of(self), thread);
  if (status != STATUS_OK) return raise_status(self, status);
  struct moment now = timeline_now(timeline_of(self));
  return moment_to_object(&now);
}

static enum status await_index(struct search *search) {
  struct timeline *timeline = &search->history.timeline;
  enum index_state state = INDEX_FAILED;
  while (search->index && (state = trace_index_wait(search->index, search->question.event + 1,
                                                    INDEX_WAIT_MILLISECONDS)) == INDEX_BUSY)
    if (target_cancelled(timeline->target)) return STATUS_INTERRUPTED;
  if (search->index && state == INDEX_FAILED)
    search->history.host.warn(&search->host, trace_index_error(search->index));
  struct trace_index *usable = state == INDEX_READY ? search->index : NULL;
  /* Cells are named differently with an index and without. */
  if (usable != timeline->index) spans_clear(&search->history.spans);
  timeline->index = usable;
  return STATUS_OK;
}

static PyObject *search_prepare(PyObject *self, PyObject *arguments) {
  struct search *search = (struct search *)self;
  struct history *history = &search->history;
  PyObject *patterns, *constants;
  int skip;
  if (!PyArg_ParseTuple(arguments, "OO!p", &patterns, &PyList_Type, &constants, &skip)) return NULL;
  struct patterns *table = patterns_from_object(patterns);
  if (!table) return NULL;
  Py_INCREF(patterns);
  Py_XDECREF(search->patterns);
  search->patterns = patterns;
  history->patterns = table;
  history->skip_protected = skip;
  history->constants.count = history->load_count = 0;
  for (Py_ssize_t i = 0; i < PyList_Size(constants); i++) {
    unsigned long long start, end;
    if (!PyArg_ParseTuple(PyList_GetItem(constants, i), "KK", &start, &end)) return NULL;
    if (!vector_push(&history->constants, (struct bounds){start, end})) return PyErr_NoMemory();
  }
  search->question = timeline_now(&history->timeline);
  enum status status = timeline_anchor(&history->timeline, &search->question);
  timeline_pin(&history->timeline, &search->question);
  if (status == STATUS_OK) status = await_index(search);
  search->ready = status == STATUS_OK;
  return search->ready ? Py_NewRef(Py_None) : raise_status(self, status);
}

static PyObject *search_lend(PyObject *self, PyObject *unused) {
  (void)unused;
  timeline_remove_traps(timeline_of(self));
  enum status status = timeline_lend(timeline_of(self));
  return status == STATUS_OK ? PyLong_FromLong(timeline_of(self)->here.thread)
                             : raise_status(self, status);
}

static PyObject *search_go(PyObject *self, PyObject *object) {
  struct python_host *host = &((struct search *)self)->host;
  struct moment moment;
  if (!moment_from_object(object, &moment)) return NULL;
  host->deaf = true;
  enum status status = timeline_go(timeline_of(self), &moment);
  host->deaf = false;
  return status == STATUS_OK ? Py_NewRef(Py_None) : raise_status(self, status);
}

static PyObject *search_is_at(PyObject *self, PyObject *object) {
  struct moment moment;
  if (!moment_from_object(object, &moment)) return NULL;
  return PyBool_FromLong(!timeline_of(self)->astray &&
                         moment_is(&moment, &timeline_of(self)->here));
}

const char *outcome_name(enum outcome outcome) {
  static const char *const names[] = {"interrupted", "emitted", "kernel",     "file",
                                      "unwritten",   "lost",    "interrupted"};
  return names[outcome];
}

static PyObject *hop_to_object(const struct hop *hop) {
  static const char *const kinds[] = {"copy", "patch", "emit", "syscall", "value"};
  const struct moment *at = &hop->write->at;
  const char *pattern = hop->origin ? hop->origin->pattern : NULL;
  PyObject *by = pattern                 ? PyUnicode_FromFormat("pattern %s", pattern)
                 : hop->kind == HOP_COPY ? text_or_none(hop->source ? "decoder" : NULL)
                                         : text_or_none(NULL);
  return Py_BuildValue("sKKiiiKINNN", kinds[hop->kind], (unsigned long long)hop->address,
                       (unsigned long long)hop->source, hop->first, hop->last, at->thread,
                       (unsigned long long)at->event, hop->write->stack->id,
                       text_or_none(hop->syscall), by, moment_to_object(at));
}

bool at_question(PyObject *self) {
  struct search *search = (struct search *)self;
  if (!search->ready) return PyErr_SetString(PyExc_RuntimeError, "not prepared"), false;
  enum status status = timeline_go(timeline_of(self), &search->question);
  return status == STATUS_OK || raise_status(self, status);
}

static PyObject *search_trace(PyObject *self, PyObject *arguments) {
  struct search *search = (struct search *)self;
  unsigned long long address;
  unsigned size;
  int deep;
  if (!PyArg_ParseTuple(arguments, "KIp", &address, &size, &deep) || !at_question(self))
    return NULL;
  struct trail trail;
  trail_init(&trail, &search->history, address, size > INSN_MAX_SIZE ? INSN_MAX_SIZE : size,
             &search->question);
  if (memtrace(&search->history, &trail) == STATUS_OK && deep)
    deep_follow(&search->history, &trail);
  PyObject *hops = PyList_New((Py_ssize_t)trail.hops.count);
  for (size_t i = 0; hops && i < trail.hops.count; i++) {
    PyObject *hop = hop_to_object(&trail.hops.items[i]);
    if (!hop || PyList_SetItem(hops, (Py_ssize_t)i, hop) < 0) Py_CLEAR(hops);
  }
  PyObject *result =
      hops ? Py_BuildValue("sNN", outcome_name(trail.outcome), text_or_none(trail.reason), hops)
           : NULL;
  trail_deinit(&trail);
  return result;
}

static PyObject *search_drop_checkpoints(PyObject *self, PyObject *keep) {
  struct moment moments[TIMELINE_ANCHORS];
  Py_ssize_t count = keep == Py_None ? 0 : PyList_Size(keep);
  if (count > TIMELINE_ANCHORS) count = TIMELINE_ANCHORS;
  for (Py_ssize_t i = 0; i < count; i++) moment_from_object(PyList_GetItem(keep, i), &moments[i]);
  if (PyErr_Occurred()) return NULL;
  timeline_drop_anchors(timeline_of(self), keep == Py_None, moments, count);
  Py_RETURN_NONE;
}

static PyObject *search_forget(PyObject *self, PyObject *unused) {
  (void)unused;
  history_forget(&((struct search *)self)->history);
  Py_RETURN_NONE;
}

static PyObject *search_echoed(PyObject *self, PyObject *unused) {
  (void)unused;
  return PyBool_FromLong(timeline_of(self)->echoed);
}

static PyObject *search_remembered(PyObject *self, PyObject *unused) {
  (void)unused;
  const struct history *history = &((struct search *)self)->history;
  return PyLong_FromSize_t(history->spans.write_count + history->spans.all.count +
                           history->loose.count + history->stacks.count);
}

int bind_search(PyObject *module) {
  static PyMethodDef methods[] = {
      {"begin", search_begin, METH_VARARGS, NULL},
      {"prepare", search_prepare, METH_VARARGS, NULL},
      {"lend", search_lend, METH_NOARGS, NULL},
      {"go", search_go, METH_O, NULL},
      {"is_at", search_is_at, METH_O, NULL},
      {"trace", search_trace, METH_VARARGS, NULL},
      {"blame", search_blame, METH_VARARGS, NULL},
      {"extent", search_extent, METH_VARARGS, NULL},
      {"drop_checkpoints", search_drop_checkpoints, METH_O, NULL},
      {"echoed", search_echoed, METH_NOARGS, NULL},
      {"forget", search_forget, METH_NOARGS, NULL},
      {"remembered", search_remembered, METH_NOARGS, NULL},
      {0},
  };
  static PyType_Slot slots[] = {
      {Py_tp_new, search_new}, {Py_tp_dealloc, search_dealloc}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {"jitsrc_gdb._native.Search", sizeof(struct search), 0,
                             Py_TPFLAGS_DEFAULT, slots};
  return add_type(module, &spec);
}
