/* What the files of _native.Search share. */
#ifndef JITSRC_PYTHON_SEARCH_H
#define JITSRC_PYTHON_SEARCH_H

#include "python/host.h"

#include "memtrace.h"

struct search {
  PyObject base;
  PyObject *target, *unwinder, *patterns;
  struct python_host host;
  struct history history;
  struct trace_index *index;
  struct moment question;
  bool ready;
};

/* Sets the exception for a failure, and gives NULL. */
PyObject *raise_status(PyObject *self, enum status status);
const char *outcome_name(enum outcome outcome);
/* Goes to the moment of the question, from wherever an earlier one left the target. */
bool at_question(PyObject *self);

/* Methods, in blame.c. */
PyObject *search_blame(PyObject *self, PyObject *arguments);
PyObject *search_extent(PyObject *self, PyObject *arguments);

#endif
