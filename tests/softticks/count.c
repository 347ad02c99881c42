/* Counts to 1,000 on a second thread, with a system call that rr can buffer every tenth step. */
#include <pthread.h>
#include <unistd.h>

static volatile int steps, marked;

__attribute__((noinline)) static void step(void) {
  if (steps % 10 == 0) (void)access("/", F_OK);
  if (steps % 100 == 0) marked = steps;
  steps++;
}

static void *count(void *result) {
  while (steps < 1000) step();
  return result;
}

__attribute__((noinline)) void finished(void) { steps = 0; }

int main(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, count, NULL) || pthread_join(thread, NULL)) return 1;
  finished();
  return 0;
}
