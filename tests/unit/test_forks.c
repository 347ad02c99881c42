/* Plays rr: a traced process is forked between its stores, and the forks are left stopped. */
#include "check.h"
#include "rr/forks.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum page { UNTOUCHED, SAME_AGAIN_EARLY, SAME_AGAIN_LATE, READ, SHARED, PAGES };
enum { FORKS = 3 };

static volatile char (*pages)[SMALLEST_PAGE];

static void pause_traced(void) {
  ptrace(PTRACE_TRACEME, 0, NULL, NULL);
  raise(SIGSTOP);
}

static void checkpoint(void) {
  if (!fork()) _exit(0);
}

static void replay(void) {
  pause_traced();
  checkpoint(); /* Of unknown age. */
  checkpoint();
  pages[SAME_AGAIN_EARLY][9] = 1;
  checkpoint();
  (void)pages[READ][9];
  pages[SAME_AGAIN_LATE][9] = 1;
  pages[SHARED][9] = 1;
  checkpoint(); /* This one shares the late page, which must not make it look untouched. */
  _exit(0);
}

static void run_to_fork(pid_t process) {
  unsigned long child;
  CHECK(ptrace(PTRACE_CONT, process, NULL, NULL) == 0 && waitpid(process, NULL, 0) == process);
  CHECK(ptrace(PTRACE_GETEVENTMSG, process, NULL, &child) == 0);
  CHECK(waitpid((pid_t)child, NULL, __WALL) == (pid_t)child);
}

int main(void) {
  const int access = PROT_READ | PROT_WRITE;
  pages = mmap(NULL, PAGES * SMALLEST_PAGE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mmap((void *)pages[SHARED], SMALLEST_PAGE, access, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED,
             -1, 0) != MAP_FAILED);
  pid_t process = fork();
  if (!process) {
    for (int i = 0; i < PAGES; i++) pages[i][9] = 1;
    replay();
  }
  CHECK(waitpid(process, NULL, 0) == process);
  CHECK(ptrace(PTRACE_SETOPTIONS, process, NULL, PTRACE_O_TRACEFORK | PTRACE_O_EXITKILL) == 0);
  fork_list forks = {0};
  for (uint64_t event = 0; event <= FORKS; event++) {
    run_to_fork(process);
    CHECK(forks_update(&forks, process, event));
  }
  CHECK_EQ(forks.count, FORKS + 2);

  uint64_t events[PAGES];
  forks_untouched_since(&forks, process, (uintptr_t)pages, PAGES, events);
  CHECK_EQ(events[UNTOUCHED], 1);
  CHECK_EQ(events[READ], 1);
  CHECK_EQ(events[SAME_AGAIN_EARLY], 2);
  CHECK_EQ(events[SAME_AGAIN_LATE], 3);
  CHECK_EQ(events[SHARED], 0);

  CHECK(forks_agree(process, (uintptr_t)&pages[SAME_AGAIN_LATE][8], 4));
  CHECK(ptrace(PTRACE_POKEDATA, process, &pages[READ][8], 7L) == 0);
  CHECK(!forks_agree(process, (uintptr_t)&pages[READ][8], 4));
  CHECK(!forks_agree(process, 8, 4));
  vector_deinit(&forks);
  return 0;
}
