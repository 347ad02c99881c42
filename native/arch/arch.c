#include "arch/arch.h"

#include <elf.h>
#include <string.h>

#include "vector.h"

#define BIT(number) (UINT32_C(1) << (number))
#define BITS(first, last) ((UINT32_MAX >> (31 - (last))) & (UINT32_MAX << (first)))
#define NAMES(names) .register_count = COUNT_OF(names), .register_names = (names)

static const char *const X86_64_NAMES[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
                                           "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
static const char *const X86_NAMES[] = {"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"};
static const char *const AARCH64_NAMES[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",
                                            "x8",  "x9",  "x10", "x11", "x12", "x13", "x14", "x15",
                                            "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
                                            "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};
static const char *const ARM_NAMES[] = {"r0", "r1", "r2",  "r3",  "r4",  "r5", "r6", "r7",
                                        "r8", "r9", "r10", "r11", "r12", "sp", "lr"};
static const char *const MIPS64_NAMES[] = {"zero", "at", "v0", "v1", "a0", "a1", "a2", "a3",
                                           "a4",   "a5", "a6", "a7", "t0", "t1", "t2", "t3",
                                           "s0",   "s1", "s2", "s3", "s4", "s5", "s6", "s7",
                                           "t8",   "t9", "k0", "k1", "gp", "sp", "s8", "ra"};

#define MIPS64                                                                                     \
  .id = ARCH_MIPS64, .elf_machine = EM_MIPS, .word_size = 8, NAMES(MIPS64_NAMES), .pc_name = "pc", \
  .sp = 29, .fp = 30, .lr = 31, .pc_column = REGISTER_NONE,                                        \
  .callee_saved = BITS(16, 23) | BIT(28) | BIT(30)

/* In the order of enum arch_id. */
static const struct arch ARCHES[] = {
    {.id = ARCH_X86_64,
     .name = "x86-64",
     .elf_machine = EM_X86_64,
     .word_size = 8,
     NAMES(X86_64_NAMES),
     .pc_name = "rip",
     .sp = 7,
     .fp = 6,
     .lr = REGISTER_NONE,
     .pc_column = 16,
     .callee_saved = BIT(3) | BIT(6) | BITS(12, 15),
     .red_zone = 128},
    {.id = ARCH_X86,
     .name = "x86",
     .elf_machine = EM_386,
     .word_size = 4,
     NAMES(X86_NAMES),
     .pc_name = "eip",
     .sp = 4,
     .fp = 5,
     .lr = REGISTER_NONE,
     .pc_column = 8,
     .callee_saved = BIT(3) | BITS(5, 7)},
    {.id = ARCH_AARCH64,
     .name = "aarch64",
     .elf_machine = EM_AARCH64,
     .word_size = 8,
     NAMES(AARCH64_NAMES),
     .pc_name = "pc",
     .sp = 31,
     .fp = 29,
     .lr = 30,
     .pc_column = 32,
     .callee_saved = BITS(19, 29)},
    {.id = ARCH_ARM,
     .name = "arm",
     .elf_machine = EM_ARM,
     .word_size = 4,
     NAMES(ARM_NAMES),
     .pc_name = "pc",
     .sp = 13,
     .fp = 11,
     .lr = 14,
     .pc_column = 15,
     .callee_saved = BITS(4, 11)},
    {MIPS64, .name = "mips64"},
    {MIPS64, .name = "mips64be", .big_endian = true},
};

const struct arch *arch_named(const char *name) {
  for (size_t i = 0; i < COUNT_OF(ARCHES); i++)
    if (!strcmp(ARCHES[i].name, name)) return &ARCHES[i];
  return NULL;
}

const struct arch *arch_get(enum arch_id id) { return &ARCHES[id]; }

unsigned arch_register_named(const struct arch *arch, const char *name) {
  for (unsigned i = 0; i < arch->register_count; i++)
    if (!strcmp(arch->register_names[i], name)) return i;
  return REGISTER_NONE;
}

uint64_t arch_integer(const struct arch *arch, const void *bytes, size_t size) {
  const uint8_t *byte = bytes;
  uint64_t value = 0;
  for (size_t i = 0; i < size; i++) value = value << 8 | byte[arch->big_endian ? i : size - 1 - i];
  return value;
}

enum read_status arch_read_word(const struct arch *arch, const struct memory *memory,
                                uint64_t address, uint64_t *word) {
  uint8_t bytes[8];
  enum read_status status = memory_read(memory, address, bytes, arch->word_size);
  if (status == READ_OK) *word = arch_integer(arch, bytes, arch->word_size);
  return status;
}
