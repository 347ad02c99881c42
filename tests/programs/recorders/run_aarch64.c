/* Runs AArch64 instructions on random values, which must bear out all that the decoder says. Each
 * line of input is a word in hex and its text. Prints the lines that fail, and then some counts. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "arch/insn_backend.h"

enum { SP = 31, PLACE_BYTES = 64, DATA = 512, MIDDLE = 256, PAGE = 4096, ROUNDS = 2 };

struct state {
  uint8_t places[PLACE_MEMORY][PLACE_BYTES];
  uint8_t data[DATA];
};
static _Alignas(PAGE) struct state state __attribute__((used));
static uint64_t kept[2] __attribute__((used)); /* The caller's stack and thread pointers. */
static long vector_size __attribute__((used)); /* 0 without SVE. */

/* No register is left to point at the state, so the thread pointer stands in for x0. */
void run_slot(void);
extern uint32_t slot;
__asm__(
    ".arch_extension sve; .global slot\n"
    ".macro vectors op; adrp x1, vector_size; ldr x2, [x1, :lo12:vector_size]\n"
    ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    "  add x1, x0, 64 * (32 + \\n); cbz x2, 1f; \\op z\\n, [x1]; b 2f; 1: \\op q\\n, [x1]; 2:\n"
    ".endr; cbz x2, 1f; .irp p,p0.b,p1.b,p2.b,p3.b,p4.b,p5.b,p6.b,p7.b; ptrue \\p; .endr; 1:\n"
    ".endm\n"
    ".macro general op\n"
    ".irp n,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
    "  \\op x\\n, [x0, 64 * \\n]\n"
    ".endr; .endm\n"
    ".macro saved op; .irp n,19,20,21,22,23,24,25,26,27,28,29,30\n"
    "  \\op x\\n, [sp, 8 * (\\n - 19)]\n"
    ".endr; .irp n,8,9,10,11,12,13,14,15; \\op d\\n, [sp, 8 * (\\n + 4)]; .endr; .endm\n"
    ".text; .balign 4096; run_slot: sub sp, sp, 160; saved str\n"
    "adrp x0, kept; add x0, x0, :lo12:kept; mov x1, sp; mrs x2, tpidr_el0; stp x1, x2, [x0]\n"
    "adrp x0, state; vectors ldr; ldr x1, [x0, 64 * 31]; mov sp, x1; general ldr; ldr x0, [x0]\n"
    "b slot; .balign 4096; slot: nop; b 3f; .balign 4096; 3:\n"
    "msr tpidr_el0, x0; adrp x0, state; general str; mrs x1, tpidr_el0; str x1, [x0]\n"
    "mov x1, sp; str x1, [x0, 64 * 31]; vectors str\n"
    "adrp x0, kept; add x0, x0, :lo12:kept; ldp x1, x2, [x0]; mov sp, x1; msr tpidr_el0, x2\n"
    "saved ldr; add sp, sp, 160; ret\n");

static const struct arch arch = {.word_size = 8};
static sigjmp_buf escape;

static volatile bool in_slot;

static void on_signal(int signal) {
  if (!in_slot) abort();
  in_slot = false;
  siglongjmp(escape, signal);
}

static uint64_t *general(struct state *of, unsigned number) {
  return (uint64_t *)of->places[number];
}

static struct registers registers_in(struct state *from) {
  struct registers registers = {0};
  for (unsigned i = 0; i < REGISTER_LIMIT; i++) register_set(&registers, i, *general(from, i));
  return registers;
}

/* Makes the access land in the middle of the data, if the decoder is right about it. */
static bool aim(const struct operand *operand) {
  if (operand->base == REGISTER_NONE || operand->base == operand->index) return false;
  if (operand->index != REGISTER_NONE && !operand->index_is_32)
    *general(&state, operand->index) %= PAGE;
  *general(&state, operand->base) = 0;
  struct registers registers = registers_in(&state);
  uint64_t offset;
  if (!operand_address(&arch, operand, &registers, &offset)) return false;
  *general(&state, operand->base) = (uintptr_t)state.data + MIDDLE - offset + operand->aligned;
  return true;
}

static const uint8_t *bytes_in(const struct state *of, unsigned place) {
  return place == PLACE_MEMORY ? of->data + MIDDLE : of->places[place];
}

