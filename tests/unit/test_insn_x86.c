/* The x86 decoder, on every instruction of glibc's copy and fill routines and of two listings.
 * objdump says how long each is and how much it stores. Then this processor runs it on random
 * values, which must bear out all that the decoder says. */
#include "arch/insn.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "check.h"
#include "vector.h"

enum { SP = 7, PAGE = 4096, DATA = 2 * PAGE, ROUNDS = 4 };

/* A processor: its places, each 64 bytes, and the memory that an instruction can reach. */
struct state {
  uint8_t places[PLACE_MEMORY][64];
  uint8_t data[DATA];
};
static _Alignas(PAGE) struct state state __attribute__((used));
static uint8_t *slot __attribute__((used)); /* The instruction, and a return. */
static int width __attribute__((used));     /* Of a vector register. */

void run_slot(void);
__asm__(".macro move op, reg, place, out\n"
        ".if \\out; \\op %\\reg, state+64*(\\place)(%rip)\n"
        ".else; \\op state+64*(\\place)(%rip), %\\reg; .endif\n"
        ".endm\n"
        ".macro exchange out\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "  move movups, xmm\\n, 32+\\n, \\out; cmpl $32, width(%rip); jb 1f\n"
        "  move vmovups, ymm\\n, 32+\\n, \\out; je 1f\n"
        "  move vmovups, zmm\\n, 32+\\n, \\out; 1:\n"
        ".endr\n"
        "jbe 1f; .irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "  move vmovups, zmm\\n, 32+\\n, \\out\n"
        ".endr; kxnorq %k1, %k1, %k1; 1:\n"
        "place = 0; .irp reg,rax,rdx,rcx,rbx,rsi,rdi,rbp,rsp,r8,r9,r10,r11,r12,r13,r14,r15\n"
        "  .if place != 7; move mov, \\reg, place, \\out; .endif; place = place + 1\n"
        ".endr\n"
        ".endm\n"
        ".text; run_slot: .irp reg,rbx,rbp,r12,r13,r14,r15; push %\\reg; .endr\n"
        "exchange 0; call *slot(%rip); cld; exchange 1\n"
        ".irp reg,r15,r14,r13,r12,rbp,rbx; pop %\\reg; .endr; ret\n");

static const struct arch *arch;
static char line[512];
static sigjmp_buf unsupported;

#define EXPECT(condition) CHECK((condition) || !fputs(line, stderr))

static void on_illegal(int signal) { siglongjmp(unsupported, signal); }

static struct registers registers_in(const struct state *from) {
  struct registers registers = {0};
  for (unsigned i = 0; i < 16; i++)
    if (i != SP) register_set(&registers, i, arch_integer(arch, from->places[i], 8));
  return registers;
}

static void set(unsigned reg, uint64_t value) {
  if (reg != REGISTER_NONE) memcpy(state.places[reg], &value, sizeof value);
}

/* Points an operand at an aligned place in the data, and gives the offset. -1 if it cannot. */
static int64_t aim(const struct operand *operand, unsigned offset) {
  if (operand->base == REGISTER_NONE || operand->base == SP || operand->base == operand->index ||
      operand->thread_local)
    return -1;
  set(operand->index, 64);
  set(operand->base, (uintptr_t)state.data + offset - operand->displacement -
                         (operand->index == REGISTER_NONE ? 0 : 64 * operand->scale));
  return offset;
}

static void check_lane(const struct lane *lane, unsigned byte, const uint8_t *const *before,
                       uint8_t result) {
  if (!lane) return;
  unsigned at = byte - lane->to_byte;
  int from = lane->from == PLACE_NONE ? -1 : before[lane->from][lane->from_byte + at];
  int other = lane->other == PLACE_NONE ? -1 : before[lane->other][lane->other_byte + at];
  if (lane->kind == LANE_ZERO) EXPECT(result == 0);
  if (lane->kind == LANE_MOVE) EXPECT(result == from);
  if (lane->kind == LANE_EITHER) EXPECT(result == from || result == other);
}

