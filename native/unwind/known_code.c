#include "unwind/known_code.h"

enum { PC = 0xfe, NO = REGISTER_NONE, MAX_SLOTS = 33, MAX_CODE = 9 };

/* The words that the kernel saved, in order, as DWARF numbers. Empty: in the order of those. */
struct layout {
  uint8_t count, slots[MAX_SLOTS];
  uint16_t pc_offset; /* If `count` is 0. */
};

static const struct layout X86_64_CONTEXT = {
    .count = 17, .slots = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, PC}};
static const struct layout X86_CONTEXT = {
    .count = 15, .slots = {NO, NO, NO, NO, 7, 6, 5, 4, 3, 2, 1, 0, NO, NO, PC}};
static const struct layout X86_VSYSCALL = {.count = 4, .slots = {5, 2, 1, PC}};
static const struct layout AARCH64_CONTEXT = {.pc_offset = 32 * 8};
static const struct layout ARM_CONTEXT = {.pc_offset = 15 * 4};
static const struct layout MIPS64_CONTEXT = {.pc_offset = 72 * 8};

static const struct known {
  enum arch_id arch;
  uint8_t size;
  uint8_t second;          /* The offset of the next instruction, if the first leaves sp alone. */
  char code[MAX_CODE + 1]; /* Little-endian. */
  uint16_t offset;         /* From sp to the saved words. */
  const struct layout *layout;
} KNOWN[] = {
    /* mov $NR, %rax; syscall. A ucontext is at sp. */
    {ARCH_X86_64, 9, 7, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 40, &X86_64_CONTEXT},
    {ARCH_X86_64, 7, 5, "\xb8\x0f\0\0\0\x0f\x05", 40, &X86_64_CONTEXT},
    /* pop %eax; mov $NR, %eax; int $0x80. A sigcontext follows the signal's number. */
    {ARCH_X86, 8, 0, "\x58\xb8\x77\0\0\0\xcd\x80", 4, &X86_CONTEXT},
    {ARCH_X86, 7, 5, "\xb8\x77\0\0\0\xcd\x80", 0, &X86_CONTEXT},
    /* The real-time one: three arguments, a siginfo and a ucontext. */
    {ARCH_X86, 7, 5, "\xb8\xad\0\0\0\xcd\x80", 12 + 128 + 20, &X86_CONTEXT},
    /* int $0x80; pop %ebp; pop %edx; pop %ecx; ret. sysenter comes back after the int too. */
    {ARCH_X86, 6, 2, "\xcd\x80\x5d\x5a\x59\xc3", 0, &X86_VSYSCALL},
    /* mov x8, #NR; svc 0. A siginfo, then a ucontext. */
    {ARCH_AARCH64, 8, 4, "\x68\x11\x80\xd2\x01\0\0\xd4", 128 + 184, &AARCH64_CONTEXT},
    /* mov r7, #NR; svc, as ARM, Thumb and Thumb-2. The real-time ones have a siginfo first. The
     * kernel's own ARM ones put the old ABI's number in the svc. */
    {ARCH_ARM, 8, 4, "\x77\x70\xa0\xe3\0\0\0\xef", 32, &ARM_CONTEXT},
    {ARCH_ARM, 8, 4, "\x77\x70\xa0\xe3\x77\0\x90\xef", 32, &ARM_CONTEXT},
    {ARCH_ARM, 4, 2, "\x77\x27\0\xdf", 32, &ARM_CONTEXT},
    {ARCH_ARM, 6, 4, "\x4f\xf0\x77\x07\0\xdf", 32, &ARM_CONTEXT},
    {ARCH_ARM, 8, 4, "\xad\x70\xa0\xe3\0\0\0\xef", 128 + 32, &ARM_CONTEXT},
    {ARCH_ARM, 8, 4, "\xad\x70\xa0\xe3\xad\0\x90\xef", 128 + 32, &ARM_CONTEXT},
    {ARCH_ARM, 4, 2, "\xad\x27\0\xdf", 128 + 32, &ARM_CONTEXT},
    {ARCH_ARM, 6, 4, "\x4f\xf0\xad\x07\0\xdf", 128 + 32, &ARM_CONTEXT},
    /* li v0, NR; syscall. Padding, a siginfo, then a ucontext. */
    {ARCH_MIPS64, 8, 4, "\x5b\x14\x02\x24\x0c\0\0\0", 24 + 128 + 40, &MIPS64_CONTEXT},
};

static bool is_at(const struct known *known, const struct arch *arch, const struct memory *code,
                  uint64_t address) {
  char bytes[MAX_CODE];
  if (memory_read(code, address, bytes, known->size) != READ_OK) return false;
  for (unsigned i = 0; i < known->size; i++)
    if (bytes[arch->big_endian ? i ^ 3 : i] != known->code[i]) return false;
  return true;
}

static rule_id summarise(struct rule_pool *pool, const struct arch *arch,
                         const struct known *known) {
  const struct layout *layout = known->layout;
  unsigned count = layout->count ? layout->count : arch->register_count;
  struct rule_draft draft = {
      .flags = layout == &X86_VSYSCALL ? RULES_KNOWN_CODE : RULES_SIGNAL,
      .cfa =
          rule_from_register(arch, RULE_VALUE, arch->sp, known->offset + count * arch->word_size),
      .ra = rule_from_register(arch, RULE_LOAD, arch->sp, known->offset + layout->pc_offset)};
  for (unsigned i = 0; i < count; i++) {
    unsigned slot = layout->count ? layout->slots[i] : i;
    if (slot != NO)
      *(slot == PC ? &draft.ra : &draft.registers[slot]) =
          rule_from_register(arch, RULE_LOAD, arch->sp, known->offset + i * arch->word_size);
  }
  return rule_pool_add(pool, arch, &draft);
}

rule_id known_code_rules(struct rule_pool *pool, const struct arch *arch, const struct memory *code,
                         uint64_t pc, bool interrupted) {
  if (arch->id == ARCH_ARM) pc &= ~UINT64_C(1);
  for (const struct known *known = KNOWN; known < KNOWN + COUNT_OF(KNOWN); known++)
    if (known->arch == arch->id &&
        (is_at(known, arch, code, pc) ||
         (interrupted && known->second && is_at(known, arch, code, pc - known->second))))
      return summarise(pool, arch, known);
  return RULE_ID_NONE;
}
