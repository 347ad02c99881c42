/* Times our unwinder, libunwind and libdw on the same stacks. Prints lines of "NAME SECONDS".
 *
 *   unwind warm          a step of this program's own stack, all caches full
 *   unwind cold CMD...   the first backtrace of CMD, stopped at its first write */
#define UNW_LOCAL_ONLY
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <libunwind.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../tests/unit/check.h"
#include "../tests/unit/own_stack.h"

enum { MAX_FRAMES = 256, ROUNDS = 25 };

/* The stack under test. */
static pid_t pid;
static struct registers start;
static ucontext_t context;
static struct memory memory;
static uint64_t stack_end;

static struct unwinder *unwinder;
static Dwfl *dwfl;
static uint64_t pcs[MAX_FRAMES];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Each way to unwind fills `pcs`, and returns the count. */

static void start_walk(struct walk *walk) {
  walk_init(walk, unwinder, &memory, &start);
  if (!stack_end) return;
  walk->stack_start = start.value[walk->arch->sp];
  walk->stack_end = stack_end;
  walk->stack_bytes = (const uint8_t *)walk->stack_start;
}

static size_t by_walk_step(void) {
  struct walk walk;
  size_t count = 0;
  start_walk(&walk);
  do pcs[count++] = walk.frame.registers.pc;
  while (count < MAX_FRAMES && walk_step(&walk));
  return count;
}

static size_t by_walk_pcs(void) {
  struct walk walk;
  start_walk(&walk);
  return walk_pcs(&walk, pcs, NULL, MAX_FRAMES);
}

static size_t by_unw_step(void) {
  unw_cursor_t cursor;
  size_t count = 0;
  unw_init_local(&cursor, &context);
  do unw_get_reg(&cursor, UNW_REG_IP, &pcs[count++]);
  while (count < MAX_FRAMES && unw_step(&cursor) > 0);
  return count;
}

static size_t by_unw_backtrace(void) { return unw_backtrace((void **)pcs, MAX_FRAMES); }

static int keep_pc(Dwfl_Frame *frame, void *count) {
  CHECK(dwfl_frame_pc(frame, &pcs[(*(size_t *)count)++], NULL));
  return *(size_t *)count < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static size_t by_libdw(void) {
  size_t count = 0;
  dwfl_getthread_frames(dwfl, pid, keep_pc, &count);
  return count;
}

#define UNUSED __attribute__((unused))

static pid_t only_thread(UNUSED Dwfl *session, UNUSED void *data, void **thread) {
  if (*thread) return 0;
  *thread = &pid;
  return pid;
}

static bool read_word(UNUSED Dwfl *session, Dwarf_Addr address, Dwarf_Word *word,
                      UNUSED void *data) {
  return memory_read(&memory, address, word, sizeof *word) == READ_OK;
}

static bool set_registers(Dwfl_Thread *thread, UNUSED void *data) {
  return dwfl_thread_state_registers(thread, 0, 16, start.value) &&
         dwfl_thread_state_registers(thread, 16, 1, &start.pc);
}

/* Neither side looks for separate debug files. */
static int no_debug_file(UNUSED Dwfl_Module *module, UNUSED void **data, UNUSED const char *name,
                         UNUSED Dwarf_Addr base, UNUSED const char *file, UNUSED const char *link,
                         UNUSED GElf_Word crc, UNUSED char **found) {
  return -1;
}

static void set_up_libdw(void) {
  static const Dwfl_Callbacks FINDERS = {.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = no_debug_file};
  static const Dwfl_Thread_Callbacks THREAD = {
      .next_thread = only_thread, .memory_read = read_word, .set_initial_registers = set_registers};
  dwfl = dwfl_begin(&FINDERS);
  CHECK(dwfl && !dwfl_linux_proc_report(dwfl, pid) && !dwfl_report_end(dwfl, NULL, NULL));
  CHECK(dwfl_attach_state(dwfl, NULL, pid, &THREAD, NULL));
}

static void set_up_ours(void) { unwinder = unwinder_for_process(pid); }

/* Every way must find the frames that the first one did. unw_backtrace starts a few calls in. */
static void check_frames(size_t count) {
  static uint64_t expected[MAX_FRAMES];
  static size_t expected_count;
  if (!expected_count) memcpy(expected, pcs, (expected_count = count) * sizeof *pcs);
  CHECK(expected_count > 5 && count >= expected_count && count <= expected_count + 3);
  for (size_t i = 1; i < expected_count; i++)
    CHECK_EQ(pcs[count - i], expected[expected_count - i]);
}

static __attribute__((noinline)) void time_step(const char *name, size_t (*way)(void),
                                                int repeats) {
  size_t count = way();
  check_frames(count);
  double best = 1;
  for (int round = 0; round < ROUNDS; round++) {
    double begun = now();
    for (int i = 0; i < repeats; i++) way();
    double each = (now() - begun) / repeats / (double)count;
    if (each < best) best = each;
  }
  printf("%s %g\n", name, best);
}

static __attribute__((noinline)) int warm(void) {
  getcontext(&context);
  start = registers_of(&context);
  pid = getpid();
  memory = (struct memory){read_own, NULL};
  set_up_ours();
  set_up_libdw();
  unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_PER_THREAD);
  time_step("unw_step", by_unw_step, 50);
  time_step("unw_backtrace", by_unw_backtrace, 1000);
  time_step("libdw", by_libdw, 50);
  time_step("step_by_callback", by_walk_step, 500);
  time_step("pcs_by_callback", by_walk_pcs, 1000);
  stack_end = unwinder_map_at(unwinder, start.value[unwinder_arch(unwinder)->sp])->end;
  time_step("step", by_walk_step, 500);
  time_step("pcs", by_walk_pcs, 1000);
  return 0;
}

