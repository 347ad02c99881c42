/* Works out what an instruction leaves in the general registers, with the unwinder's machine. */
#ifndef JITSRC_RECORD_EVALUATE_H
#define JITSRC_RECORD_EVALUATE_H

#include "arch/arch.h"

struct evaluator;

/* NULL if out of memory. */
struct evaluator *evaluator_create(const struct arch *arch, struct memory memory);
void evaluator_destroy(struct evaluator *evaluator);

/* From the registers before the instruction in `bytes` to those after it. Any in `written` that
 * cannot be worked out is no longer known. */
void evaluate(struct evaluator *evaluator, const uint8_t *bytes, size_t size, uint32_t written,
              struct registers *registers);

#endif
