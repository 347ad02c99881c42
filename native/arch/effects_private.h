/* What the decoders behind effects.h share. */
#ifndef JITSRC_ARCH_EFFECTS_PRIVATE_H
#define JITSRC_ARCH_EFFECTS_PRIVATE_H

#include "arch/capstone_x86.h"
#include "arch/effects.h"

struct effects_decoder {
  const struct arch *arch;
  struct capstone capstone; /* x86 only */
};

/* The right operand of an effect. */
struct right {
  uint8_t slot, shift;
  uint64_t constant;
};

static inline struct right right_slot(uint8_t slot) { return (struct right){slot, 0, 0}; }
static inline struct right right_constant(uint64_t n) { return (struct right){SLOT_NONE, 0, n}; }

static inline void effects_add(struct effects *effects, enum operation operation, unsigned size,
                               uint8_t dest, uint8_t a, struct right right) {
  if (effects->count == MAX_EFFECTS) {
    effects->flow = FLOW_STOP;
    return;
  }
  effects->list[effects->count++] =
      (struct effect){operation, size, dest, a, right.slot, right.shift, 0, right.constant};
}

static inline void effects_forget(struct effects *effects, uint8_t slot) {
  effects_add(effects, OP_FORGET, 0, slot, SLOT_NONE, right_constant(0));
}

static inline void effects_forget_flags(struct effects *effects) {
  effects_add(effects, OP_FORGET_FLAGS, 0, SLOT_NONE, SLOT_NONE, right_constant(0));
}

static inline void effects_select(struct effects *effects, enum condition condition, unsigned size,
                                  uint8_t dest, uint8_t a, struct right right) {
  effects_add(effects, OP_SELECT, size, dest, a, right);
  effects->list[effects->count - 1].condition = condition;
}

bool effects_decode_x86(struct effects_decoder *decoder, const uint8_t *bytes, size_t size,
                        uint64_t address, struct effects *effects);
bool effects_opens_frame_x86(bool wide, const uint8_t *bytes, size_t size);

bool effects_decode_aarch64(uint32_t word, uint64_t address, struct effects *effects);
bool effects_opens_frame_aarch64(uint32_t word);

#endif
