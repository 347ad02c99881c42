/* Says which instruction each step of a log ran. */
#ifndef JITSRC_RECORD_STEPS_H
#define JITSRC_RECORD_STEPS_H

#include "record/past.h"

struct decoded {
  struct insn insn;
  uint8_t bytes[INSN_MAX_SIZE];
};

struct step_decoder;

/* NULL if out of memory. */
struct step_decoder *step_decoder_create(const struct log *log);
void step_decoder_destroy(struct step_decoder *decoder);

/* The instruction that a step ran to its end, which lasts until the next call; or NULL. `written`
 * gets the places that the step is known to have written. */
const struct decoded *step_decode(struct step_decoder *decoder, struct past *past, size_t position,
                                  uint64_t *written);

#endif
