/* AArch64: floating point and NEON, as far as they move bytes. */
#include "arch/insn_aarch64.h"

#define OPERATION UINT32_C(0xffe0fc00)

static bool is(uint32_t word, uint32_t mask, uint32_t bits) { return (word & mask) == bits; }

/* dup, ins, umov and smov, whose immediate has an element's size and its index. */
static uint32_t copy_element(uint32_t word, struct insn *insn, unsigned whole) {
  unsigned shift = __builtin_ctz(field(word, 16, 4) | 8), size = 1U << shift;
  unsigned at = field(word, 16, 5) >> (shift + 1) << shift, kind = field(word, 11, 4);
  unsigned to = vector(word, 0), from = vector(word, 5);
  bool between_vectors = field(word, 29, 1);
  if (between_vectors || kind == 3) {
    add_copy(insn, to, at, between_vectors ? from : general(word, 5),
             between_vectors ? kind >> shift << shift : 0, size);
    add_copy(insn, to, 0, to, 0, at);
    add_copy(insn, to, at + size, to, at + size, 16 - at - size);
  } else if (kind == 5 || kind == 7) {
    add_copy(insn, general(word, 0), 0, from, at, size);
    if (kind == 7) add_result(insn, general(word, 0), size);
  } else {
    bool scalar = field(word, 28, 1);
    if (scalar) add_copy(insn, to, 0, from, at, size);
    add_result(insn, to, scalar ? size : whole);
  }
  return between_vectors ? 0xffe08400 : OPERATION;
}

/* uzp, trn and zip. */
static uint32_t permute(uint32_t word, struct insn *insn, unsigned whole) {
  enum { UNZIP = 1, TRANSPOSE, ZIP } kind = field(word, 12, 2);
  unsigned size = 1U << field(word, 22, 2), count = whole / size, second = field(word, 14, 1);
  unsigned to = vector(word, 0);
  if (count >= INSN_MAX_LANES) return insn->written = place_bit(to), 0;
  for (unsigned i = 0; i < count; i++) {
    unsigned element = kind == UNZIP       ? 2 * i + second
                       : kind == TRANSPOSE ? i % 2 * count + (i & ~1U) + second
                                           : i % 2 * count + i / 2 + second * count / 2;
    add_copy(insn, to, i * size, vector(word, element < count ? 5 : 16), element % count * size,
             size);
  }
  add_result(insn, to, whole);
  return OPERATION;
}

static uint32_t three_alike(uint32_t word, struct insn *insn, unsigned whole) {
  enum { AND, CLEAR, OR, OR_NOT, XOR } logic = field(word, 29, 1) << 2 | field(word, 22, 2);
  unsigned to = vector(word, 0), a = vector(word, 5), b = vector(word, 16);
  bool logical = field(word, 11, 5) == 3, adds = field(word, 11, 5) == 16;
  if (logical && a == b && (logic == OR || logic == XOR))
    add_copy(insn, to, 0, logic == OR ? a : PLACE_NONE, 0, whole);
  else if (logical || adds)
    add_combination(insn, adds || logic == XOR ? LANE_ALTER : LANE_MERGE, to, a,
                    logical && logic > XOR + 1 ? to : b, whole);
  add_result(insn, to, whole);
  return OPERATION;
}

/* Between a general register and a vector: fmov, and the conversions. */
static uint32_t convert(uint32_t word, struct insn *insn) {
  unsigned opcode = field(word, 16, 3), size = field(word, 22, 2) == 3 ? 2 : data_size(word);
  bool moves = opcode >= 6 && field(word, 21, 1) && !field(word, 20, 1);
  bool inward = opcode == 2 || opcode == 3 || opcode == 7;
  unsigned to = inward ? vector(word, 0) : general(word, 0), at = 8 * field(word, 19, 1);
  insn->written = place_bit(to);
  if (moves && inward) {
    add_copy(insn, to, at, general(word, 5), 0, size);
    add_copy(insn, to, 0, to, 0, at);
  } else if (moves) {
    add_copy(insn, to, 0, vector(word, 5), at, size);
  }
  if (moves && !(inward && at)) add_result(insn, to, size);
  return 0xffff0000;
}

static uint32_t floating(uint32_t word, struct insn *insn) {
  if (!field(word, 24, 1) && (!field(word, 21, 1) || !field(word, 10, 6)))
    return convert(word, insn);
  bool compares = !field(word, 24, 1) && (field(word, 10, 4) == 8 || field(word, 10, 2) == 1);
  if (compares) return 0xff200c00;
  static const uint8_t sizes[] = {4, 8, 8, 2};
  unsigned to = vector(word, 0), size = sizes[field(word, 22, 2)];
  insn->written = place_bit(to);
  if (is(word, 0x011ffc00, 0x4000)) {
    add_copy(insn, to, 0, vector(word, 5), 0, size);
    add_result(insn, to, size);
  }
  if (is(word, 0x01000c00, 0xc00))
    add_combination(insn, LANE_EITHER, to, vector(word, 5), vector(word, 16), size);
  return field(word, 10, 3) == 4 ? 0xffe01c00 : OPERATION; /* The first has an immediate. */
}

uint32_t aarch64_vector(uint32_t word, struct insn *insn) {
  unsigned whole = field(word, 30, 1) ? 16 : 8, to = vector(word, 0);
  if (is(word, 0x5e000000, 0x1e000000)) return floating(word, insn);
  if (is(word, 0x8fe08400, 0x0e000400)) return copy_element(word, insn, whole);
  if (is(word, 0xbf208c00, 0x0e000800)) return permute(word, insn, whole);
  if (is(word, 0x9f200400, 0x0e200400)) return three_alike(word, insn, whole);
  insn->written = place_bit(to);
  if (is(word, 0xbfe08400, 0x2e000000)) { /* ext */
    unsigned by = field(word, 11, 4) % whole;
    add_copy(insn, to, 0, vector(word, 5), by, whole - by);
    add_copy(insn, to, whole - by, vector(word, 16), 0, by);
    add_result(insn, to, whole);
    return 0xffe08400;
  }
  if (is(word, 0x9ff80400, 0x0f000400)) { /* movi and its kin */
    unsigned mode = field(word, 12, 4);
    bool blank = !field(word, 16, 3) && !field(word, 5, 5);
    if (mode % 2 && mode < 12)
      add_combination(insn, LANE_MERGE, to, to, PLACE_NONE, whole);
    else if (blank && (mode == 14 || (mode < 12 && !field(word, 29, 1))))
      insn_add_zero(insn, to, 0, 16);
    return 0xfff8fc00;
  }
  /* These move bytes too, in more pieces than there are lanes: tbl, rev, xtn, shrn and the widening
   * shifts. To call them computed would take a copy for its emitter. */
  bool rearranges = is(word, 0xbfe08c00, 0x0e000000) || is(word, 0x9f3fec00, 0x0e200800) ||
                    is(word, 0xbf3ffc00, 0x0e212800) || is(word, 0x9f87dc00, 0x0f008400);
  return rearranges ? 0 : OPERATION;
}
