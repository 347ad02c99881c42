/* What the drivers of the real engines share: places for a debugger to stop, and a log. */
#pragma once
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LANDMARK __attribute__((noinline, used))

static volatile long calls;

/* Generated code calls this. */
LANDMARK int callee(int value) { return calls++, value; }

/* The function at `start` is complete. Logs "code ADDRESS BYTES". */
LANDMARK void code_ready(const void *start, size_t size) {
  printf("code %p ", start);
  for (size_t i = 0; i < size; i++) printf("%02x", ((const unsigned char *)start)[i]);
  printf("\n");
}

/* Everything has been compiled and run, and the code is still there. */
LANDMARK void finished(void) { fflush(stdout); }

static LANDMARK void tick(void) { calls++; }

/* Softticks is slow to go back to within 100 ticks of the dynamic loader. */
static void warm_up(void) {
  for (int i = 0; i < 300; i++) tick();
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Lengthens the recording by $IDLE_SECONDS of work that has nothing to do with the code. */
static void idle_and_finish(void) {
  const char *seconds = getenv("IDLE_SECONDS");
  if (seconds)
    for (double end = now() + strtod(seconds, NULL); now() < end;) warm_up();
  finished();
}

#ifdef __cplusplus
}
#endif
