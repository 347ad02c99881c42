/* What the AArch64 decoder says of control flow, operations and bytes that are no instruction.
 * tests/recorders runs the rest on a processor. */
#include "arch/insn.h"

#include "check.h"
#include "vector.h"

static struct decoder *decoder;

static struct insn decode(uint32_t word) {
  struct insn insn;
  CHECK(decoder_decode(decoder, (const uint8_t *)&word, sizeof word, 0x1000, &insn));
  return insn;
}

static void check_flow(void) {
  static const struct {
    uint32_t word;
    enum flow flow;
    uint64_t target, written;
  } cases[] = {
      {0x17ffffff, FLOW_JUMP, 0xffc, 0},        /* b .-4 */
      {0x94000004, FLOW_CALL, 0x1010, 1 << 30}, /* bl .+16 */
      {0x54ffffc1, FLOW_BRANCH, 0xff8, 0},      /* b.ne .-8 */
      {0xb4000042, FLOW_BRANCH, 0x1008, 0},     /* cbz x2, .+8 */
      {0x371fffe2, FLOW_BRANCH, 0xffc, 0},      /* tbnz w2, #3, .-4 */
      {0xd61f0200, FLOW_JUMP, 0, 0},            /* br x16 */
      {0xd63f0020, FLOW_CALL, 0, 1 << 30},      /* blr x1 */
      {0xd65f03c0, FLOW_RETURN, 0, 0},          /* ret */
      {0xd65f0bff, FLOW_RETURN, 0, 0},          /* retaa */
      {0xd4000001, FLOW_SYSCALL, 0, 1},         /* svc #0 */
      {0xd4207d00, FLOW_TRAP, 0, 0},            /* brk #1000 */
      {0x00000000, FLOW_TRAP, 0, 0},            /* udf #0 */
      {0xd503233f, FLOW_NEXT, 0, 0},            /* paciasp */
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    struct insn insn = decode(cases[i].word);
    CHECK_EQ(insn.flow, cases[i].flow);
    CHECK_EQ(insn.target, cases[i].target);
    CHECK_EQ(insn.written, cases[i].written);
  }
}

/* A patch changes operands, and leaves the operation. */
static void check_operations(void) {
  static const struct {
    uint32_t before, after;
    bool same;
  } cases[] = {
      {0x14000000, 0x17fffff0, true},  /* b, to two places */
      {0x54000001, 0x54000101, true},  /* b.ne */
      {0xd2800000, 0xd29fffe3, true},  /* movz */
      {0x91000020, 0x91004020, true},  /* add of nothing, which is shown as mov, and of 16 */
      {0x90000000, 0xf0ffffe0, true},  /* adrp */
      {0x58000000, 0x58000100, true},  /* ldr of a literal */
      {0x54000001, 0x54000000, false}, /* b.ne, b.eq */
      {0xd503201f, 0x14000004, false}, /* nop, b */
      {0x14000004, 0x94000004, false}, /* b, bl */
      {0x00000000, 0x52800000, false}, /* blank memory, movz */
      {0xd2800000, 0xf2800000, false}, /* movz, movk */
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    CHECK_EQ(decode(cases[i].before).operation == decode(cases[i].after).operation, cases[i].same);
}

static void check_vector_size(void) {
  const uint32_t store = 0xe401e401; /* st1b {z1.b}, p1, [x0, #1, mul vl] */
  CHECK(decode(store).store.unknowable && !decode(store).operation);
  decoder_set_vector_size(decoder, 32);
  struct operand operand = decode(store).store;
  CHECK(operand.masked && !operand.unknowable && operand.size == 32 && operand.displacement == 32);
}

static void check_any_word(void) {
  struct insn insn;
  CHECK(!decoder_decode(decoder, (const uint8_t *)"\x1f\x20\x03", 3, 0, &insn));
  for (uint32_t i = 0; i < 1 << 18; i++) {
    insn = decode(i * 0x9e3779b1);
    CHECK(insn.adjustment_count <= COUNT_OF(insn.adjustments));
    for (const struct lane *lane = insn.lanes; lane < insn.lanes + insn.lane_count; lane++) {
      CHECK(lane->to == PLACE_MEMORY || insn.written & place_bit(lane->to));
      CHECK(lane->to_byte + lane->size <= (lane->to < PLACE_VECTOR ? 8 : 64));
    }
  }
}

int main(void) {
  decoder = decoder_create(arch_get(ARCH_AARCH64));
  check_flow();
  check_operations();
  check_vector_size();
  check_any_word();
  decoder_destroy(decoder);
  return 0;
}
