/* What the kernel does to an address space, added to the model at its present time. */
#ifndef JITSRC_TRACE_SPACE_H
#define JITSRC_TRACE_SPACE_H

#include "trace/model.h"

/* The flags and the backing at an address now. */
struct journal_entry space_mapping(const struct space *space, uint64_t address);

/* Replaces whatever is mapped in `span`, which may be with UNMAPPED. Contents are the caller's. */
void space_map(struct model *model, struct space *space, struct span span, uint64_t backing,
               uint16_t flags);

/* Clears and then sets flags of whatever is mapped in `span`. */
void space_change_flags(struct model *model, struct space *space, struct span span, uint16_t clear,
                        uint16_t set);

/* Notes new contents in the objects behind `span`. */
void space_write(struct model *model, struct space *space, struct span span, enum content content,
                 uint64_t data);

/* Private pages go back to what they were when mapped: zeros, or the file's bytes. */
void space_discard(struct model *model, struct space *space, struct span span);

/* Maps at `to` what is in `from`, contents and all, and leaves `from` mapped. */
void space_duplicate(struct model *model, struct space *space, struct span from, uint64_t to);

/* Fills the empty `child` as fork does. */
void space_fork(struct model *model, struct space *child, const struct space *parent, int32_t tid);

/* Puts a task in a space, or with NULL ends it. A space that all have left loses its views. */
void space_join(struct model *model, struct task *task, struct space *space);

#endif
