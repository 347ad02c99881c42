/* AArch64: arithmetic on the general registers. */
#include "arch/insn_aarch64.h"

/* Where one bit of a result comes from: a bit of the source, counted from 0, or one of these. */
enum { BIT_ZERO = -1, BIT_KEPT = -2, BIT_OTHER = -3 };

/* Joins a byte's lane to the one before, where it carries on from that. */
static void add_byte(struct insn *insn, struct lane lane) {
  struct lane *last = insn->lane_count ? &insn->lanes[insn->lane_count - 1] : NULL;
  if (last && last->kind == lane.kind && last->from == lane.from && last->other == lane.other &&
      last->to_byte + last->size == lane.to_byte &&
      (lane.from == PLACE_NONE || last->from_byte + last->size == lane.from_byte) &&
      (lane.other == PLACE_NONE || last->other_byte + last->size == lane.other_byte))
    last->size++;
  else
    insn_add_lane(insn, lane);
}

static void add_bits(struct insn *insn, unsigned to, unsigned from, unsigned size,
                     const int origins[64]) {
  for (unsigned byte = 0; to != PLACE_NONE && byte < size; byte++) {
    unsigned zero = 0, kept = 0, moved = 0, from_byte = 0;
    for (unsigned bit = 0; bit < 8; bit++) {
      int origin = origins[8 * byte + bit];
      zero += origin == BIT_ZERO || (origin >= 0 && from == PLACE_NONE);
      kept += origin == BIT_KEPT;
      if (origin < 0 || from == PLACE_NONE || origin % 8 != (int)bit) continue;
      moved++;
      from_byte = origin / 8;
    }
    struct lane lane = {LANE_MERGE, to, PLACE_NONE, PLACE_NONE, byte, .size = 1};
    if (kept) lane.from = to, lane.from_byte = byte;
    if (kept && moved) lane.other = from, lane.other_byte = from_byte;
    if (!kept && moved) lane.from = from, lane.from_byte = from_byte;
    if (kept == 8 || moved == 8) lane.kind = LANE_MOVE;
    if (zero == 8) lane.kind = LANE_ZERO;
    if (kept || moved || zero == 8) add_byte(insn, lane);
  }
  add_result(insn, to, size);
}

static uint32_t add_immediate(uint32_t word, struct insn *insn) {
  unsigned size = data_size(word), from = general_or_sp(word, 5);
  unsigned to = field(word, 29, 1) ? general(word, 0) : general_or_sp(word, 0);
  int64_t amount = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
  if (field(word, 30, 1)) amount = -amount;
  if (!amount) {
    add_copy(insn, to, 0, from, 0, size);
  } else {
    add_combination(insn, LANE_ALTER, to, from, PLACE_NONE, size);
    if (size == 8 && to == from) insn_add_adjustment(insn, to, amount, REGISTER_NONE);
    if (to != PLACE_NONE && to != from) insn->computed_address = at_base(word, amount, size);
  }
  add_result(insn, to, size);
  return 0xff800000;
}

static uint32_t logical_immediate(uint32_t word, struct insn *insn) {
  enum { AND, OR, XOR, AND_SETTING_FLAGS } kind = field(word, 29, 2);
  unsigned size = data_size(word), from = general(word, 5);
  unsigned to = kind == AND_SETTING_FLAGS ? general(word, 0) : general_or_sp(word, 0);
  if (kind == XOR) {
    add_combination(insn, LANE_ALTER, to, from, PLACE_NONE, size);
    add_result(insn, to, size);
    return 0xff800000;
  }
  uint64_t pattern = bit_pattern(word);
  int origins[64];
  for (int bit = 0; bit < 64; bit++)
    origins[bit] = (pattern >> bit & 1) != (kind == OR) ? bit : kind == OR ? BIT_OTHER : BIT_ZERO;
  add_bits(insn, to, from, size, origins);
  return 0xff800000;
}

