/* Trap filters, compiled and then run as gdb's manual says that agent expressions run. */
#include "rr/condition.h"

#include "check.h"

enum { PC_NUMBER = 300, ENDS = 128 };

/* The remote protocol's register N is DWARF's 15 - N. */
static uint64_t run(const uint8_t *code, size_t size, const struct registers *registers) {
  uint64_t stack[8];
  unsigned depth = 0;
  for (const uint8_t *end = code + size;;) {
    CHECK(code < end && depth < COUNT_OF(stack));
    unsigned opcode = *code++;
    uint64_t operand = 0;
    if (opcode >= 0x22 && opcode <= 0x26) {
      for (int i = opcode == 0x26 ? 2 : 1 << (opcode - 0x22); i--;)
        operand = operand << 8 | *code++;
      if (opcode == 0x26) {
        CHECK(operand == PC_NUMBER || operand < 16);
        operand = operand == PC_NUMBER ? registers->pc : registers->value[15 - operand];
      }
      stack[depth++] = operand;
      continue;
    }
    CHECK(depth);
    uint64_t b = stack[--depth];
    if (opcode == 0x27) return b;
    if (opcode == 0x0e) {
      stack[depth++] = !b;
      continue;
    }
    CHECK(depth);
    uint64_t *a = &stack[depth - 1];
    switch (opcode) {
    case 0x02: *a += b; break;
    case 0x03: *a -= b; break;
    case 0x04: *a *= b; break;
    case 0x0f: *a &= b; break;
    case 0x10: *a |= b; break;
    case 0x13: *a = *a == b; break;
    case 0x15: *a = *a < b; break;
    default: CHECK_EQ(opcode, 0x27);
    }
  }
}

static struct replay_description description = {.pc = {PC_NUMBER, 0, 8}};

static bool stops(enum arch_id arch, struct trap_filter filter, const struct registers *registers) {
  struct link link = {0};
  condition_append(&link, arch_get(arch), &description, &filter);
  CHECK(!link.broken && vector_push(&link.outgoing, '\0'));
  bool stopped = true;
  if (*link.outgoing.items) {
    char *hex;
    uint8_t code[8192];
    CHECK(!strncmp(link.outgoing.items, ";X", 2));
    size_t size = strtoul(link.outgoing.items + 2, &hex, 16);
    CHECK(*hex == ',' && link_unhex(hex + 1, code, sizeof code) == size);
    stopped = run(code, size, registers);
  }
  link_deinit(&link);
  return stopped;
}

static uint64_t random_word(void) { return (uint64_t)random() << 40 ^ random() << 20 ^ random(); }

int main(void) {
  for (unsigned i = 0; i < 16; i++) description.registers[i].number = 15 - i;
  srandom(1);
  struct registers registers = {0};
  uint64_t ends[ENDS];
  for (unsigned i = 0; i < ENDS; i++) ends[i] = random_word();
  for (unsigned round = 0; round < ENDS; round++) {
    for (unsigned i = 0; i < 16; i++) register_set(&registers, i, random_word());
    registers.pc = ends[round];
    CHECK(stops(ARCH_X86_64, (struct trap_filter){FILTER_NONE, .low = 0}, &registers));

    struct trap_filter loads = {FILTER_NOT_AFTER, .ends = ends, .end_count = round};
    CHECK(stops(ARCH_X86_64, loads, &registers));
    loads.end_count = ENDS;
    CHECK(!stops(ARCH_X86_64, loads, &registers));
    /* There the pc is not yet past the access. */
    description.convention.watch_stops_early = true;
    CHECK(stops(ARCH_AARCH64, loads, &registers));
    description.convention.watch_stops_early = false;

    struct trap_filter sum = {FILTER_SUM_WITHIN, .base = round % 16, .scale = 1 << round % 4,
                              .index = round % 3 ? round / 16 : REGISTER_NONE, .extent = 10};
    uint64_t address = registers.value[sum.base];
    if (round % 3) address += registers.value[sum.index] * sum.scale;
    for (int past = -1; past <= 10; past++) {
      sum.low = address - past;
      CHECK_EQ(stops(ARCH_X86_64, sum, &registers), past >= 0 && past < 10);
      sum.low = (uint32_t)sum.low;
      CHECK_EQ(stops(ARCH_X86, sum, &registers), past >= 0 && past < 10);
    }

    struct trap_filter digest = {FILTER_DIGEST, .mask = random() & 0xffff};
    digest.low = registers_digest(&registers, digest.mask);
    CHECK(stops(ARCH_X86_64, digest, &registers));
    registers.value[round % 16]++;
    CHECK_EQ(stops(ARCH_X86_64, digest, &registers), !(digest.mask >> round % 16 & 1));
  }
}
