/* Calls functions of differing frame shapes in a given order, and then serves its own memory.
 *
 *   shapes ORDER [symfile|cyclic|registered ELF]
 *
 * ORDER has a letter for each call. At the end it prints its registers and maps, and then answers
 * each line "ADDRESS SIZE" with 'n', or with 'y' and the bytes. So it can be unwound under
 * qemu-user as it is natively. */

#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define SHAPE __attribute__((noinline)) int
#else
#define SHAPE __attribute__((noipa)) int
#endif

#if defined __x86_64__
#define PINNED "rbx"
#define CLOBBERS "rbx", "r12", "r13", "r14", "r15"
#define REGISTERS(X, m)                                                                            \
  X("pc", (m).gregs[REG_RIP])                                                                      \
  X("rsp", (m).gregs[REG_RSP]) X("rbp", (m).gregs[REG_RBP]) X(PINNED, (m).gregs[REG_RBX])
#elif defined __i386__
#define PINNED "esi"
#define CLOBBERS "esi", "edi"
#define REGISTERS(X, m)                                                                            \
  X("pc", (m).gregs[REG_EIP])                                                                      \
  X("esp", (m).gregs[REG_ESP]) X("ebp", (m).gregs[REG_EBP]) X(PINNED, (m).gregs[REG_ESI])
#elif defined __aarch64__
#define PINNED "x20"
#define CLOBBERS "x19", "x20", "x21", "x27", "x28", "d8"
#define REGISTERS(X, m)                                                                            \
  X("pc", (m).pc) X("sp", (m).sp) X("x29", (m).regs[29]) X(PINNED, (m).regs[20])
#elif defined __arm__
#define PINNED "r5"
#define CLOBBERS "r4", "r5", "r6", "r8", "r10", "d8", "d9"
#define REGISTERS(X, m)                                                                            \
  X("pc", (m).arm_pc)                                                                              \
  X("sp", (m).arm_sp) X("r7", (m).arm_r7) X("r11", (m).arm_fp) X(PINNED, (m).arm_r5)
#else
#define PINNED "s1"
#define CLOBBERS "s0", "s1", "s2", "s7"
#define REGISTERS(X, m)                                                                            \
  X("pc", (m).pc) X("sp", (m).gregs[29]) X("s8", (m).gregs[30]) X(PINNED, (m).gregs[17])
#endif

static const char *order;
static int (*generated)(int (*)(int), int);
static SHAPE next(int depth);

SHAPE plain(int depth) { return next(depth) + 1; }

SHAPE large(int depth) {
  volatile char buffer[70000];
  buffer[depth] = 1;
  return next(depth) + buffer[depth];
}

SHAPE variable(int depth) {
  volatile char buffer[depth * 24 + 1];
  buffer[0] = 1;
  return next(depth) + buffer[0];
}

SHAPE realigned(int depth) {
  _Alignas(128) volatile char aligned[8];
  volatile char buffer[depth + 1];
  aligned[0] = buffer[0] = 1;
  return next(depth) + aligned[0] + buffer[0];
}

SHAPE keeps(int depth) {
  register long value __asm__(PINNED) = 0x5a00 + depth;
  __asm__ volatile("" : "+r"(value));
  int result = next(depth);
  __asm__ volatile("" : : "r"(value));
  return result + 1;
}

SHAPE clobbers(int depth) {
  __asm__ volatile("" : : : CLOBBERS);
  return next(depth) + 1;
}

/* Its call is its last instruction, so the return address lies in whatever follows. */
SHAPE ends_in_call(int depth) {
  next(depth);
  __builtin_unreachable();
}

static int handler_depth;

SHAPE handler(void) { return next(handler_depth) + 1; }

/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the fault is the shape. */
static SHAPE fault(volatile int *pointer) { return *pointer; }

/* The fault is in a leaf, so its return address may be in a register alone. */
static inline __attribute__((always_inline)) int take_signal(int depth, int flags) {
  handler_depth = depth;
  struct sigaction action = {.sa_handler = (void *)handler, .sa_flags = flags | SA_NODEFER};
  sigaction(SIGSEGV, &action, NULL);
  return fault(NULL) + 1;
}

SHAPE signalled(int depth) { return take_signal(depth, 0); }
SHAPE with_info(int depth) { return take_signal(depth, SA_SIGINFO); }

