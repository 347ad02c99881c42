/* AArch64: loads and stores, those of SVE among them. */
#include "arch/insn_aarch64.h"

enum { NEON_SIZE = 16, TAG_GRANULE = 16 };

/* One register's part of an access. */
struct transfer {
  unsigned place, size;
  bool loads, extends_sign;
};

static void add_transfer(struct insn *insn, struct transfer transfer, unsigned offset) {
  if (!transfer.loads) {
    add_copy(insn, PLACE_MEMORY, offset, transfer.place, 0, transfer.size);
    return;
  }
  add_copy(insn, transfer.place, 0, PLACE_MEMORY, offset, transfer.size);
  if (!transfer.extends_sign) add_result(insn, transfer.place, transfer.size);
}

static void access(struct insn *insn, bool loads, struct operand operand) {
  *(loads ? &insn->load : &insn->store) = operand;
}

/* With the two bits that say whether the base moves, and whether before the access or after. */
static void access_indexed(struct insn *insn, uint32_t word, bool loads, unsigned mode,
                           int64_t offset, unsigned size) {
  access(insn, loads, at_base(word, mode == 1 ? 0 : offset, size));
  if (mode & 1) insn_add_adjustment(insn, general_or_sp(word, 5), offset, REGISTER_NONE);
}

/* It loads the old value into `old`, and stores `new`, unless a comparison fails. */
static void add_exchange(struct insn *insn, unsigned old, unsigned new, unsigned offset,
                         unsigned size) {
  add_transfer(insn, (struct transfer){new, size, .loads = false}, offset);
  add_transfer(insn, (struct transfer){old, size, .loads = true}, offset);
}

/* Exclusive and ordered accesses, and compare-and-swap. */
static uint32_t exclusive(uint32_t word, struct insn *insn) {
  bool ordered = field(word, 23, 1), loads = field(word, 22, 1), special = field(word, 21, 1);
  bool paired = special && !ordered, compares = special && (ordered || !(word >> 31));
  unsigned size = paired ? 4U << field(word, 30, 1) : 1U << field(word, 30, 2);
  struct operand operand = at_base(word, 0, size << paired);
  for (unsigned i = 0; i <= paired; i++)
    if (compares)
      add_exchange(insn, general(word | i << 16, 16), general(word | i, 0), i * size, size);
    else
      add_transfer(insn, (struct transfer){general(word, 10 * i), size, .loads = loads}, i * size);
  access(insn, loads, operand);
  if (compares) access(insn, !loads, operand);
  if (!compares && !ordered && !loads) add_result(insn, general(word, 16), 4);
  return 0xffe08000;
}

static uint32_t atomic(uint32_t word, struct insn *insn) {
  enum { ADD, CLEAR, XOR, SET, SWAP = 8, LOAD = 12 } kind = field(word, 12, 4);
  unsigned size = 1U << field(word, 30, 2), operand = general(word, 16);
  insn->load = at_base(word, 0, size);
  if (kind != LOAD) insn->store = insn->load;
  if (kind == SWAP)
    add_copy(insn, PLACE_MEMORY, 0, operand, 0, size);
  else if (kind != LOAD)
    add_combination(insn,
                    kind > SET ? LANE_EITHER
                    : kind % 2 ? LANE_MERGE
                               : LANE_ALTER,
                    PLACE_MEMORY, PLACE_MEMORY, operand, size);
  add_transfer(insn, (struct transfer){general(word, 0), size, .loads = true}, 0);
  insn->store.unknowable = kind > SWAP && kind != LOAD; /* The accesses of 64 bytes. */
  return insn->store.unknowable ? 0 : 0xffe0fc00;
}

/* From the `size` and `opc` fields. A prefetch has size 0. */
static struct transfer single_transfer(uint32_t word) {
  unsigned size = 1U << field(word, 30, 2), opcode = field(word, 22, 2);
  if (field(word, 26, 1))
    return (struct transfer){vector(word, 0), opcode >> 1 ? NEON_SIZE : size, .loads = opcode & 1};
  return (struct transfer){general(word, 0), size == 8 && opcode >> 1 ? 0 : size, opcode != 0,
                           opcode >> 1};
}

