/* A Python object as a search's host. */
#ifndef JITSRC_PYTHON_HOST_H
#define JITSRC_PYTHON_HOST_H

#include "python/binding.h"

#include "../host.h"
#include "history/timeline.h"

/* No exception outlives a call: Ctrl-C becomes STATUS_INTERRUPTED, and any other a failure. */
struct python_host {
  PyObject *object;
  struct timeline *timeline;
  bool deaf;        /* Ctrl-C is ignored, as it must be while returning to a known place. */
  bool interrupted; /* It stays set until cleared. */
  double polled;
  PyObject *name_list; /* Keeps `names` alive. */
  const char **names;
};

struct host python_host(struct python_host *host);
void python_host_deinit(struct python_host *host);

/* For target.cancelled. */
bool python_host_cancelled(void *host);

#endif
