/* Usage: named FEED MEMORY STEP...
 *
 * FEED is one of those in announce.c. MEMORY is rwx; wx, which is announced while writable and then
 * made executable; or shared, which is read-only and written through a second view. The steps:
 *
 *   emit:SLOT:NAME   a new function, whose first instruction differs from the slot's last
 *   many:N           emits f0() to fN-1() in as many slots
 *   call:SLOT        each:N calls the first N slots, and thread:SLOT calls from a new thread
 *   patch:SLOT       rewrites the first instruction, and announces nothing
 *   move:FROM:TO     copies the code; copy:FROM:TO does so without announcing it
 *   inside:SLOT      calls it, and takes the next step from within that call
 *   shift:SLOT       other code, with no name, whose first instruction lies across the slot's start
 *   remap            unmaps every slot, and puts functions with no names in the first eight;
 *                    overmap does so with mmap alone
 *   data:NAME        announces bytes that are not code, and prints their sum at the end
 *   raw:TEXT         pause calls paused(), and exec runs the rest of the line as a new program
 *
 * The Nth call passes N. It prints every result, and `calls` and `slots` are there to check stops.
 */
#include "named.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOTS = 1 << 15, AREA = SLOTS * MAX_CODE };

uint8_t (*slots)[MAX_CODE];
int calls;

static uint8_t (*writable)[MAX_CODE];
static struct {
  char name[256];
  size_t size;
  int bump;
} about[SLOTS];
static const char *memory;
static uint8_t data[MAX_CODE];
static int emitted;

__attribute__((noinline)) void paused(void) { __asm__ volatile("" ::: "memory"); }

__attribute__((noinline)) IN_REGISTERS int callee(int x) {
  __asm__ volatile("" ::: "memory");
  return x;
}

/* To find its way back to a moment, rr plants a trap of its own there some hundred ticks early,
 * which must not be before the code is written. It is also slow to go back near the loader. */
static void tick(void) {
  for (int i = 0; i < 400; i++) callee(i);
}

static void map_slots(void) {
  int shared = strcmp(memory, "shared") == 0, fd = shared ? memfd_create("code", 0) : -1;
  if (shared && ftruncate(fd, AREA)) abort();
  int flags = shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
  int protection = PROT_READ | PROT_EXEC | (strcmp(memory, "rwx") == 0 ? PROT_WRITE : 0);
  writable = slots = mmap(slots, AREA, protection, flags | (slots ? MAP_FIXED : 0), fd, 0);
  if (shared) writable = mmap(NULL, AREA, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (slots == MAP_FAILED || writable == MAP_FAILED) abort();
}

static void unlock(void) {
  if (strcmp(memory, "wx") == 0) mprotect(slots, AREA, PROT_READ | PROT_WRITE);
}

static void lock(int slot) {
  __builtin___clear_cache((char *)slots[slot], (char *)slots[slot + 1]);
  if (strcmp(memory, "wx") == 0) mprotect(slots, AREA, PROT_READ | PROT_EXEC);
}

static void emit(int slot, const char *name) {
  if (about[slot].size) announce_free(slots[slot]);
  unlock();
  about[slot].size = emit_function(writable[slot], about[slot].bump ^= 1, ++emitted % 4000);
  snprintf(about[slot].name, sizeof about[slot].name, "%s", name);
  if (*name) announce(name, slots[slot], about[slot].size);
  lock(slot);
}

static void copy(int from, int to, int announced) {
  unlock();
  about[to] = about[from];
  memcpy(writable[to], slots[from], about[to].size);
  if (announced) announce_move(about[to].name, slots[from], slots[to], about[to].size);
  lock(to);
}

static void *call(void *slot) {
  printf("result %d\n", ((generated *)slots[(intptr_t)slot])(++calls, callee));
  return NULL;
}

static char **next;
static void step(const char *text);

static IN_REGISTERS int take_next_step(int x) {
  step(*next++);
  return x;
}

static void shift(int slot) {
  unlock();
  emit_function(writable[slot] - 1, 1, 7);
  lock(slot);
  printf("result %d\n", ((generated *)(slots[slot] - 1))(++calls, callee));
}

static void step(const char *text) {
  const char *first = strchr(text, ':'), *second = first ? strchr(first + 1, ':') : NULL;
  intptr_t n = first ? strtol(first + 1, NULL, 10) : 0;
  char name[32];
  pthread_t thread;
#define IS(verb) (strncmp(text, verb, strlen(verb)) == 0)
  if (IS("emit:") && second) emit(n, second + 1);
  for (int i = 0; IS("many:") && i < n; i++) emit(i, (sprintf(name, "f%d()", i), name));
  if (IS("call:")) call((void *)n);
  for (intptr_t i = 0; IS("each:") && i < n; i++) call((void *)i);
  if (IS("thread:") && !pthread_create(&thread, NULL, call, (void *)n)) pthread_join(thread, NULL);
  if (IS("patch:")) unlock(), emit_bump(writable[n], about[n].bump ^= 1), lock(n);
  if ((IS("move:") || IS("copy:")) && second) copy(n, strtol(second + 1, NULL, 10), IS("move:"));
  if (IS("inside:")) printf("result %d\n", ((generated *)slots[n])(++calls, take_next_step));
  if (IS("shift:")) shift(n);
  if (IS("remap")) munmap(slots, AREA);
  if (IS("remap") || IS("overmap")) map_slots();
  for (int i = 0; (IS("remap") || IS("overmap")) && i < 8; i++) emit(i, "");
  if (IS("data:")) announce(text + 5, data, sizeof data);
  if (IS("raw:")) announce_raw(text + 4);
  if (IS("pause")) paused();
}

int main(int count, char **arguments) {
  if (count < 3) return 2;
  tick();
  memory = arguments[2];
  map_slots();
  feed_open(arguments[1]);
  for (next = arguments + 3; *next;) {
    if (strcmp(*next, "exec") == 0) {
      fflush(NULL);
      *next = arguments[0];
      execv(arguments[0], next);
    }
    step(*next++);
    tick();
  }
  int sum = 0;
  for (size_t i = 0; i < sizeof data; i++) sum += ((volatile uint8_t *)data)[i];
  printf("result sum %d\n", sum);
}
