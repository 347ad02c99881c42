/* rr's checkpoints are forks of the replayed process, and share with it each page that neither has
 * written since. So the kernel can prove that nothing at all was stored to a page, not even the
 * same bytes again, for more pages than any watchpoint covers.
 *
 * `process` is any thread of the replay, on this machine. rr must be idle. */
#ifndef JITSRC_RR_FORKS_H
#define JITSRC_RR_FORKS_H

#include <stdint.h>
#include <sys/types.h>

#include "memory.h"
#include "vector.h"

enum { FORK_MAX_PAGES = 256 };

struct fork {
  pid_t pid;
  uint64_t event; /* It was made during this one or before; 0 if that is not known. */
};

/* In the order in which they were first seen. */
typedef VECTOR(struct fork) fork_list;

/* Brings the list up to date, and gives the new ones `event`. False if they cannot be listed. */
bool forks_update(fork_list *forks, pid_t process, uint64_t event);

/* Whether all that have memory at `address` hold the same bytes there. */
bool forks_agree(pid_t process, uint64_t address, size_t size);

/* For each of some pages, the earliest event since which the process has not written it, or 0. This
 * ends the sharing of those pages, so it can be asked only once. */
void forks_untouched_since(const fork_list *forks, pid_t process, uint64_t address, size_t pages,
                           uint64_t *events);

#endif
