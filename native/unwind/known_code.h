/* Rules for code that the kernel's ABI fixes and that often comes with no CFI: the trampolines that
 * return from signals, and x86's __kernel_vsyscall. */
#ifndef JITSRC_UNWIND_KNOWN_CODE_H
#define JITSRC_UNWIND_KNOWN_CODE_H

#include "unwind/rules.h"

/* RULE_ID_NONE if the code at `pc` is none of them. */
rule_id known_code_rules(struct rule_pool *pool, const struct arch *arch, const struct memory *code,
                         uint64_t pc, bool interrupted);

#endif
