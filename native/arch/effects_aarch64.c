/* The effects of AArch64 instructions, from the encodings in the Arm Architecture Reference Manual.
 * capstone 4 knows neither pointer authentication nor the atomics, and the classes are regular. */
#include "arch/effects_private.h"
#include "arch/fields_aarch64.h"

/* A register field in which 31 is the stack pointer, and one in which it is zero. */
static uint8_t reg_or_sp(uint32_t word, unsigned low) { return field(word, low, 5); }
static uint8_t reg(uint32_t word, unsigned low) {
  return field(word, low, 5) == 31 ? SLOT_NONE : field(word, low, 5);
}

static enum condition condition_of(unsigned code) {
  static const uint8_t pairs[] = {WHEN_EQUAL, WHEN_NOT_BELOW, WHEN_NEGATIVE, WHEN_UNKNOWN,
                                  WHEN_ABOVE, WHEN_NOT_LESS,  WHEN_GREATER,  WHEN_UNKNOWN};
  return pairs[code >> 1] ^ (code & 1);
}

static void add_or_subtract(uint32_t word, uint8_t dest, uint8_t a, struct right right,
                            struct effects *effects) {
  bool subtracts = field(word, 30, 1), sets_flags = field(word, 29, 1);
  if (sets_flags && subtracts) effects_add(effects, OP_COMPARE, data_size(word), 0, a, right);
  if (sets_flags && !subtracts) effects_forget_flags(effects);
  effects_add(effects, subtracts ? OP_SUBTRACT : OP_ADD, data_size(word),
              sets_flags ? reg(word, 0) : dest, a, right);
}

static void logical(uint32_t word, uint8_t dest, struct right right, struct effects *effects) {
  static const uint8_t operations[] = {OP_AND, OP_OR, OP_XOR, OP_AND};
  unsigned kind = field(word, 29, 2), size = data_size(word);
  uint8_t a = reg(word, 5);
  if (kind == 3) effects_add(effects, OP_TEST, size, 0, a, right);
  bool moves = kind == 1 && a == SLOT_NONE;
  effects_add(effects, moves ? OP_ADD : operations[kind], size, kind == 3 ? reg(word, 0) : dest, a,
              right);
}

static void data_immediate(uint32_t word, uint64_t address, struct effects *effects) {
  uint8_t dest = reg(word, 0);
  unsigned size = data_size(word);
  switch (field(word, 23, 3)) {
  case 0:
  case 1: { /* adr, adrp */
    uint64_t offset = signed_field(word, 5, 19) << 2 | field(word, 29, 2);
    uint64_t value = word >> 31 ? (address & ~0xfffULL) + (offset << 12) : address + offset;
    effects_add(effects, OP_ADD, 8, dest, SLOT_NONE, right_constant(value));
    break;
  }
  case 2:
    add_or_subtract(word, reg_or_sp(word, 0), reg_or_sp(word, 5),
                    right_constant(field(word, 10, 12) << 12 * field(word, 22, 1)), effects);
    break;
  case 4: logical(word, reg_or_sp(word, 0), right_constant(bit_pattern(word)), effects); break;
  case 5: { /* movn, movz, movk */
    unsigned shift = 16 * field(word, 21, 2), kind = field(word, 29, 2);
    uint64_t value = (uint64_t)field(word, 5, 16) << shift;
    if (kind == 3)
      effects_add(effects, OP_AND, size, dest, dest, right_constant(~(0xffffULL << shift)));
    effects_add(effects, OP_OR, size, dest, kind == 3 ? dest : SLOT_NONE,
                right_constant(kind == 0 ? ~value : value));
    break;
  }
  default: effects_forget(effects, dest);
  }
}

/* The second operand of an extended-register instruction or address. */
static struct right extended(uint32_t word, unsigned shift, struct effects *effects) {
  unsigned option = field(word, 13, 3);
  effects_add(effects, option & 4 ? OP_SIGN_EXTEND : OP_ADD, 1 << (option & 3), SLOT_B,
              reg(word, 16), right_constant(0));
  return (struct right){SLOT_B, shift, 0};
}

/* The second operand of a shifted-register instruction. */
static struct right shifted(uint32_t word, bool inverted, struct effects *effects) {
  if (!field(word, 22, 2) && !inverted) return (struct right){reg(word, 16), field(word, 10, 6), 0};
  effects_forget(effects, SLOT_B);
  return right_slot(SLOT_B);
}