/* Its handler's stack is above all the others, so a walk has to go down from it. */
SHAPE on_other_stack(int depth) { return take_signal(depth, SA_SIGINFO | SA_ONSTACK); }

SHAPE jitted(int depth) { return generated(next, depth) + 1; }

static SHAPE serve(void) {
  int probe[2];
  if (pipe(probe)) exit(1);
  for (unsigned long address, size; fflush(stdout), scanf("%lx %lx", &address, &size) == 2;) {
    char byte;
    int readable = 1;
    for (unsigned long at = address; readable && at - address < size; at = (at | 4095) + 1)
      readable = write(probe[1], (void *)at, 1) == 1 && read(probe[0], &byte, 1) == 1;
    putchar(readable ? 'y' : 'n');
    if (readable) fwrite((void *)address, 1, size, stdout);
  }
  exit(0);
}

SHAPE stop(void) {
  static ucontext_t context;
  getcontext(&context);
#define PRINT(name, value) printf("%s=%lx ", name, (unsigned long)(value));
  REGISTERS(PRINT, context.uc_mcontext)
  putchar('\n');
  FILE *maps = fopen("/proc/self/maps", "r");
  for (char line[4096]; maps && fgets(line, sizeof line, maps);) fputs(line, stdout);
  if (maps) fclose(maps);
  puts("end");
  return serve() + 1;
}

static SHAPE next(int depth) {
  static int (*const SHAPES[])(int) = {
      ['p'] = plain,     ['l'] = large,          ['v'] = variable,     ['r'] = realigned,
      ['k'] = keeps,     ['c'] = clobbers,       ['e'] = ends_in_call, ['s'] = signalled,
      ['w'] = with_info, ['o'] = on_other_stack, ['j'] = jitted};
  return (order[depth] ? SHAPES[(int)order[depth]](depth + 1) : stop()) + 1;
}

struct jit_code_entry {
  struct jit_code_entry *next, *previous;
  const char *symfile;
  uint64_t size;
};

struct {
  uint32_t version, action;
  struct jit_code_entry *relevant, *first;
} __jit_debug_descriptor = {.version = 1};

void __register_frame(void *table) __attribute__((weak));

/* Loads a small executable as a JIT would its own code, and announces it. */
static void load(const char *how, const char *path) {
  static _Alignas(8) char file[1 << 18];
  static struct jit_code_entry entries[3];
  FILE *stream = fopen(path, "rb");
  if (!stream) exit(1);
  size_t size = fread(file, 1, sizeof file, stream);
  fclose(stream);
  ElfW(Ehdr) *header = (void *)file;
  ElfW(Shdr) *sections = (void *)(file + header->e_shoff);
  char *code =
      mmap((void *)(header->e_entry & -0x10000), 0x10000, PROT_READ | PROT_WRITE | PROT_EXEC,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  for (ElfW(Shdr) *section = sections; section < sections + header->e_shnum; section++) {
    if (section->sh_addr - (uintptr_t)code >= 0x10000) continue;
    memcpy((void *)section->sh_addr, file + section->sh_offset, section->sh_size);
    const char *name = file + sections[header->e_shstrndx].sh_offset + section->sh_name;
    if (*how == 'r' && !strcmp(name, ".eh_frame")) __register_frame((void *)section->sh_addr);
  }
  __builtin___clear_cache(code, code + 0x10000);
  generated = (void *)header->e_entry;
  if (*how == 'r') return;
  /* The real entry lies between a half-written one and one that is not ELF. */
  entries[0] = (struct jit_code_entry){&entries[1], NULL, NULL, 1 << 20};
  entries[1] = (struct jit_code_entry){&entries[2], &entries[0], file, size};
  entries[2] = (struct jit_code_entry){*how == 'c' ? &entries[1] : NULL, &entries[1], file + 8, 99};
  __jit_debug_descriptor.first = entries;
}

int main(int count, char **arguments) {
  char other_stack[1 << 21];
  sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
  order = arguments[1];
  if (count > 3) load(arguments[2], arguments[3]);
  /* libgcc sorts what is registered, and moves it to another list, when it first unwinds. */
  if (getenv("UNWIND_FIRST")) backtrace((void *[8]){0}, 8);
  int result = next(0);
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  return result;
}