static uint32_t single(uint32_t word, struct insn *insn) {
  struct transfer transfer = single_transfer(word);
  unsigned mode = field(word, 10, 2);
  bool scaled = field(word, 24, 1) && field(word, 29, 1), by_register = field(word, 21, 1);
  if (!scaled && by_register && mode == 0) return atomic(word, insn);
  if (!scaled && by_register && mode & 1) { /* Through a pointer that has a signature. */
    add_transfer(insn, (struct transfer){general(word, 0), 8, .loads = true}, 0);
    insn->load = at_base(word, 0, 8);
    insn->load.unknowable = true;
    if (mode == 3) insn->written |= place_bit(general_or_sp(word, 5));
    return 0xffa00c00;
  }
  if (transfer.size) add_transfer(insn, transfer, 0);
  if (scaled) {
    access(insn, transfer.loads,
           at_base(word, (int64_t)field(word, 10, 12) * transfer.size, transfer.size));
    return 0xffc00000;
  }
  if (!by_register) {
    access_indexed(insn, word, transfer.loads, mode, (int64_t)signed_field(word, 12, 9),
                   transfer.size);
    return 0xffe00c00;
  }
  struct operand operand = at_base(word, 0, transfer.size);
  operand.index = general(word, 16);
  operand.scale = field(word, 12, 1) ? transfer.size : 1;
  operand.index_is_32 = !field(word, 13, 1);
  operand.index_is_signed = field(word, 15, 1);
  access(insn, transfer.loads, operand);
  return 0xffe00c00;
}

static uint32_t pair(uint32_t word, struct insn *insn) {
  bool vectors = field(word, 26, 1), loads = field(word, 22, 1);
  unsigned opcode = field(word, 30, 2), size = 4U << (vectors ? opcode % 3 : opcode >> 1);
  bool tags = !vectors && opcode == 1 && !loads; /* stgp */
  if (tags) size = 8;
  for (unsigned i = 0; i < 2; i++)
    add_transfer(insn,
                 (struct transfer){(vectors ? vector : general)(word, 10 * i), size, loads,
                                   !vectors && opcode == 1},
                 i * size);
  access_indexed(insn, word, loads, field(word, 23, 2),
                 (int64_t)signed_field(word, 15, 7) * (tags ? TAG_GRANULE : size), 2 * size);
  return 0xffc00000;
}

static uint32_t literal(uint32_t word, struct insn *insn) {
  bool vectors = field(word, 26, 1);
  unsigned opcode = field(word, 30, 2), size = 4U << (vectors ? opcode : opcode % 2);
  if (opcode == 3) return 0xff000000; /* A prefetch. */
  add_transfer(
      insn,
      (struct transfer){(vectors ? vector : general)(word, 0), size, true, !vectors && opcode == 2},
      0);
  insn->load = (struct operand){(int64_t)(insn->address + 4 * signed_field(word, 5, 19)), size,
                                REGISTER_NONE, .index = REGISTER_NONE};
  return 0xff000000;
}

static unsigned next_vector(uint32_t word, unsigned after) {
  return PLACE_VECTOR + (field(word, 0, 5) + after) % 32;
}