/* Sixty functions. By turns they save two, four or all callee-saved registers, or keep a frame
 * pointer. */
#define LEVEL(name, callee, size, ...)                                                             \
  static __attribute__((noinline)) int name(int n) {                                               \
    volatile char buffer[size];                                                                    \
    __asm__ volatile("" : : : __VA_ARGS__);                                                        \
    buffer[0] = 0;                                                                                 \
    return callee(n) + buffer[0];                                                                  \
  }
#define FOUR(name, callee)                                                                         \
  LEVEL(name##_a, callee, 8, "rbx", "rbp")                                                         \
  LEVEL(name##_b, name##_a, 40, "rbx", "rbp", "r12", "r13")                                        \
  LEVEL(name##_c, name##_b, n + 1, "rbx")                                                          \
  LEVEL(name, name##_c, 200, "rbx", "rbp", "r12", "r13", "r14", "r15")
#define TWENTY(name, callee)                                                                       \
  FOUR(name##_1, callee)                                                                           \
  FOUR(name##_2, name##_1) FOUR(name##_3, name##_2) FOUR(name##_4, name##_3) FOUR(name, name##_4)
#define WARM(n) (warm() * (n))
TWENTY(inner, WARM)
TWENTY(middle, inner)
TWENTY(outer, middle)

static enum read_status read_other(UNUSED void *data, uint64_t address, void *buffer, size_t size) {
  struct iovec local = {buffer, size}, remote = {(void *)address, size};
  return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size ? READ_OK
                                                                          : READ_UNREADABLE;
}

static void run_to_first_write(char **command) {
  if (!(pid = fork())) {
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execvp(command[0], command);
    _exit(127);
  }
  struct user_regs_struct r;
  for (int status;; ptrace(PTRACE_SYSCALL, pid, 0, 0)) {
    CHECK(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL);
    CHECK(!ptrace(PTRACE_GETREGS, pid, 0, &r));
    if (r.orig_rax == SYS_write && r.rdi <= STDERR_FILENO) break;
  }
  start = (struct registers){r.rip,
                             0xffff,
                             {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                              r.r10, r.r11, r.r12, r.r13, r.r14, r.r15}};
  memory = (struct memory){read_other, NULL};
}

/* Each time in a new process, from reading the maps on. */
static void time_first(const char *name, void (*set_up)(void), size_t (*way)(void)) {
  if (!fork()) {
    double begun = now();
    set_up();
    way();
    printf("%s %g\n", name, now() - begun);
    exit(0);
  }
  wait(NULL);
}

static int cold(char **command) {
  run_to_first_write(command);
  for (int round = 0; round < ROUNDS; round++) {
    time_first("first", set_up_ours, by_walk_step);
    time_first("libdw", set_up_libdw, by_libdw);
  }
  set_up_libdw();
  check_frames(by_libdw());
  set_up_ours();
  check_frames(by_walk_step());
  return 0;
}

int main(int count, char **arguments) { return count > 2 ? cold(arguments + 2) : outer(count); }