static uint32_t move_wide(uint32_t word, struct insn *insn) {
  enum { INVERTED, ZEROING = 2, KEEPING } kind = field(word, 29, 2);
  uint64_t value = (uint64_t)field(word, 5, 16) << 16 * field(word, 21, 2);
  int origins[64];
  for (unsigned bit = 0; bit < 64; bit++)
    if (kind == KEEPING && bit / 16 != field(word, 21, 2))
      origins[bit] = BIT_KEPT;
    else
      origins[bit] = (value >> bit & 1) != (kind == INVERTED) ? BIT_OTHER : BIT_ZERO;
  add_bits(insn, general(word, 0), PLACE_NONE, data_size(word), origins);
  return 0xff800000;
}

/* Shifts, extensions, and the extraction and insertion of fields. */
static uint32_t bit_field(uint32_t word, struct insn *insn) {
  enum { SIGNED, INSERTING, UNSIGNED } kind = field(word, 29, 2);
  unsigned bits = 8 * data_size(word);
  unsigned rotation = field(word, 16, 6) % bits, top = field(word, 10, 6) % bits;
  unsigned highest = (top - rotation) % bits, lowest = top >= rotation ? 0 : bits - rotation;
  int origins[64];
  for (unsigned bit = 0; bit < bits; bit++)
    origins[bit] = bit >= lowest && bit <= highest   ? (int)((bit + rotation) % bits)
                   : kind == INSERTING               ? BIT_KEPT
                   : kind == SIGNED && bit > highest ? BIT_OTHER
                                                     : BIT_ZERO;
  add_bits(insn, general(word, 0), general(word, 5), bits / 8, origins);
  return 0xff800000;
}

static uint32_t extract(uint32_t word, struct insn *insn) {
  unsigned size = data_size(word), to = general(word, 0), by = field(word, 13, 3) % size;
  if (!field(word, 10, 3)) {
    add_copy(insn, to, 0, general(word, 16), by, size - by);
    add_copy(insn, to, size - by, general(word, 5), 0, by);
  }
  add_result(insn, to, size);
  return 0xff800000;
}

uint32_t aarch64_immediate(uint32_t word, struct insn *insn) {
  switch (field(word, 23, 3)) {
  case 2: return add_immediate(word, insn);
  case 3: insn->written = place_bit(general_or_sp(word, 0)); return 0xffc00000;
  case 4: return logical_immediate(word, insn);
  case 5: return move_wide(word, insn);
  case 6: return bit_field(word, insn);
  case 7: return extract(word, insn);
  default: break;
  }
  uint64_t offset = signed_field(word, 5, 19) << 2 | field(word, 29, 2);
  uint64_t address = word >> 31 ? ((insn->address >> 12) + offset) << 12 : insn->address + offset;
  insn->written = place_bit(general(word, 0));
  insn->computed_address =
      (struct operand){(int64_t)address, 8, REGISTER_NONE, .index = REGISTER_NONE};
  return 0x9f000000;
}

/* The second operand of an instruction, once it has been shifted or extended. */
struct shifted {
  unsigned place;
  int by;         /* Bits to the left. */
  unsigned width; /* Bits of the register that are used. */
  bool pads;      /* The other bits are zero. */
};

/* `keeps` says that a zero in the second operand leaves the first as it is. */
static void add_operands(struct insn *insn, enum lane_kind kind, unsigned to, unsigned first,
                         struct shifted second, unsigned size, bool keeps) {
  for (int byte = 0; to != PLACE_NONE && byte < (int)size; byte++) {
    int low = 8 * byte - second.by;
    bool absent = second.place == PLACE_NONE || low <= -8 || low >= (int)second.width;
    struct lane lane = {kind, to, first, PLACE_NONE, byte, byte, 0, 1};
    if (!absent && second.by % 8 == 0) lane.other = second.place, lane.other_byte = low / 8;
    /* Only below the second operand can no carry reach. */
    if (absent && keeps && second.pads && (kind == LANE_MERGE || low < 0))
      lane.kind = first == PLACE_NONE ? LANE_ZERO : LANE_MOVE;
    else if (first == PLACE_NONE && lane.other != PLACE_NONE && keeps && kind == LANE_MERGE)
      lane = (struct lane){LANE_MOVE, to, lane.other, PLACE_NONE, byte, lane.other_byte, 0, 1};
    add_byte(insn, lane);
  }
  add_result(insn, to, size);
}

