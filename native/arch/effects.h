/* What one instruction does to the general registers, memory and control, in terms that are the
 * same for every architecture. Whatever is not modelled is reported as forgotten, never left out.
 */
#ifndef JITSRC_ARCH_EFFECTS_H
#define JITSRC_ARCH_EFFECTS_H

#include "arch/arch.h"

/* General registers have their DWARF numbers, all below SLOT_A. The rest are scratch. */
enum {
  SLOT_A = REGISTER_LIMIT,
  SLOT_B,
  SLOT_ADDRESS,
  SLOT_TARGET,
  SLOT_COUNT,
  SLOT_NONE = REGISTER_NONE
};

/* "Right" is (b << shift) + constant. SLOT_NONE reads as zero, and discards what it is given. */
enum operation {
  OP_ADD, /* dest = a + right, cut to `size` bytes; and so on down to OP_MULTIPLY */
  OP_SUBTRACT,
  OP_AND,
  OP_OR,
  OP_XOR,
  OP_SHIFT_LEFT,
  OP_SHIFT_RIGHT,
  OP_MULTIPLY,
  OP_SIGN_EXTEND, /* dest = the low `size` bytes of a */
  OP_LOAD,        /* dest = the `size` bytes at a + right */
  OP_STORE,       /* The `size` bytes at a + right = dest */
  OP_COMPARE,     /* The flags of a - right */
  OP_TEST,        /* The flags of a & right */
  OP_SELECT,      /* dest = `condition` ? a : right */
  OP_FORGET,      /* dest is no longer known */
  OP_FORGET_FLAGS,
};

/* Each is next to its opposite, and differs from it in bit 0. */
enum condition {
  WHEN_EQUAL,
  WHEN_NOT_EQUAL,
  WHEN_BELOW,
  WHEN_NOT_BELOW,
  WHEN_ABOVE,
  WHEN_NOT_ABOVE,
  WHEN_LESS,
  WHEN_NOT_LESS,
  WHEN_GREATER,
  WHEN_NOT_GREATER,
  WHEN_NEGATIVE,
  WHEN_NOT_NEGATIVE,
  WHEN_UNKNOWN,
  WHEN_NOT_UNKNOWN,
};

struct effect {
  uint8_t operation, size, dest, a, b, shift, condition;
  uint64_t constant;
};

enum flow {
  FLOW_NEXT,
  FLOW_BRANCH, /* To the target if `condition` holds. */
  FLOW_JUMP,
  FLOW_CALL,   /* The effects leave out the return address. */
  FLOW_RETURN, /* The effects include popping it. */
  FLOW_TRAP,   /* It faults or breaks, though a handler may resume after it. */
  FLOW_STOP,   /* No compiler's code runs through it. */
};

enum { MAX_EFFECTS = 10, MAX_INSTRUCTION_BYTES = 15 };

struct effects {
  uint8_t length, count, flow, condition;
  bool indirect;      /* The target is in SLOT_TARGET once the effects have been applied. */
  bool padding;       /* It does nothing, and is of a kind that is put between functions. */
  uint16_t popped;    /* FLOW_RETURN: the bytes of arguments that it removes afterwards. */
  uint32_t forgotten; /* Registers that are no longer known afterwards, by bit. */
  uint64_t target;
  struct effect list[MAX_EFFECTS];
};

struct effects_decoder;

/* NULL if out of memory, or for an architecture other than x86-64, x86 and AArch64. */
struct effects_decoder *effects_decoder_create(const struct arch *arch);
void effects_decoder_destroy(struct effects_decoder *decoder);

/* False if `bytes` do not begin with an instruction. */
bool effects_decode(struct effects_decoder *decoder, const uint8_t *bytes, size_t size,
                    uint64_t address, struct effects *effects);

/* Whether `bytes` begin as the building of a frame may: by saving a callee-saved register or by
 * lowering the stack pointer. It is quick enough to ask at every address. */
bool effects_opens_frame(const struct arch *arch, const uint8_t *bytes, size_t size);

#endif