static const char *check_lanes(const struct insn *insn, const struct state *before) {
  for (const struct lane *lane = insn->lanes; lane < insn->lanes + insn->lane_count; lane++)
    for (unsigned i = 0; i < lane->size; i++) {
      if (insn_lane(insn, lane->to, lane->to_byte + i) != lane) continue;
      uint8_t got = bytes_in(&state, lane->to)[lane->to_byte + i];
      if (lane->kind == LANE_ZERO && got) return "a byte is not zero";
      bool moved =
          lane->from != PLACE_NONE && got == bytes_in(before, lane->from)[lane->from_byte + i];
      if (lane->kind == LANE_MOVE && !moved) return "a byte was not moved";
      if (lane->kind == LANE_EITHER && !moved && lane->from != PLACE_NONE &&
          lane->other != PLACE_NONE && got != bytes_in(before, lane->other)[lane->other_byte + i])
        return "a byte is neither";
    }
  return NULL;
}

static const char *check_rest(const struct insn *insn, struct state *before) {
  for (unsigned place = 0; place < PLACE_MEMORY; place++)
    if (!(insn->written >> place & 1) &&
        memcmp(state.places[place], before->places[place], PLACE_BYTES) != 0)
      return "another register was written";
  for (unsigned i = 0; i < DATA; i++)
    if (i - MIDDLE >= insn->store.size && state.data[i] != before->data[i])
      return "other memory was written";
  struct registers undone = registers_in(&state), original = registers_in(before);
  uint64_t address;
  if (insn->computed_address.size == 8 && insn->written &&
      operand_address(&arch, &insn->computed_address, &original, &address) &&
      address != undone.value[__builtin_ctzll(insn->written)])
    return "the computed address differs";
  insn_undo(&arch, insn, &undone);
  for (unsigned i = 0; i < REGISTER_LIMIT; i++)
    if (register_known(&undone, i) && undone.value[i] != original.value[i])
      return "it was undone wrongly";
  return NULL;
}

/* NULL if all is well. Clears `ran` if this processor lacks it, or its access cannot be aimed. */
static const char *check(const struct insn *insn, const char *text, bool *ran) {
  static uint64_t seed = 1;
  static struct state before;
  for (uint64_t *word = (uint64_t *)&state; word < (uint64_t *)(&state + 1); word++)
    seed = seed * 6364136223846793005U + 1442695040888963407U, *word = seed ^ seed >> 29;
  const struct operand *access = insn->store.size ? &insn->store : &insn->load;
  if (!(*ran = !access->size || aim(access))) return NULL;
  if (!strncmp(text, "cas", 3) && insn->written) /* So that the comparison holds. */
    for (const struct lane *lane = insn->lanes; lane < insn->lanes + insn->lane_count; lane++)
      if (lane->from == PLACE_MEMORY)
        memcpy(state.data + MIDDLE + lane->from_byte, state.places[lane->to], lane->size);
  before = state;
  int signal = sigsetjmp(escape, true);
  if (signal) return (*ran = signal != SIGILL) ? "it faulted" : NULL;
  in_slot = true;
  run_slot();
  in_slot = false;
  /* With no load before it, a store-exclusive fails. */
  bool fails = !strncmp(text, "stx", 3) || !strncmp(text, "stlx", 4);
  const char *fault = fails ? NULL : check_lanes(insn, &before);
  return fault ? fault : check_rest(insn, &before);
}

static void prepare(void) {
  static char stack[1 << 16];
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigaction(SIGILL, &action, NULL);
  sigaction(SIGSEGV, &action, NULL);
  sigaction(SIGBUS, &action, NULL);
  mprotect(&slot, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
  int lengths = prctl(PR_SVE_GET_VL);
  vector_size = lengths < 0 ? 0 : lengths & PR_SVE_VL_LEN_MASK;
}

int main(void) {
  prepare();
  unsigned run = 0, with_lanes = 0;
  char line[256], *text;
  while (fgets(line, sizeof line, stdin)) {
    slot = strtoul(line, &text, 16);
    __builtin___clear_cache((char *)&slot, (char *)(&slot + 1));
    struct insn insn = {.address = (uintptr_t)&slot, .counter = REGISTER_NONE};
    aarch64_backend.decode(&(struct decoder){.vector_size = vector_size}, (const uint8_t *)&slot,
                           sizeof slot, &insn);
    bool ran = insn.flow == FLOW_NEXT;
    const char *fault = NULL;
    for (int round = 0; round < ROUNDS && ran && !fault; round++)
      fault = check(&insn, text + 1, &ran);
    /* Every byte that a plain store writes must lead somewhere. */
    for (unsigned i = 0; ran && insn.operation && i < insn.store.size; i++)
      if (!insn_lane(&insn, PLACE_MEMORY, i)) fault = "a stored byte has no lane";
    if (fault) printf("%s: %s", fault, line);
    run += ran;
    with_lanes += ran && insn.lane_count;
  }
  printf("%u %u\n", run, with_lanes);
  return 0;
}