static void data_register(uint32_t word, struct effects *effects) {
  uint8_t dest = reg(word, 0);
  if ((word & 0x1f000000) == 0x0a000000) {
    logical(word, dest, shifted(word, field(word, 21, 1), effects), effects);
  } else if ((word & 0x1f200000) == 0x0b000000) {
    add_or_subtract(word, dest, reg(word, 5), shifted(word, false, effects), effects);
  } else if ((word & 0x1f200000) == 0x0b200000) {
    add_or_subtract(word, reg_or_sp(word, 0), reg_or_sp(word, 5),
                    extended(word, field(word, 10, 3), effects), effects);
  } else if ((word & 0x7fe00c00) == 0x1a800000) {
    effects_select(effects, condition_of(field(word, 12, 4)), data_size(word), dest, reg(word, 5),
                   right_slot(reg(word, 16)));
  } else if ((word & 0x1fe00000) == 0x1a400000) { /* ccmp has flags where others name a register. */
    effects_forget_flags(effects);
  } else if ((word & 0xffff8000) != 0xdac10000) { /* Signing a pointer leaves its address alone. */
    effects_forget(effects, dest);
    effects_forget_flags(effects);
  }
}

/* One register to or from SLOT_ADDRESS + offset. */
static void move_register(uint32_t word, unsigned low, bool loads, unsigned size, uint64_t offset,
                          struct effects *effects) {
  bool vector = field(word, 26, 1);
  if (vector) effects_forget(effects, SLOT_A);
  if (!(vector && loads))
    effects_add(effects, loads ? OP_LOAD : OP_STORE, size, vector ? SLOT_A : reg(word, low),
                SLOT_ADDRESS, right_constant(offset));
}

/* Puts the address in SLOT_ADDRESS, and applies any write-back. */
static void address_of(uint32_t word, struct right offset, bool after, bool writes_back,
                       struct effects *effects) {
  uint8_t base = reg_or_sp(word, 5);
  effects_add(effects, OP_ADD, 8, SLOT_ADDRESS, base, after ? right_constant(0) : offset);
  if (writes_back) effects_add(effects, OP_ADD, 8, base, base, offset);
}

static void load_or_store_pair(uint32_t word, struct effects *effects) {
  unsigned kind = word >> 30, mode = field(word, 23, 2), loads = field(word, 22, 1);
  bool vector = field(word, 26, 1);
  unsigned size = vector ? 4 << kind : 4 << (kind >> 1);
  address_of(word, right_constant(signed_field(word, 15, 7) * size), mode == 1, mode & 1, effects);
  move_register(word, 0, loads, size, 0, effects);
  move_register(word, 10, loads, size, size, effects);
  if (loads && !vector && kind == 1) { /* ldpsw */
    effects_forget(effects, reg(word, 0));
    effects_forget(effects, reg(word, 10));
  }
}

static void load_or_store_one(uint32_t word, struct effects *effects) {
  bool vector = field(word, 26, 1);
  unsigned kind = field(word, 22, 2), mode = field(word, 10, 2);
  unsigned scale = vector && kind & 2 ? 4 : word >> 30;
  if (field(word, 24, 1)) {
    address_of(word, right_constant(field(word, 10, 12) << scale), false, false, effects);
  } else if (!field(word, 21, 1)) {
    address_of(word, right_constant(signed_field(word, 12, 9)), mode == 1, mode & 1, effects);
  } else if (mode == 2) {
    address_of(word, extended(word, field(word, 12, 1) * scale, effects), false, false, effects);
  } else { /* An atomic, or an authenticated load. */
    effects_forget(effects, reg(word, 0));
    return;
  }
  bool extends = !vector && kind & 2;
  if (extends && scale == 3) return; /* prfm */
  move_register(word, 0, extends || kind & 1, 1 << scale, 0, effects);
  if (!extends) return;
  uint8_t dest = reg(word, 0);
  effects_add(effects, OP_SIGN_EXTEND, 1 << scale, dest, dest, right_constant(0));
  effects_add(effects, OP_ADD, kind & 1 ? 4 : 8, dest, dest, right_constant(0));
}

