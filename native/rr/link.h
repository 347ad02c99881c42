/* gdb's remote protocol, spoken on the socket that gdb already has to rr, while gdb is idle.
 *
 * gdb spends far longer on a stop than rr does, and runs the user's breakpoints, hooks and displays
 * at each. Going round it avoids both. Packets are not acknowledged: gdb and rr turn that off. */
#ifndef JITSRC_RR_LINK_H
#define JITSRC_RR_LINK_H

#include "target.h"
#include "vector.h"

struct link {
  int socket; /* Borrowed. */
  VECTOR(char) outgoing, incoming;
  size_t consumed; /* Of `incoming`. */
  size_t packet_start;
  unsigned unread; /* Replies to queued packets that no one wants. */
  bool broken;     /* Out of memory, or out of step with rr. */
};

void link_deinit(struct link *link);

/* Builds a packet from pieces, and queues it. rr answers in order, so several can go at once, as
 * long as none follows one that resumes the target. */
void link_begin(struct link *link);
__attribute__((format(printf, 2, 3))) void link_print(struct link *link, const char *format, ...);
void link_hex(struct link *link, const void *bytes, size_t size);
void link_end(struct link *link);
#define link_queue(link, ...) (link_begin(link), link_print(link, __VA_ARGS__), link_end(link))

/* Marks the reply to the packet just queued as not wanted. No wanted reply may be outstanding. */
static inline void link_ignore_reply(struct link *link) { link->unread++; }

/* When to interrupt a running target, and whether that was done. */
struct interruption {
  struct target *target; /* As soon as it is cancelled, */
  unsigned milliseconds; /* or after this long, if not 0. */
  bool forbidden;        /* Never. The target is still asked, and so can show progress. */
  bool sent, cancelled;
};

/* Sends what is queued, and gives the next wanted reply, which lasts until the next call. NULL if
 * the link is broken. `interruption` may be NULL. */
const char *link_reply(struct link *link, struct interruption *interruption);

/* Sends what is queued, and reads the replies that no one wants. */
bool link_drain(struct link *link);

/* Decodes up to `size` bytes, and gives how many there were. */
size_t link_unhex(const char *text, void *bytes, size_t size);

#endif
