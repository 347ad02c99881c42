/* scenes DIRECTORY: one short history for each way that memory comes to hold something. Each ends
 * by printing "NAME ADDRESS" and making a mark, at which the test asks about that byte. */
#include <linux/falloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "recorded.h"

static char start_of_bss[8];

static void ask(const char *name, const volatile void *address) {
  dprintf(STDOUT_FILENO, "%s %zu\n", name, (size_t)address);
  mark();
}

static char *private_pages(int count) { return map(NULL, count * PAGE, RW, MAP_PRIVATE, -1, 0); }

static int new_memfd(void) {
  int fd = memfd_create("code", 0);
  CHECK(ftruncate(fd, 2 * PAGE) == 0);
  return fd;
}

static void store_through_a_passing_view(int fd) {
  char *view = map(NULL, PAGE, RW, MAP_SHARED, fd, 0);
  *view = 1;
  munmap(view, PAGE);
}

static __attribute__((noinline)) void deep_in_the_stack(void) {
  volatile char large[1 << 20];
  large[0] = 1;
  ask("grown-stack", large);
}

static void process(char **argv) {
  ask("bss", start_of_bss);
  ask("text", (void *)(uintptr_t)process);
  ask("arguments", argv[1]);
  char *heap = (char *)sbrk(4 * PAGE) + 3 * PAGE;
  ask("brk", heap);
  sbrk(-4 * PAGE);
  ask("brk-shrunk", heap);
  deep_in_the_stack();
}

static void protection(void) {
  char *code = private_pages(3);
  code[PAGE] = 1;
  for (int i = 0; i < 3; i++) mprotect(code, 3 * PAGE, RX);
  ask("protected", code + PAGE);
  mprotect(code + PAGE, PAGE, RW);
  mprotect(code + PAGE, PAGE, RX);
  ask("reopened", code + PAGE + 16);
  ask("beside-reopened", code);
  /* By number, as glibc would turn this into mprotect. Without the feature it is that anyway. */
  if (syscall(SYS_pkey_mprotect, code, PAGE, RW, -1)) mprotect(code, PAGE, RW);
  ask("pkey", code);
  munmap(code + 2 * PAGE, PAGE);
  ask("unmapped", code + 2 * PAGE);
  CHECK(mprotect(code, 3 * PAGE, RW) < 0);
  ask("partly-protected", code + PAGE);
}

static void remapping(void) {
  char *old = private_pages(2);
  char *moved = mremap(old, PAGE, 4 * PAGE, MREMAP_MAYMOVE);
  ask("moved", moved + 5);
  ask("grown", moved + 3 * PAGE);
  ask("moved-from", old);
  char *shared = map(NULL, PAGE, RX, MAP_SHARED, -1, 0);
  char *alias = mremap(shared, 0, PAGE, MREMAP_MAYMOVE);
  mprotect(alias, PAGE, RW);
  ask("aliased", shared);
  CHECK(madvise(alias, PAGE, MADV_REMOVE) == 0);
  ask("removed", shared);
}

static void sharing(void) {
  int fd = new_memfd();
  store_through_a_passing_view(fd);
  char *code = map(NULL, 2 * PAGE, RX, MAP_SHARED, fd, 0);
  ask("filled-earlier", code);
  ask("never-filled", code + PAGE);
  ask("private-copy", map(NULL, PAGE, RX, MAP_PRIVATE, fd, 0));
  int again = dup(fd);
  CHECK(lseek(again, 8, SEEK_SET) == 8 && write(again, "x", 1) == 1);
  ask("write-to-file", code + 8);
  CHECK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PAGE) == 0);
  ask("punched", code);
  CHECK(ftruncate(fd, 0) == 0);
  ask("truncated", code);

  fd = memfd_create("early", 0);
  CHECK(write(fd, "ab", 2) == 2 && pwrite(fd, "c", 1, 2) == 1);
  code = map(NULL, PAGE, RX, MAP_SHARED, fd, 0);
  ask("write-then-map", code + 1);
  ask("pwrite-then-map", code + 2);

  int id = shmget(IPC_PRIVATE, PAGE, 0600);
  char *view = shmat(id, NULL, 0);
  code = shmat(id, NULL, SHM_RDONLY);
  shmctl(id, IPC_RMID, NULL);
  shmdt(view);
  ask("segment", code);
}

