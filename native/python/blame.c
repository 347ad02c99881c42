/* The methods of _native.Search that jitblame uses. */
#include "python/search.h"

#include <malloc.h>

#include "blame.h"

/* An audit takes a run for every few words. */
enum { MAX_AUDITED_BYTES = 512 };

static PyObject *blame_to_object(const struct trail *trail) {
  PyObject *patches = PyList_New(0);
  const struct stack *emitter = NULL;
  for (size_t i = 0; i < trail->hops.count; i++) {
    const struct hop *hop = &trail->hops.items[i];
    if (hop->kind == HOP_PATCH)
      list_append(&patches, PyLong_FromUnsignedLong(hop->write->stack->id));
    if (hop->kind == HOP_EMIT) emitter = hop->write->stack;
  }
  if (!patches) return NULL;
  PyObject *result = Py_BuildValue(
      "NNNN", PyUnicode_InternFromString(outcome_name(trail->outcome)), text_or_none(trail->reason),
      emitter ? PyLong_FromUnsignedLong(emitter->id) : Py_NewRef(Py_None), PyList_AsTuple(patches));
  Py_DECREF(patches);
  return result;
}

PyObject *search_blame(PyObject *self, PyObject *arguments) {
  struct search *search = (struct search *)self;
  unsigned long long start;
  const uint8_t *sizes;
  Py_ssize_t count;
  int exact;
  if (!PyArg_ParseTuple(arguments, "Ky#p", &start, &sizes, &count, &exact) || !at_question(self))
    return NULL;
  struct trail *trails = calloc(count + 1, sizeof *trails);
  if (!trails) return PyErr_NoMemory();
  const uint64_t first = start;
  for (Py_ssize_t i = 0; i < count; start += sizes[i++])
    trail_init(&trails[i], &search->history, start,
               sizes[i] > INSN_MAX_SIZE ? INSN_MAX_SIZE : sizes[i], &search->question);
  enum audit audit = start - first <= MAX_AUDITED_BYTES ? AUDIT_IF_QUICK : AUDIT_NONE;
  struct survey survey = {&search->history, .audit = exact ? AUDIT_ALL : audit};
  blame(&survey, trails, count);
  PyObject *list = PyList_New(count);
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *item = list ? blame_to_object(&trails[i]) : NULL;
    if (!item || PyList_SetItem(list, i, item) < 0) Py_CLEAR(list);
    trail_deinit(&trails[i]);
  }
  free(trails);
  survey_deinit(&survey);
  malloc_trim(0); /* Python, which is about to build the result, cannot reuse what was freed. */
  return list ? Py_BuildValue("NN", list, PyBool_FromLong(!survey.unaudited)) : NULL;
}

PyObject *search_extent(PyObject *self, PyObject *arguments) {
  struct search *search = (struct search *)self;
  unsigned long long address;
  if (!PyArg_ParseTuple(arguments, "K", &address) || !at_question(self)) return NULL;
  struct bounds bounds;
  struct survey survey = {&search->history, .audit = AUDIT_NONE};
  enum status status = blame_extent(&survey, address, &search->question, &bounds);
  survey_deinit(&survey);
  if (status != STATUS_OK) return raise_status(self, status);
  if (bounds.start == bounds.end) Py_RETURN_NONE;
  return Py_BuildValue("KK", (unsigned long long)bounds.start, (unsigned long long)bounds.end);
}
