/* AArch64: control flow, and the choice of a group. capstone is not used: version 4 knows neither
 * the atomics nor SVE, and both versions name one operation by several aliases. */
#include "arch/insn_aarch64.h"

/* What `dc zva` clears on every core but A64FX. glibc uses it for no other size. */
enum { ZEROED_BLOCK = 64 };

static uint32_t system_instruction(uint32_t word, struct insn *insn) {
  insn->padding = word == 0xd503201f;
  if (field(word, 21, 1)) insn->written = place_bit(general(word, 0));
  uint32_t operation = word & ~UINT32_C(31);
  if (operation == 0xd50b7420 || operation == 0xd50b7480) { /* dc zva, dc gzva */
    insn->store = (struct operand){
        .size = ZEROED_BLOCK, .base = general(word, 0), .index = REGISTER_NONE, .aligned = true};
    insn_add_zero(insn, PLACE_MEMORY, 0, ZEROED_BLOCK);
  }
  return 0xffffffe0;
}

static uint32_t branch(struct insn *insn, enum flow flow, uint64_t words, uint32_t operation) {
  insn->flow = flow;
  insn->target = insn->address + 4 * words;
  return operation;
}

static uint32_t control(uint32_t word, struct insn *insn) {
  if (field(word, 26, 5) == 0x05) {
    if (word >> 31) insn->written = place_bit(LINK);
    return branch(insn, word >> 31 ? FLOW_CALL : FLOW_JUMP, signed_field(word, 0, 26), 0xfc000000);
  }
  if (field(word, 25, 6) == 0x1a)
    return branch(insn, FLOW_BRANCH, signed_field(word, 5, 19), 0xff000000);
  if (field(word, 25, 6) == 0x1b)
    return branch(insn, FLOW_BRANCH, signed_field(word, 5, 14), 0x7f000000);
  if (word >> 24 == 0x54) return branch(insn, FLOW_BRANCH, signed_field(word, 5, 19), 0xff00001f);
  if (word >> 24 == 0xd4) {
    insn->flow = (word & 0xffe0001f) == 0xd4000001 ? FLOW_SYSCALL : FLOW_TRAP;
    if (insn->flow == FLOW_SYSCALL) insn->written = place_bit(0);
    return 0xffe0001f;
  }
  if (word >> 24 == 0xd5) return system_instruction(word, insn);
  if (word >> 25 != 0x6b) return 0;
  static const uint8_t flows[] = {FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_TRAP};
  insn->flow = flows[field(word, 21, 2)];
  if (insn->flow == FLOW_CALL) insn->written = place_bit(LINK);
  return 0xfffffc00;
}

static uint32_t describe(uint32_t word, unsigned vector_size, struct insn *insn) {
  unsigned group = field(word, 25, 4);
  if (word >> 16 == 0) return insn->flow = FLOW_TRAP, 0xffff0000;
  if (group == 2) return aarch64_scalable(word, vector_size, insn);
  if (group >> 1 == 4) return aarch64_immediate(word, insn);
  if (group >> 1 == 5) return control(word, insn);
  if ((group & 5) == 4) return aarch64_memory(word, insn);
  if ((group & 7) == 5) return aarch64_scalar(word, insn);
  if ((group & 7) == 7) return aarch64_vector(word, insn);
  insn->written = place_bit(general(word, 0)) | place_bit(vector(word, 0));
  return 0;
}

static bool decode(struct decoder *decoder, const uint8_t *bytes, size_t size, struct insn *insn) {
  if (size < 4) return false;
  uint32_t word = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
  uint32_t mask = describe(word, decoder->vector_size, insn);
  insn->size = 4;
  /* A prime, so that operations which differ in one field of up to 15 bits never meet. */
  insn->operation = mask ? 1 + (word & mask) % 65521 : 0;
  return true;
}

/* Results come in x0, x1 and v0 to v3. */
const struct insn_backend aarch64_backend = {
    .convention = {3 | UINT64_C(15) << PLACE_VECTOR, 4, 4, true}, .decode = decode};