/* False if the instruction cannot be run here. */
static bool check_by_running(const struct insn *insn, const char *text) {
  if (insn->flow != FLOW_NEXT || strstr(text, "sp") || strstr(text, "push") ||
      strstr(text, "pop") || strstr(text, "rip") || strstr(text, "xtest"))
    return false;
  static struct state before;
  for (size_t i = 0; i < sizeof state.places; i++) ((uint8_t *)state.places)[i] = random();
  for (size_t i = 0; i < 256; i++) state.data[PAGE - 64 + i] = random();
  bool moves = insn->string && insn->store.size;
  int64_t stored = insn->store.size ? aim(&insn->store, PAGE) : 0;
  int64_t loaded = insn->load.size ? aim(&insn->load, moves ? PAGE + 64 : PAGE) : 0;
  if (stored < 0 || loaded < 0) return false;
  set(insn->counter, 1);
  before = state;
  if (sigsetjmp(unsupported, true)) return false;
  run_slot();

  const uint8_t *inputs[PLACE_MEMORY + 1] = {[PLACE_MEMORY] = before.data + loaded};
  for (unsigned place = 0; place < PLACE_MEMORY; place++) inputs[place] = before.places[place];
  for (unsigned place = 0; place < PLACE_MEMORY; place++) {
    unsigned size = place < PLACE_VECTOR ? 8 : strstr(text, "vzeroupper") ? 16 : width;
    if (!(insn->written & place_bit(place)))
      EXPECT(!memcmp(inputs[place], state.places[place], size));
    for (unsigned byte = 0; insn->written & place_bit(place) && byte < size; byte++)
      check_lane(insn_lane(insn, place, byte), byte, inputs, state.places[place][byte]);
  }
  for (unsigned byte = 0; byte < insn->store.size; byte++) {
    check_lane(insn_lane(insn, PLACE_MEMORY, byte), byte, inputs, state.data[stored + byte]);
    state.data[stored + byte] = before.data[stored + byte];
  }
  EXPECT(!memcmp(before.data, state.data, DATA));

  struct registers was = registers_in(&before), undone = registers_in(&state);
  insn_undo(arch, insn, &undone);
  for (unsigned i = 0; i < 16; i++)
    EXPECT(!register_known(&undone, i) || undone.value[i] == was.value[i]);
  return true;
}

/* By objdump's text, such as "vmovdqu YMMWORD PTR [rdi],ymm0". */
static unsigned listed_store(const char *text) {
  static const char *const sizes[] = {" BYTE",    " WORD",    " DWORD",  " QWORD",
                                      " XMMWORD", " YMMWORD", " ZMMWORD"};
  for (unsigned i = 0; i < COUNT_OF(sizes); i++) {
    const char *size = strstr(text, sizes[i]);
    if (size && size < text + strcspn(text, ",")) return 1U << i;
  }
  return 0;
}

struct tally {
  unsigned listed, stores, ran;
};

/* `source` is a shell command that leaves object files in the working directory. */
static struct tally check_listing(const char *source, bool all_have_lanes) {
  char command[512];
  snprintf(command, sizeof command,
           "root=$PWD && d=$(mktemp -d) && trap 'rm -r \"$d\"' EXIT && cd \"$d\" && %s && "
           "objdump -d -M intel --insn-width=15 --no-addresses *.o | grep '^\t' | sort -u",
           source);
  FILE *listing = popen(command, "r");
  struct decoder *decoder = decoder_create(arch);
  struct tally tally = {0};
  for (; fgets(line, sizeof line, listing); tally.listed++) {
    const char *text = strrchr(line, '\t');
    size_t size = 0;
    for (char *at = line + 1; *at != ' ' && at < text; at++) slot[size++] = strtoul(at, &at, 16);
    memset(slot + size, 0xc3, INSN_MAX_SIZE);
    struct insn insn, cut;
    EXPECT(decoder_decode(decoder, slot, INSN_MAX_SIZE, (uintptr_t)slot, &insn));
    EXPECT(insn.size == size && !decoder_decode(decoder, slot, size - 1, 0, &cut));
    if ((strstr(text, "mov") || strstr(text, "stos")) && listed_store(text)) {
      EXPECT(insn.store.size == listed_store(text));
      EXPECT(strstr(text, ",0x") || insn_lane(&insn, PLACE_MEMORY, insn.store.size - 1));
      tally.stores++;
    }
    if (all_have_lanes) EXPECT(insn.lane_count);
    bool ran = true;
    for (int round = 0; round < ROUNDS && ran; round++) ran = check_by_running(&insn, text);
    tally.ran += ran;
  }
  CHECK(!pclose(listing));
  decoder_destroy(decoder);
  printf("%u instructions, %u stores, %u run\n", tally.listed, tally.stores, tally.ran);
  return tally;
}

