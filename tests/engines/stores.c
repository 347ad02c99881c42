/* Preloaded into a driver that runs outside rr, logs every store to the engine's code buffers as
 * "store ADDRESS BYTES PC CALLER...", with pcs as offsets in the executable.
 *
 * It is the tests' right answer, so it shares no method with jitsrc: it runs forwards, and decodes
 * nothing. The buffers are read-only, so each store faults, and is then stepped twice: over the
 * complement of the memory, and over the memory itself. Every byte that it writes changes in one of
 * the two, even if it stores what was already there. */
#include <execinfo.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum {
  CODE_AREA = 64 << 10, /* what LuaJIT and sljit map for executable code */
  FRAGMENT = 4096,      /* what sljit allocates for instructions before that */
  EXECUTABLE_SPAN = 16 << 20,
  WIDEST_STORE = 64,
  TRAP_FLAG = 0x100,
  MAX_BUFFERS = 4096,
  MAX_FRAMES = 64,
};

void *__libc_malloc(size_t size);
void __libc_free(void *block);

static struct buffer {
  uint8_t *start;
  size_t size;
} buffers[MAX_BUFFERS];
static int buffer_count;

static struct {
  const struct buffer *buffer;
  uint8_t *start;
  size_t size;
  bool rehearsing;
  gregset_t registers;
  uint8_t before[WIDEST_STORE];
  size_t written;
  void *frames[MAX_FRAMES];
  int depth;
} store;

static uintptr_t offset_in_executable(const void *pc) {
  uintptr_t offset = (uintptr_t)pc - (getauxval(AT_PHDR) & ~0xfffUL);
  return offset < EXECUTABLE_SPAN ? offset : 0;
}

static const struct buffer *buffer_at(const void *address) {
  for (const struct buffer *b = buffers; b < buffers + buffer_count; b++)
    if ((uintptr_t)address - (uintptr_t)b->start < b->size) return b;
  return NULL;
}

static void protect(const struct buffer *b, int more) {
  if (syscall(SYS_mprotect, b->start, b->size, PROT_READ | PROT_EXEC | more)) abort();
}

static void *guard(void *start, size_t size) {
  if (start == MAP_FAILED || buffer_count == MAX_BUFFERS) abort();
  buffers[buffer_count] = (struct buffer){start, size};
  protect(&buffers[buffer_count++], 0);
  return start;
}

void *mmap(void *hint, size_t size, int access, int flags, int fd, off_t offset) {
  void *start = (void *)syscall(SYS_mmap, hint, size, access, flags, fd, offset);
  return size == CODE_AREA ? guard(start, size) : start;
}
void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));

int munmap(void *start, size_t size) {
  for (struct buffer *b = buffers; b < buffers + buffer_count; b++)
    if (b->start == start) b->size = 0;
  return syscall(SYS_munmap, start, size);
}

int mprotect(void *start, size_t size, int access) {
  return buffer_at(start) ? 0 : syscall(SYS_mprotect, start, size, access);
}

void *malloc(size_t size) {
  if (size != FRAGMENT || !offset_in_executable(__builtin_return_address(0)))
    return __libc_malloc(size);
  return guard(mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
}

void free(void *block) {
  if (!buffer_at(block)) __libc_free(block);
}

static void on_fault(int signal, siginfo_t *info, void *context) {
  (void)signal;
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  store.buffer = buffer_at(info->si_addr);
  if (!store.buffer) abort();
  protect(store.buffer, PROT_WRITE);
  store.start = info->si_addr;
  store.size = store.buffer->start + store.buffer->size - store.start;
  if (store.size > WIDEST_STORE) store.size = WIDEST_STORE;
  store.depth = backtrace(store.frames, MAX_FRAMES);
  store.written = 0;
  store.rehearsing = true;
  memcpy(store.before, store.start, store.size);
  for (size_t i = 0; i < store.size; i++) store.start[i] ^= 0xff;
  registers[REG_EFL] |= TRAP_FLAG;
  memcpy(store.registers, registers, sizeof store.registers);
}

static void log_store(void) {
  printf("store %p ", (void *)store.start);
  for (size_t i = 0; i < store.written; i++) printf("%02x", store.start[i]);
  /* The first two frames are on_fault and the signal's trampoline. */
  for (int i = 2; i < store.depth; i++) printf(" %lx", offset_in_executable(store.frames[i]));
  printf("\n");
}

static void on_step(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)info;
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  for (size_t i = store.written; i < store.size; i++)
    if (store.start[i] != (store.before[i] ^ (store.rehearsing ? 0xff : 0))) store.written = i + 1;
  if (store.rehearsing) {
    store.rehearsing = false;
    memcpy(store.start, store.before, store.size);
    memcpy(registers, store.registers, sizeof store.registers);
    return;
  }
  registers[REG_EFL] &= ~TRAP_FLAG;
  protect(store.buffer, 0);
  if (store.written) log_store();
}

__attribute__((constructor)) static void start(void) {
  backtrace(store.frames, 1); /* Loads the unwinder, which a signal handler must not do. */
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
}
