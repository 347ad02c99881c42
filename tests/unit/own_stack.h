/* Unwinding a process of this x86-64 machine with no debugger in between. */
#ifndef JITSRC_TESTS_OWN_STACK_H
#define JITSRC_TESTS_OWN_STACK_H

#include <ucontext.h>

#include "check.h"
#include "unwind/walk.h"
#include "vector.h"

/* The stack has ASan's red zones in it. */
static inline __attribute__((no_sanitize("address"))) enum read_status
read_own(void *context, uint64_t address, void *buffer, size_t size) {
  (void)context;
  if (size == sizeof(uint64_t))
    __builtin_memcpy(buffer, (const void *)address, sizeof(uint64_t));
  else
    for (size_t i = 0; i < size; i++) ((char *)buffer)[i] = ((const volatile char *)address)[i];
  return READ_OK;
}

static inline struct registers registers_of(const ucontext_t *context) {
  static const int ORDER[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                              REG_R12, REG_R13, REG_R14, REG_R15};
  struct registers registers = {.pc = context->uc_mcontext.gregs[REG_RIP]};
  for (unsigned i = 0; i < COUNT_OF(ORDER); i++)
    register_set(&registers, i, context->uc_mcontext.gregs[ORDER[i]]);
  return registers;
}

static inline struct unwinder *unwinder_for_process(int pid) {
  char line[4400];
  snprintf(line, sizeof line, "/proc/%d/maps", pid);
  FILE *file = fopen(line, "r");
  struct unwinder *unwinder = unwinder_create(arch_get(ARCH_X86_64));
  CHECK(file && unwinder);
  while (fgets(line, sizeof line, file)) {
    /* START-END MODE OFFSET DEVICE INODE PATH */
    struct unwind_map map = {0};
    char *at;
    line[strcspn(line, "\n")] = '\0';
    map.start = strtoull(line, &at, 16);
    map.end = strtoull(at + 1, &at, 16);
    map.executable = at[3] == 'x';
    map.offset = strtoull(at + 5, &at, 16);
    map.path = strpbrk(at, "/[");
    CHECK(unwinder_map(unwinder, &map));
  }
  fclose(file);
  return unwinder;
}

#endif
