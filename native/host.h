/* What a search asks of the debugger around it: all that needs debug information. */
#ifndef JITSRC_HOST_H
#define JITSRC_HOST_H

#include "target.h"

struct host {
  /* The target has stopped in `thread` with a stack not seen before, which is now called `id`. The
   * pcs after the first are return addresses; if not `complete`, there are more frames. With
   * thread 0 the target is elsewhere, and the pcs are all there is to go by. */
  enum status (*note_stack)(void *context, uint32_t id, int32_t thread, const uint64_t *pcs,
                            size_t count, bool complete);
  /* Its functions' names, inlined ones included. They last until the next call of any of these. */
  enum status (*stack_names)(void *context, uint32_t id, const char *const **names, size_t *count);
  /* Evaluates a pattern's two expressions in a frame of `thread`, where the target is stopped. If
   * that cannot be done, it tells the user why and clears `evaluated`. */
  enum status (*evaluate)(void *context, int32_t thread, unsigned frame, const char *origin,
                          const char *const expressions[2], uint64_t values[2], bool *evaluated);
  void (*warn)(void *context, const char *text);
  void *context;
};

#endif
