/* Looking back by really running the recording backwards. */
#ifndef JITSRC_COPY_REWIND_H
#define JITSRC_COPY_REWIND_H

#include "copy/slice.h"
#include "history/timeline.h"

struct rewinder rewinder_on(struct timeline *timeline);

#endif