/* ld1 to ld4 and st1 to st4, of whole registers. Gives the size, and whether they are in order. */
static unsigned whole_structures(uint32_t word, struct insn *insn, bool *in_order) {
  static const uint8_t counts[16] = {
      [0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
  unsigned count = counts[field(word, 12, 4)], size = field(word, 30, 1) ? NEON_SIZE : 8;
  *in_order = field(word, 13, 1);
  for (unsigned i = 0; i < count; i++) {
    if (field(word, 22, 1)) insn->written |= place_bit(next_vector(word, i));
    if (*in_order)
      add_transfer(insn, (struct transfer){next_vector(word, i), size, .loads = field(word, 22, 1)},
                   i * size);
  }
  return count * size;
}

/* The same, of one element of each register. */
static unsigned single_structure(uint32_t word, struct insn *insn) {
  unsigned count = (field(word, 13, 1) << 1 | field(word, 21, 1)) + 1, shift = field(word, 14, 2);
  bool replicates = shift == 3, loads = field(word, 22, 1);
  if (replicates) shift = field(word, 10, 2);
  if (!replicates && shift == 2) shift += field(word, 10, 1);
  unsigned size = 1U << shift, at = (field(word, 30, 1) << 3 | field(word, 10, 3)) & -size;
  for (unsigned i = 0; i < count; i++) {
    unsigned place = next_vector(word, i);
    if (!loads) add_copy(insn, PLACE_MEMORY, i * size, place, at, size);
    if (loads) insn->written |= place_bit(place);
    if (!loads || replicates) continue;
    add_copy(insn, place, at, PLACE_MEMORY, i * size, size);
    add_copy(insn, place, 0, place, 0, NEON_SIZE);
  }
  return count * size;
}

static uint32_t structures(uint32_t word, struct insn *insn) {
  bool in_order = true;
  unsigned size =
      field(word, 24, 1) ? single_structure(word, insn) : whole_structures(word, insn, &in_order);
  access(insn, field(word, 22, 1), at_base(word, 0, size));
  unsigned base = general_or_sp(word, 5), by = general(word, 16);
  if (field(word, 23, 1) && by == base)
    insn->written |= place_bit(base);
  else if (field(word, 23, 1))
    insn_add_adjustment(insn, base, by == PLACE_NONE ? size : 1, by);
  return in_order ? 0xbfe0e000 : 0;
}

/* Of the instructions on tags, stzg and stz2g write data. */
static uint32_t tagging(uint32_t word, struct insn *insn) {
  unsigned opcode = field(word, 22, 2), mode = field(word, 10, 2);
  unsigned size = mode && opcode % 2 ? TAG_GRANULE << opcode / 2 : 0;
  if (!mode && opcode % 2) insn->written = place_bit(general(word, 0));
  access_indexed(insn, word, false, mode, (int64_t)signed_field(word, 12, 9) * TAG_GRANULE, size);
  insn_add_zero(insn, PLACE_MEMORY, 0, size);
  return 0xffe00c00;
}

/* Such as cpy and set, which take as many bytes as they like. */
static uint32_t unbounded(uint32_t word, struct insn *insn) {
  insn->written =
      place_bit(general(word, 0)) | place_bit(general(word, 5)) | place_bit(general(word, 16));
  insn->store = (struct operand){.size = 1, .unknowable = true};
  return 0;
}

uint32_t aarch64_memory(uint32_t word, struct insn *insn) {
  bool vectors = field(word, 26, 1);
  switch (field(word, 28, 2)) {
  case 0:
    if (vectors && !(word >> 31)) return structures(word, insn);
    return vectors || field(word, 24, 1) ? unbounded(word, insn) : exclusive(word, insn);
  case 1:
    if (!field(word, 24, 1)) return literal(word, insn);
    if (word >> 24 == 0xd9 && field(word, 21, 1)) return tagging(word, insn);
    return field(word, 21, 1) || field(word, 10, 2) ? unbounded(word, insn) : single(word, insn);
  case 2: return pair(word, insn);
  default: return single(word, insn);
  }
}

/* What an SVE instruction that touches no memory writes. */
static uint32_t scalable_arithmetic(uint32_t word, struct insn *insn) {
  unsigned group = word >> 24, opcode = field(word, 12, 4), to = vector(word, 0);
  bool wide = field(word, 21, 1);
  if (group == 0x04 && wide && opcode == 5) { /* addvl, rdvl */
    insn->written = place_bit(general_or_sp(word, 0));
  } else if ((group == 0x04 && wide && opcode >= 14) ||
             (group == 0x25 && wide && opcode >> 2 == 2)) {
    insn->written = place_bit(general(word, 0));          /* It counts elements. */
  } else if (group == 0x25 && wide && opcode >> 2 == 3) { /* With an immediate. */
    insn->written = place_bit(to);
  } else if (group >> 1 != 0x12) {
    insn->written =
        place_bit(to) | (group == 0x05 && opcode >> 1 == 5 ? place_bit(general(word, 0)) : 0);
    return 0;
  }
  return 0xff20e000;
}

uint32_t aarch64_scalable(uint32_t word, unsigned vector_size, struct insn *insn) {
  if (!(word >> 31)) return scalable_arithmetic(word, insn);
  bool loads = field(word, 29, 2) != 3;
  unsigned opcode = field(word, 13, 3), to = vector(word, 0);
  bool whole = (word & 0x9fc0e000) == 0x85804000 && field(word, 29, 1) == field(word, 30, 1);
  bool contiguous = field(word, 29, 1) && field(word, 21, 2) == field(word, 23, 2);
  bool by_register = contiguous && opcode == 2;
  bool by_immediate = contiguous && opcode == (loads ? 5 : 7) && !field(word, 20, 1);

  struct operand operand = at_base(word, 0, vector_size ? vector_size : NEON_SIZE);
  if (whole)
    operand.displacement = (int64_t)(signed_field(word, 16, 6) << 3 | field(word, 10, 3));
  else if (by_immediate)
    operand.displacement = (int64_t)signed_field(word, 16, 4);
  else if (by_register)
    operand.index = general(word, 16), operand.scale = 1 << field(word, 23, 2);
  operand.displacement *= operand.size;
  operand.unknowable = !vector_size || !(whole || by_immediate || by_register);
  operand.masked = !whole;
  access(insn, loads, operand);
  if (loads) insn->written = place_bit(to);
  if (operand.unknowable) return 0;
  add_copy(insn, loads ? to : PLACE_MEMORY, 0, loads ? PLACE_MEMORY : to, 0, vector_size);
  return 0xffe0e000;
}
