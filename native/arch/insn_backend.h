/* What each architecture's decoder provides to insn.c, and the helpers that they share. */
#ifndef JITSRC_ARCH_INSN_BACKEND_H
#define JITSRC_ARCH_INSN_BACKEND_H

#include "arch/capstone_x86.h"
#include "arch/insn.h"

struct decoder {
  const struct arch *arch;
  const struct insn_backend *backend;
  struct capstone capstone; /* x86 only */
  unsigned vector_size;     /* AArch64 only */
};

struct insn_backend {
  struct convention convention;
  /* As decoder_decode(), for an instruction that has its address and is otherwise empty. */
  bool (*decode)(struct decoder *decoder, const uint8_t *bytes, size_t size, struct insn *insn);
};

extern const struct insn_backend x86_64_backend, x86_backend, aarch64_backend;

/* Of two lanes that give one byte, the first added holds. */
static inline void insn_add_lane(struct insn *insn, struct lane lane) {
  if (lane.size && insn->lane_count < INSN_MAX_LANES) insn->lanes[insn->lane_count++] = lane;
}

static inline void insn_add_move(struct insn *insn, unsigned to, unsigned to_byte, unsigned from,
                                 unsigned from_byte, unsigned size) {
  if (from == PLACE_NONE) return;
  insn_add_lane(insn, (struct lane){LANE_MOVE, to, from, PLACE_NONE, to_byte, from_byte, 0, size});
}

static inline void insn_add_zero(struct insn *insn, unsigned to, unsigned to_byte, unsigned size) {
  insn_add_lane(insn, (struct lane){LANE_ZERO, to, PLACE_NONE, PLACE_NONE, to_byte, 0, 0, size});
}

static inline void insn_add_adjustment(struct insn *insn, unsigned reg, int64_t amount,
                                       unsigned by) {
  insn->written |= place_bit(reg);
  insn->adjustments[insn->adjustment_count++] = (struct adjustment){amount, reg, by};
}

#endif