static void files(void) {
  int fd = open("cache", O_RDWR | O_CREAT, 0600);
  CHECK(ftruncate(fd, 2 * PAGE) == 0);
  ask("private-file", map(NULL, PAGE, RX, MAP_PRIVATE, fd, PAGE) + 3);
  store_through_a_passing_view(fd);
  close(fd);
  fd = open("cache", O_RDONLY);
  char *code = map(NULL, PAGE, RX, MAP_SHARED, fd, 0);
  ask("reopened-file", code);
  munmap(code, PAGE);
  int writer = open("cache", O_WRONLY);
  CHECK(write(writer, "x", 1) == 1);
  close(writer);
  ask("rewritten-file", map(NULL, PAGE, RX, MAP_SHARED, fd, 0));

  code = map(NULL, PAGE, RX, MAP_PRIVATE, -1, 0);
  fd = open("/proc/self/mem", O_RDWR);
  CHECK(lseek(fd, (off_t)(uintptr_t)code, SEEK_SET) != -1 && write(fd, "", 1) == 1);
  ask("proc-mem", code);
  CHECK(pwrite(fd, "", 1, (off_t)(uintptr_t)code + 1) == 1);
  ask("proc-mem-pwrite", code + 1);
}

static void *signal_info;

static void handler(int number, siginfo_t *info, void *context) {
  (void)number, (void)context;
  signal_info = info;
}

static void signals(void) {
  char *pages = private_pages(17);
  sigaction(SIGUSR1,
            &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK},
            NULL);
  volatile char local = 1;
  raise(SIGUSR1);
  ask("above-signal-frame", &local);
  sigaltstack(&(stack_t){.ss_sp = pages, .ss_size = 16 * PAGE}, NULL);
  raise(SIGUSR1);
  ask("signal-frame", signal_info);
  ask("above-signal-stack", pages + 16 * PAGE);
}

static void *thread(void *code) {
  ask("from-a-later-thread", code);
  return NULL;
}

static void tasks(void) {
  char *own = private_pages(2), *shared = map(NULL, PAGE, RX, MAP_SHARED, -1, 0);
  pthread_t other;
  CHECK(pthread_create(&other, NULL, thread, own) == 0 && pthread_join(other, NULL) == 0);
  CHECK(madvise(own + PAGE, PAGE, MADV_WIPEONFORK) == 0);
  if (fork() == 0) {
    ask("forked", own);
    ask("wiped", own + PAGE);
    mprotect(own, PAGE, RX);
    mprotect(shared, PAGE, RW);
    *shared = 1;
    _exit(0);
  }
  wait(NULL);
  ask("after-fork", own);
  ask("written-by-a-child", shared);
  char *const arguments[] = {"true", NULL};
  if (vfork() == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    execv("/bin/true", arguments);
    _exit(1);
  }
  wait(NULL);
  ask("after-vfork", own);
}

/* Finds its own output in rr's buffer, if there is one. */
static void buffered_output(void) {
  static const char sent[] = "only in the pipe";
  char got[sizeof sent], line[512];
  size_t start = 0, end = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (!start && fgets(line, sizeof line, maps))
    if (strstr(line, "syscallbuf")) CHECK(sscanf(line, "%zx-%zx", &start, &end) == 2);
  fclose(maps);
  int ends[2];
  CHECK(pipe(ends) == 0 && write(ends[1], sent, sizeof sent) == sizeof sent);
  CHECK(read(ends[0], got, sizeof got) == sizeof got);
  ask("in-the-buffer", start ? memmem((void *)start, end - start, sent, sizeof sent) : NULL);
}

int main(int argc, char **argv) {
  CHECK(argc == 2 && chdir(argv[1]) == 0);
  process(argv);
  protection();
  remapping();
  sharing();
  files();
  signals();
  tasks();
  buffered_output();
}
