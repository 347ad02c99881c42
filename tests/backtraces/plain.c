/* No generated code: a stack of inlined, library and signal frames, about to go through the PLT. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int sink;

__attribute__((noinline)) void innermost(void) { sink = getppid(); }

static inline __attribute__((always_inline)) void inlined(void) {
  innermost();
  sink++;
}

/* NOLINTNEXTLINE(bugprone-signal-handler) */
static void handle(int number) { inlined(), sink += number; }

static int compare(const void *a, const void *b) { return raise(SIGUSR1) + (a < b); }

int main(void) {
  int numbers[] = {2, 1};
  signal(SIGUSR1, handle);
  qsort(numbers, 2, sizeof *numbers, compare);
  return 0;
}
