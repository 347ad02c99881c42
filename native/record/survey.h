/* Reads every instruction of a log, to learn what gdb does not note or notes wrongly.
 *
 * gdb keeps only the values that a store overwrote, so those last stored to memory that was then
 * unmapped are gone. It also misses stores, such as AArch64's `stur q0` and `dc zva` and x86's
 * through a segment. The registers that were stored, or later loaded, make up for both. */
#ifndef JITSRC_RECORD_SURVEY_H
#define JITSRC_RECORD_SURVEY_H

#include "record/steps.h"

enum { KEYFRAME_STEPS = 32 };

/* Gives each step its `store` and `known`, and `past` its evidence. `keyframes` gets the registers
 * at each multiple of KEYFRAME_STEPS, and at the end for the next multiple. */
void survey_log(struct log *log, struct step_decoder *decoder, struct past *past,
                struct registers *keyframes);

#endif
