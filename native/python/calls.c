/* Joins an Unwinder's walk to a Search's history, for `jitbt -exact`. */
#include "python/search.h"

#include "history/calls.h"
#include "python/unwinder.h"

PyObject *walk_through_history(PyObject *search, struct walk *walk, Py_ssize_t limit) {
  struct calls calls;
  calls_join_walk(&calls, &((struct search *)search)->history, walk);
  PyObject *frames = collect_frames(walk, limit);
  if (!frames || calls.status == STATUS_OK || calls.status == STATUS_INTERRUPTED) return frames;
  Py_DECREF(frames);
  return raise_status(search, calls.status);
}