static void load_or_store(uint32_t word, uint64_t address, struct effects *effects) {
  bool vector = field(word, 26, 1);
  if ((word & 0x38000000) == 0x28000000) {
    load_or_store_pair(word, effects);
  } else if ((word & 0x38000000) == 0x38000000) {
    load_or_store_one(word, effects);
  } else if ((word & 0xbf000000) == 0x18000000) { /* ldr of a literal */
    effects_add(effects, OP_LOAD, 4 << (word >> 30), reg(word, 0), SLOT_NONE,
                right_constant(address + (signed_field(word, 5, 19) << 2)));
  } else if ((word & 0xbe800000) == 0x0c800000) { /* ld1, st1 and their kin, with write-back */
    uint8_t base = reg_or_sp(word, 5);
    static const uint8_t registers[16] = {[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, 2, [10] = 2};
    unsigned bytes = registers[field(word, 12, 4)] << (3 + field(word, 30, 1));
    if (reg(word, 16) != SLOT_NONE)
      effects_add(effects, OP_ADD, 8, base, base, right_slot(reg(word, 16)));
    else if (!field(word, 24, 1))
      effects_add(effects, OP_ADD, 8, base, base, right_constant(bytes));
    else
      effects_forget(effects, base);
  } else if ((word & 0x3f000000) == 0x08000000) { /* Exclusive, ordered, compare and swap. */
    effects_forget(effects, reg(word, 16));
    if (field(word, 22, 1)) effects_forget(effects, reg(word, 0));
    if (field(word, 22, 1)) effects_forget(effects, reg(word, 10));
  } else if (!vector && (word & 0xff000000) != 0xd8000000) {
    effects_forget(effects, reg(word, 0));
  }
}

static void branch(struct effects *effects, enum flow flow, uint64_t address, uint64_t words) {
  effects->flow = flow;
  effects->target = address + (words << 2);
}

static void branch_or_system(uint32_t word, uint64_t address, struct effects *effects) {
  if ((word & 0x7c000000) == 0x14000000) {
    branch(effects, word >> 31 ? FLOW_CALL : FLOW_JUMP, address, signed_field(word, 0, 26));
    if (effects->flow == FLOW_CALL && effects->target == address + 4) { /* It only fetches pc. */
      effects->flow = FLOW_NEXT;
      effects_add(effects, OP_ADD, 8, LINK, SLOT_NONE, right_constant(address + 4));
    }
  } else if ((word & 0xff000000) == 0x54000000) {
    branch(effects, field(word, 1, 3) == 7 ? FLOW_JUMP : FLOW_BRANCH, address,
           signed_field(word, 5, 19));
    effects->condition = condition_of(field(word, 0, 4));
  } else if ((word & 0x7e000000) == 0x34000000) { /* cbz, cbnz */
    branch(effects, FLOW_BRANCH, address, signed_field(word, 5, 19));
  } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
    branch(effects, FLOW_BRANCH, address, signed_field(word, 5, 14));
  } else if ((word & 0xfe1f0000) == 0xd61f0000) { /* br, blr, ret, and their authenticated forms */
    static const uint8_t flows[] = {FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP};
    effects->flow = field(word, 23, 1) ? FLOW_STOP : flows[field(word, 21, 2)];
    effects->indirect = true;
    bool implicit = effects->flow == FLOW_RETURN && field(word, 11, 1);
    effects_add(effects, OP_ADD, 8, SLOT_TARGET, implicit ? LINK : reg(word, 5), right_constant(0));
  } else if ((word & 0xffe0001f) == 0xd4000001) { /* svc */
    effects_forget(effects, 0);
  } else if (word >> 24 == 0xd4) { /* brk, hlt */
    effects->flow = FLOW_TRAP;
  } else if (word >> 22 == 0x354) {
    effects->padding = word == 0xd503201f;
    if (field(word, 21, 1)) effects_forget(effects, reg(word, 0)); /* mrs */
  } else {
    effects->flow = FLOW_STOP;
  }
}

static void vector_data(uint32_t word, struct effects *effects) {
  unsigned opcode = field(word, 16, 3);
  bool converts = (word & 0x5f000000) == 0x1e000000 && (!field(word, 21, 1) || !field(word, 10, 6));
  bool extracts = (word & 0xbfe0ec00) == 0x0e002c00; /* umov, smov */
  if (extracts || (converts && opcode != 2 && opcode != 3 && opcode != 7))
    effects_forget(effects, reg(word, 0));
  effects_forget_flags(effects);
}

static void scalable_vector(uint32_t word, struct effects *effects) {
  if ((word & 0xff20f000) == 0x04205000) /* addvl, addpl, rdvl */
    effects_forget(effects, field(word, 23, 1) ? reg(word, 0) : reg_or_sp(word, 0));
  else if ((word & 0xff20e000) == 0x0420e000) /* cnt, inc, dec */
    effects_forget(effects, reg(word, 0));
  effects_forget_flags(effects);
}

bool effects_decode_aarch64(uint32_t word, uint64_t address, struct effects *effects) {
  effects->length = 4;
  unsigned group = field(word, 25, 4);
  if (word >> 16 == 0)
    effects->flow = FLOW_TRAP; /* udf */
  else if (group == 2)
    scalable_vector(word, effects);
  else if (group >> 1 == 4)
    data_immediate(word, address, effects);
  else if (group >> 1 == 5)
    branch_or_system(word, address, effects);
  else if ((group & 5) == 4)
    load_or_store(word, address, effects);
  else if ((group & 7) == 5)
    data_register(word, effects);
  else if ((group & 7) == 7)
    vector_data(word, effects);
  else
    return false;
  return true;
}

bool effects_opens_frame_aarch64(uint32_t word) {
  return (word & 0xfbe003e0) == 0xa9a003e0 ||
         (word & 0xffe003e0) == 0x6da003e0 || /* stp ..., [sp, -N]! */
         (word & 0xfbf00fe0) == 0xf8100fe0 || /* str ..., [sp, -N]! */
         (word & 0xff8003ff) == 0xd10003ff;   /* sub sp, sp, N */
}
