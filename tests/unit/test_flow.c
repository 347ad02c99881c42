/* Reading code backwards, with no recording: what can the byte that is stored have been? */
#include "copy/flow.h"

#include "own_stack.h"

/* Each case is a function. Its last instruction but one stores the byte that is followed, al. */
#define CASES(X)                                                                                   \
  X(constant, PROSPECT_COMPUTED, "mov $5, %eax")                                                   \
  X(cleared, PROSPECT_ZERO, "mov (%rsi), %eax; shl $8, %eax")                                      \
  X(loaded, PROSPECT_LOADED, "mov (%rsi), %ecx; shr $8, %ecx; mov %cl, %al")                       \
  X(high_half_set, PROSPECT_LOADED, "mov (%rsi), %eax; mov $1, %ah; or $0x100, %eax")              \
  X(merged, PROSPECT_COMPUTED | PROSPECT_MERGED, "mov (%rsi), %eax; or $1, %eax")                  \
  X(altered, PROSPECT_COMPUTED | PROSPECT_ALTERED, "mov (%rsi), %eax; add $1, %eax")               \
  X(spilled, PROSPECT_COMPUTED, "mov $5, %eax; push %rax; mov (%rsi), %eax; pop %rax")             \
  X(assembled, PROSPECT_LOADED, "movb $5, -8(%rsp); movb $6, -7(%rsp); mov -8(%rsp), %eax")        \
  X(two_ways, PROSPECT_ZERO | PROSPECT_COMPUTED, "xor %eax, %eax; jz 1f; mov $5, %al; 1:")         \
  X(round_a_loop, PROSPECT_COMPUTED, "mov $5, %eax; 1: xchg %eax, %ebx; xchg %ebx, %eax; loop 1b") \
  X(returned, PROSPECT_COMPUTED, "mov (%rsi), %eax; call constant")                                \
  X(from_anywhere, PROSPECT_LOADED, "mov $5, %eax; call *%rdx")                                    \
  X(kept_over_call, PROSPECT_COMPUTED, "mov $5, %ebx; call *%rdx; mov %ebx, %eax")                 \
  X(switched, PROSPECT_ZERO | PROSPECT_COMPUTED,                                                   \
    "xor %eax, %eax; lea 3f(%rip), %rdx; movslq (%rdx,%rcx,4), %rcx; add %rdx, %rcx; jmp *%rcx;"   \
    "1: mov $5, %al; 2: .pushsection .rodata; 3: .long 1b - 3b, 2b - 3b, 0; .popsection")

#define DEFINE(name, prospects, text)                                                              \
  extern const char(name)[], name##_end[];                                                         \
  __asm__(".text; " #name ": " text "; mov %al, (%rdi); ret; " #name "_end: .fill 16, 1, 0xcc");
CASES(DEFINE)

#define ROW(name, prospects, text) {#name, name, name##_end, prospects},
static const struct {
  const char *name, *start, *end;
  unsigned prospects;
} cases[] = {CASES(ROW)};

static bool bounds(void *context, uint64_t address, uint64_t *start, uint64_t *end) {
  (void)context;
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    *start = (uintptr_t)cases[i].start, *end = (uintptr_t)cases[i].end;
    if (address >= *start && address < *end) return true;
  }
  return false;
}

int main(void) {
  const struct arch *arch = arch_get(ARCH_X86_64);
  struct memory memory = {read_own, NULL};
  struct code code = {arch, decoder_create(arch), &memory, .modules.function = bounds};
  uint64_t stack[16] = {0};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    struct position position = {.registers.pc = (uintptr_t)cases[i].end - 3};
    register_set(&position.registers, arch->sp, (uintptr_t)&stack[8]);
    puts(cases[i].name);
    CHECK_EQ(flow_prospects(&code, &position), cases[i].prospects);
  }
  code_forget(&code);
  decoder_destroy(code.decoder);
}
