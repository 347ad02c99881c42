/* The engine's own machine code, decoded a function at a time, with each instruction's
 * predecessors. */
#ifndef JITSRC_COPY_CODE_H
#define JITSRC_COPY_CODE_H

#include "arch/insn.h"
#include "vector.h"

struct edge {
  uint32_t to, from; /* Indices of instructions. */
};

/* A way into the middle of a function. */
struct entrance {
  uint32_t to;   /* The index of an instruction. */
  uint64_t from; /* The address of another function's jump, or 0 if none is known. */
};

struct function {
  uint64_t start, end;
  VECTOR(struct insn) insns;
  VECTOR(struct edge) edges;    /* Jumps, sorted by `to`. */
  VECTOR(struct operand) taken; /* The addresses in its frame that it puts in registers. */
  VECTOR(struct entrance) entrances;
  bool entrances_sought;
};

/* What the analysis needs to know of the target's modules. */
struct modules {
  /* The bounds of the function around an address. */
  bool (*function)(void *context, uint64_t address, uint64_t *start, uint64_t *end);
  void *context;
  struct memory files; /* Their code as it is on disk. `read` may be NULL. */
};

struct code {
  const struct arch *arch;
  struct decoder *decoder;
  const struct memory *memory;
  struct modules modules;
  VECTOR(struct function *) functions;
};

/* Frees every function. The rest is borrowed, and `code` can be used again. */
void code_forget(struct code *code);

/* NULL where no module describes one, as in generated code. It lasts until code_forget. */
const struct function *code_function(struct code *code, uint64_t address);

/* The same, once the functions around it have been searched for its entrances. */
const struct function *code_function_entered(struct code *code, uint64_t address);

/* The instruction that holds `address`, or NULL. */
const struct insn *function_insn(const struct function *function, uint64_t address);

/* The same in whichever module's function that is. NULL in generated code. */
const struct insn *code_module_insn(struct code *code, uint64_t address);
/* The call, in a module, that returns to `address`, or NULL. */
const struct insn *code_module_call(struct code *code, uint64_t address);

/* The jumps to an instruction. */
const struct edge *function_edges(const struct function *function, const struct insn *insn,
                                  size_t *count);

static inline bool operand_in_frame(const struct arch *arch, const struct operand *operand) {
  return operand->size && (operand->base == arch->sp || operand->base == arch->fp);
}

static inline bool insn_falls_through(const struct insn *insn) {
  return insn->flow != FLOW_JUMP && insn->flow != FLOW_RETURN && insn->flow != FLOW_TRAP;
}

/* The jump that closes the innermost short loop round an instruction, or NULL; and its target. */
const struct insn *function_loop(const struct function *function, const struct insn *insn,
                                 const struct insn **head);

/* Decodes one instruction anywhere, as the memory is now. */
bool code_insn_at(struct code *code, uint64_t address, struct insn *insn);

#endif