static struct shifted shifted_operand(uint32_t word) {
  enum { LEFT, RIGHT, ARITHMETIC, ROTATE } kind = field(word, 22, 2);
  int by = (int)field(word, 10, 6);
  return (struct shifted){general(word, 16), kind == LEFT ? by : -by, 8 * data_size(word),
                          kind <= RIGHT};
}

static uint32_t logical(uint32_t word, struct insn *insn) {
  enum { AND, OR, XOR } kind = field(word, 29, 2) % 3;
  bool inverts = field(word, 21, 1);
  add_operands(insn, kind == XOR || (kind == OR && inverts) ? LANE_ALTER : LANE_MERGE,
               general(word, 0), general(word, 5), shifted_operand(word), data_size(word),
               (kind == AND) == inverts);
  return 0xff200000;
}

static uint32_t add_registers(uint32_t word, struct insn *insn) {
  unsigned size = data_size(word), to = general(word, 0), first = general(word, 5);
  struct shifted second = shifted_operand(word);
  if (field(word, 21, 1)) {
    second = (struct shifted){general(word, 16), (int)field(word, 10, 3), 8U << field(word, 13, 2),
                              !field(word, 15, 1)};
    first = general_or_sp(word, 5);
    if (!field(word, 29, 1)) to = general_or_sp(word, 0);
  }
  add_operands(insn, LANE_ALTER, to, first, second, size, true);
  if (size < 8 || to == PLACE_NONE || first == PLACE_NONE || second.place == PLACE_NONE)
    return 0xff200000;
  bool subtracts = field(word, 30, 1), scales = second.by >= 0 && second.by < 8;
  if (to == first && to != second.place && second.width == 64 && scales)
    insn_add_adjustment(insn, to, (subtracts ? -1 : 1) * (1 << second.by), second.place);
  if (to != first && !subtracts && scales) {
    insn->computed_address = at_base(word, 0, size);
    insn->computed_address.index = second.place;
    insn->computed_address.scale = 1 << second.by;
    insn->computed_address.unknowable = second.width != 64;
  }
  return 0xff200000;
}

static uint32_t one_or_two_sources(uint32_t word, struct insn *insn) {
  unsigned size = data_size(word), to = general(word, 0);
  bool reverses = field(word, 30, 1) && !field(word, 12, 9) && field(word, 10, 2);
  unsigned within = (1U << field(word, 10, 2)) - 1;
  for (unsigned byte = 0; reverses && byte < size; byte++)
    add_copy(insn, to, byte, general(word, 5), byte ^ within, 1);
  add_result(insn, to, size);
  return field(word, 30, 1) ? 0xfffffc00 : 0xffe0fc00;
}

uint32_t aarch64_scalar(uint32_t word, struct insn *insn) {
  if (!field(word, 28, 1)) return (field(word, 24, 1) ? add_registers : logical)(word, insn);
  unsigned size = data_size(word), to = general(word, 0), group = field(word, 21, 4);
  if (group == 6) return one_or_two_sources(word, insn);
  if (group == 2) return 0xffe00c00; /* A conditional comparison. */
  if (group == 4) {
    bool plain = !field(word, 30, 1) && !field(word, 10, 1);
    add_combination(insn, LANE_EITHER, to, general(word, 5), plain ? general(word, 16) : PLACE_NONE,
                    size);
  }
  if (group >= 8) add_combination(insn, LANE_ALTER, to, general(word, 10), PLACE_NONE, size);
  add_result(insn, to, size);
  return group >= 8 ? 0xffe08000 : 0xffe00c00;
}
