/* The DWARF expressions that unwind data uses. */
#ifndef JITSRC_UNWIND_EXPRESSION_H
#define JITSRC_UNWIND_EXPRESSION_H

#include "unwind/rules.h"
#include "unwind/walk.h"

/* Checks an expression and makes it a rule: a plain one, if it only adds to a register and loads.
 * `kind` is RULE_VALUE_EXPRESSION or RULE_LOAD_EXPRESSION. */
struct rule expression_summarise(struct rule_pool *pool, const struct arch *arch,
                                 enum rule_kind kind, const uint8_t *code, size_t size);

/* Runs a pool's expression on the walk's frame, with `*cfa`, if given, on the stack. WALK_GOING
 * means success. */
enum walk_stop expression_evaluate(struct walk *walk, const uint8_t *stored, const uint64_t *cfa,
                                   uint64_t *result);

#endif
