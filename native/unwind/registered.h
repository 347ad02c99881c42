/* Finds the tables that were given to libgcc's __register_frame, with no breakpoint on it. */
#ifndef JITSRC_UNWIND_REGISTERED_H
#define JITSRC_UNWIND_REGISTERED_H

#include "unwind/address_space.h"

/* Tells `visit` the address of each .eh_frame that the region's module keeps, if it is a libgcc or
 * has one linked in. An address may be junk, and may come twice. */
void registered_frames_visit(const struct arch *arch, const struct memory *memory,
                             const struct region *region, void (*visit)(void *, uint64_t),
                             void *context);

/* The same, from the head of one of libgcc's lists or the root of its tree. */
void registered_frames_follow(const struct arch *arch, const struct memory *memory, uint64_t root,
                              void (*visit)(void *, uint64_t), void *context);

#endif
