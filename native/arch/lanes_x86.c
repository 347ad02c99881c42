/* x86 and x86-64: where each byte of an instruction's result came from. */
#include "arch/insn_x86.h"

#include <string.h>

static unsigned smaller(unsigned a, unsigned b) { return a < b ? a : b; }

static void add_move(struct insn *insn, const struct x86_part *to, unsigned to_byte,
                     const struct x86_part *from, unsigned from_byte, unsigned size) {
  insn_add_move(insn, to->place, to->byte + to_byte, from->place, from->byte + from_byte, size);
}

static void add_pair(struct insn *insn, enum lane_kind kind, const struct x86_part *to,
                     const struct x86_part *a, const struct x86_part *b) {
  insn_add_lane(insn, (struct lane){kind, to->place, a->place, b->place, to->byte, a->byte, b->byte,
                                    to->size});
}

/* A mask of whole bytes keeps or clears each; other bits make a merge. */
static void add_masked(struct insn *insn, const struct x86_part *to, uint64_t mask, uint8_t keeps) {
  for (unsigned i = 0; i < to->size && i < 8; i++) {
    uint8_t bits = mask >> 8 * i;
    unsigned at = to->byte + i;
    if (bits == keeps)
      add_move(insn, to, i, to, i, 1);
    else if (bits == 0)
      insn_add_zero(insn, to->place, at, 1);
    else
      insn_add_lane(insn,
                    (struct lane){LANE_MERGE, to->place, to->place, PLACE_NONE, at, at, 0, 1});
  }
}

static void add_shift(const struct x86_parts *parts, struct insn *insn) {
  const struct x86_part *to = parts->part, *count = &parts->part[parts->count - 1];
  const struct x86_part *from = &parts->part[parts->count == 3];
  if (!count->immediate && parts->count > 1 && x86_named(parts->name, "shr* sar*"))
    add_pair(insn, LANE_SHIFT, to, from, count);
  if (!count->immediate || count->value <= 0 || count->value % 8 || count->value / 8 >= to->size)
    return;
  unsigned by = count->value / 8, rest = to->size - by;
  if (x86_named(parts->name, "shl sal rol")) {
    add_move(insn, to, by, from, 0, rest);
    if (parts->name[0] == 'r') add_move(insn, to, 0, from, rest, by);
    insn_add_zero(insn, to->place, to->byte, by);
  } else {
    add_move(insn, to, 0, from, by, rest);
    if (parts->name[0] == 'r') add_move(insn, to, rest, from, 0, by);
    if (!x86_named(parts->name, "sar")) insn_add_zero(insn, to->place, to->byte + rest, by);
  }
}

static void add_scalar(const struct x86_parts *parts, struct insn *insn) {
  const struct x86_part *to = &parts->part[0], *from = &parts->part[parts->count - 1];
  const char *name = parts->name;
  const struct operand *sum = &insn->computed_address;
  if (x86_named(name, "mov movabs movzx movsx movsxd movnti movdiri cmpxchg")) {
    add_move(insn, to, 0, from, 0, smaller(to->size, from->size));
    if (x86_named(name, "movzx")) insn_add_zero(insn, to->place, from->size, to->size - from->size);
    if (from->immediate && !from->value) insn_add_zero(insn, to->place, to->byte, to->size);
  } else if (x86_named(name, "xchg")) {
    add_move(insn, to, 0, from, 0, to->size);
    add_move(insn, from, 0, to, 0, to->size);
  } else if (x86_named(name, "cmov*")) {
    add_pair(insn, LANE_EITHER, to, from, to);
  } else if (x86_named(name, "xor sub") && to->place == from->place && to->byte == from->byte) {
    insn_add_zero(insn, to->place, to->byte, to->size);
  } else if (x86_named(name, "and or") && from->immediate) {
    add_masked(insn, to, from->value, name[0] == 'a' ? 0xff : 0);
  } else if (x86_named(name, "or")) {
    add_pair(insn, LANE_MERGE, to, to, from);
  } else if (x86_named(name, "and andn")) {
    add_pair(insn, LANE_MERGE, to, &parts->part[parts->count - 2], from);
    insn->masks = x86_named(name, "and");
  } else if (x86_named(name, "add sub xor xadd inc dec not neg")) {
    const struct x86_part none = {.place = PLACE_NONE};
    add_pair(insn, LANE_ALTER, to, to, parts->count > 1 ? from : &none);
  } else if (sum->size) {
    unsigned index = sum->scale == 1 ? sum->index : PLACE_NONE;
    insn_add_lane(insn, (struct lane){LANE_ALTER, to->place, sum->base, index, 0, 0, 0, to->size});
  } else if (x86_named(name, "shl sal shr sar rol ror rorx shrx sarx")) {
    add_shift(parts, insn);
  } else if (x86_named(name, "bswap movbe")) {
    for (unsigned i = 0; i < to->size; i++) add_move(insn, to, i, from, to->size - 1 - i, 1);
  }
}