/* What cannot be run in the slot: the stack, control flow and 32-bit code. */
static void check_by_table(enum arch_id id) {
  const struct arch *machine = arch_get(id);
  const unsigned word = machine->word_size;
  const struct {
    const char *bytes;
    enum flow flow;
    uint64_t target, stored, stack_before; /* With the stack pointer at 0x800 afterwards. */
  } cases[] = {
      {"\x55", FLOW_NEXT, 0, 0x800, 0x800 + word},
      {"\x5d", FLOW_NEXT, 0, 0, 0x800 - word},
      {"\xc3", FLOW_RETURN, 0, 0, 0x800 - word},
      {"\xe8\xfb\xff\xff\xff", FLOW_CALL, 0x1000, 0x800, 0x800 + word},
      {"\xff\xe0", FLOW_JUMP, 0, 0, 0x800},
      {"\x75\x10", FLOW_BRANCH, 0x1012, 0, 0x800},
      {"\xcd\x80", FLOW_SYSCALL, 0, 0, 0x800},
      {"\x0f\x0b", FLOW_TRAP, 0, 0, 0x800},
      {"\x0f\x11\x44\x24\xf0", FLOW_NEXT, 0, 0x7f0, 0x800},
  };
  struct decoder *decoder = decoder_create(machine);
  for (unsigned i = 0; i < COUNT_OF(cases); i++) {
    struct insn insn;
    size_t size = strlen(cases[i].bytes);
    CHECK(decoder_decode(decoder, (const uint8_t *)cases[i].bytes, size, 0x1000, &insn));
    CHECK(insn.size == size && insn.flow == cases[i].flow && insn.target == cases[i].target);
    struct registers registers = {0};
    uint64_t stored = 0;
    register_set(&registers, machine->sp, 0x800);
    insn_undo(machine, &insn, &registers);
    CHECK_EQ(registers.value[machine->sp], cases[i].stack_before);
    operand_address(machine, &insn.store, &registers, &stored);
    CHECK_EQ(stored, cases[i].stored);
  }

  for (int round = 0; round < 20000; round++) {
    struct insn insn;
    size_t size = 1 + random() % INSN_MAX_SIZE;
    uint8_t *bytes = malloc(size);
    for (size_t i = 0; i < size; i++) bytes[i] = random();
    if (round % 2) bytes[0] = "\x62\xc4\xc5\x0f"[random() % 4];
    CHECK(!decoder_decode(decoder, bytes, size, 0, &insn) || (insn.size && insn.size <= size));
    free(bytes);
  }
  decoder_destroy(decoder);
}

/* Where the plain sum of the operand's registers is not the address, none may be given. */
static void check_unknowable_stores(void) {
  static const char *const stores[] = {
      "\x67\x88\x07",                 /* mov [edi], al */
      "\x67\x88\x05\x01\x01\x01\x01", /* mov [eip+N], al */
      "\x48\x0f\xab\x0f",             /* bts [rdi], rcx */
  };
  struct decoder *decoder = decoder_create(arch);
  struct registers registers = {.known = UINT32_MAX};
  struct insn insn;
  uint64_t address;
  for (unsigned i = 0; i < COUNT_OF(stores); i++) {
    CHECK(decoder_decode(decoder, (const uint8_t *)stores[i], strlen(stores[i]), 0, &insn));
    CHECK(insn.store.size && !operand_address(arch, &insn.store, &registers, &address));
  }
  /* vpmovqb [rdi], zmm1 */
  CHECK(decoder_decode(decoder, (const uint8_t *)"\x62\xf2\x7e\x48\x32\x0f", 6, 0, &insn));
  CHECK(!insn.operation || insn.store.size == 8);
  decoder_destroy(decoder);
}

int main(void) {
  arch = arch_get(ARCH_X86_64);
  width = __builtin_cpu_supports("avx512bw") ? 64 : __builtin_cpu_supports("avx") ? 32 : 16;
  slot = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGILL, on_illegal);
  srandom(1);
  struct tally glibc = check_listing("a=$(cc -print-file-name=libc.a) && "
                                     "ar x $a $(ar t $a | grep -E '^mem(move|cpy|set)-')",
                                     false);
  CHECK(glibc.stores > 200 && glibc.ran > 300);
  CHECK(check_listing("as \"$root/tests/unit/x86_moves.s\" -o moves.o", true).ran > 80);
  CHECK(check_listing("as \"$root/tests/unit/x86_others.s\" -o others.o", false).ran);
  check_unknowable_stores();
  check_by_table(ARCH_X86_64);
  check_by_table(ARCH_X86);
}