/* palignr, in each 16 bytes: the high operand above the low one, shifted down. */
static void add_aligned(struct insn *insn, const struct x86_part *to, const struct x86_part *high,
                        const struct x86_part *low, unsigned by) {
  for (unsigned at = 0; at < to->size && by <= 16; at += 16) {
    add_move(insn, to, at, low, at + by, 16 - by);
    add_move(insn, to, at + 16 - by, high, at, by);
  }
}

static unsigned element_size(const char *name) {
  switch (name[strlen(name) - 1]) {
  case 'b': return 1;
  case 'w': return 2;
  case 'd': return 4;
  default: return 8;
  }
}

static void add_vector(const struct x86_parts *parts, struct insn *insn) {
  const char *name = parts->name + (parts->name[0] == 'v');
  unsigned count = parts->count;
  unsigned immediate = parts->part[count - 1].immediate ? parts->part[--count].value & 0xff : 0;
  if (!count) return;
  /* With three operands the result is made from the last two; with two, from both. */
  const struct x86_part *to = parts->part, *from = &parts->part[count - 1];
  const struct x86_part *rest = count > 2 ? &parts->part[count - 2] : to;
  bool stores = to->place == PLACE_MEMORY, between_registers = !stores && !insn->load.size;

  if (x86_named(name, "movd movq") || (x86_named(name, "movss movsd") && !between_registers)) {
    unsigned size = x86_named(name, "movss") ? 4 : x86_named(name, "movsd movq") ? 8 : 0;
    if (!size) size = smaller(8, smaller(to->size, from->size));
    add_move(insn, to, 0, from, 0, size);
    if (!stores && to->size > size) insn_add_zero(insn, to->place, size, to->size - size);
  } else if (x86_named(name, "movss movsd movlps movlpd movhlps")) {
    unsigned size = x86_named(name, "movss") ? 4 : 8;
    add_move(insn, to, 0, from, x86_named(name, "movhlps") ? 8 : 0, size);
    if (!stores) add_move(insn, to, size, rest, size, 16 - size);
  } else if (x86_named(name, "movhps movhpd movlhps punpcklqdq unpcklpd") && to->size <= 16) {
    add_move(insn, to, stores ? 0 : 8, from, stores ? 8 : 0, 8);
    if (!stores) add_move(insn, to, 0, rest, 0, 8);
  } else if (x86_named(name, "movdq* movap* movup* movnt* lddqu maskmov* pmaskmov*")) {
    if (parts->masked && !stores)
      add_pair(insn, LANE_SHUFFLE, to, from, to);
    else
      add_move(insn, to, 0, from, 0, to->size);
  } else if (x86_named(name, "palignr")) {
    add_aligned(insn, to, rest, from, immediate);
  } else if (x86_named(name, "psrldq pslldq") && to->size == 16 && immediate < 16) {
    bool down = name[2] == 'r';
    add_move(insn, to, down ? 0 : immediate, from, down ? immediate : 0, 16 - immediate);
    insn_add_zero(insn, to->place, 0, 16);
  } else if (x86_named(name, "pinsr* inserti* insertf*")) {
    unsigned size = name[0] == 'p' ? element_size(name) : from->size;
    if (!size || size > to->size) return;
    add_move(insn, to, immediate * size % to->size, from, 0, size);
    add_move(insn, to, 0, rest, 0, to->size);
  } else if (x86_named(name, "pextr* extract*")) {
    unsigned size = name[0] == 'p' ? element_size(name) : to->size;
    if (from->size) add_move(insn, to, 0, from, immediate * size % from->size, size);
  } else if (x86_named(name, "pxor* xorp*") && from->place == rest->place) {
    insn_add_zero(insn, to->place, 0, to->size);
  } else if (x86_named(name, "pxor* xorp* padd* psub*")) {
    add_pair(insn, LANE_ALTER, to, rest, from);
  } else if (x86_named(name, "por* orp* pand* andp* andnp*")) {
    add_pair(insn, LANE_MERGE, to, rest, from);
  } else if (x86_named(name, "pshufd pshufl* pshufh* permq permpd")) {
    add_pair(insn, LANE_SHUFFLE, to, from, from);
  } else if (x86_named(name, "pshufb shuf* perm* punpck* unpck* pack* pblend* blend* align*")) {
    add_pair(insn, LANE_SHUFFLE, to, rest, from);
  }
}

void x86_add_lanes(const struct x86_parts *parts, struct insn *insn) {
  const struct x86_part *to = parts->part;
  bool vector = false;
  for (unsigned i = 0; i < parts->count; i++)
    vector |= parts->part[i].place >= PLACE_VECTOR && parts->part[i].place < PLACE_MEMORY;
  if (vector)
    add_vector(parts, insn);
  else
    add_scalar(parts, insn);

  /* Writing 8 or 16 bits of a register keeps the rest, and writing 32 clears it. */
  if (to->place >= REGISTER_LIMIT) return;
  unsigned end = to->byte + to->size;
  if (to->size == 4) insn_add_zero(insn, to->place, 4, 4);
  if (to->size < 4) {
    insn_add_move(insn, to->place, 0, to->place, 0, to->byte);
    insn_add_move(insn, to->place, end, to->place, end, 8 - end);
  }
}
