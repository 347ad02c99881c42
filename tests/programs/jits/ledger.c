/* Keeps the notes, and runs the cases named on the command line. */
#include "ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_NOTES = 1 << 17, MAX_CASES = 256, SPELLED_DIGITS = 4, WARM_UP_TICKS = 400 };

static Note notes[MAX_NOTES];
static int note_count;
static _Thread_local int thread, spelled = -1;
static uint64_t random_state;

volatile int ledger_step = -1, ledger_stops;
const char *argument;

OPAQUE Note *begin(const char *kind, const char *function, int line) {
  MUST(note_count < MAX_NOTES);
  if (!thread) thread = gettid();
  ledger_step = note_count;
  notes[note_count] = (Note){kind, function, "", line, thread, spelled, 0, 0, 0, 0};
  return &notes[note_count++];
}

OPAQUE void end(Note *note, const void *address, const void *source, size_t size) {
  note->address = (uintptr_t)address;
  note->source = (uintptr_t)source;
  note->size = size;
  ledger_step = -1;
}

OPAQUE void loosely(void) { notes[ledger_step].loose = 1; }

void fact(const char *kind, const void *address, uintptr_t source, size_t size,
          const char *detail) {
  STEP(kind, detail, address, (void *)source, size, (void)0);
}

void ask_at(const void *instruction, size_t size) { fact("ask", instruction, 0, size, ""); }
void ask_byte(const void *byte) { fact("ask", byte, 0, 1, "-byte"); }
void ask_deep(const void *byte) { fact("ask", byte, 0, 1, "-deep -byte"); }

OPAQUE void tick(void) { FENCE(); }
OPAQUE void stopped(void) { FENCE(); }

void stop_here(void) {
  fact("stop", (void *)stopped, (uintptr_t)&ledger_stops, ++ledger_stops, "");
  stopped();
  FENCE();
}

typedef struct {
  void (*action)(void *);
  void *context;
} Call;

static void next_digit(const Call *call, int number, int digits);

#define DIGIT(n)                                                                                   \
  OPAQUE static void digit_##n(const Call *call, int number, int digits) {                         \
    next_digit(call, number, digits);                                                              \
    __asm__ volatile("# digit " #n);                                                               \
  }
DIGIT(0)
DIGIT(1)
DIGIT(2)
DIGIT(3)

static void next_digit(const Call *call, int number, int digits) {
  static void (*const table[])(const Call *, int, int) = {digit_0, digit_1, digit_2, digit_3};
  if (digits)
    table[number % 4](call, number / 4, digits - 1);
  else
    call->action(call->context);
}

void spell(void (*action)(void *), void *context) {
  static int count;
  spelled = count++ % (1 << 2 * SPELLED_DIGITS);
  next_digit(&(Call){action, context}, spelled, SPELLED_DIGITS);
  spelled = -1;
}

OPAQUE uint32_t pick(uint32_t limit) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(((random_state >> 32) ^ (random_state >> 17)) % limit);
}

OPAQUE size_t unknown(size_t value) {
  __asm__ volatile("" : "+r"(value));
  return value;
}

void fail(const char *condition, int line) {
  fprintf(stderr, "line %d: %s is false (%s)\n", line, condition, strerror(errno));
  _exit(99);
}

void print_ledger(void) {
  for (const Note *n = notes; n < notes + note_count; n++)
    printf("note\t%s\t%s\t%s\t%d\t%d\t%d\t%d\t%" PRIuPTR "\t%" PRIuPTR "\t%" PRIuPTR "\n", n->kind,
           n->function, n->detail, n->line, n->thread, n->spelled, n->loose, n->address, n->source,
           n->size);
  fflush(stdout);
}

static struct {
  const char *name;
  void (*run)(void);
} cases[MAX_CASES];
static int case_count;

void add_case(const char *name, void (*run)(void)) {
  MUST(case_count < MAX_CASES);
  cases[case_count].name = name;
  cases[case_count++].run = run;
}

/* A recorder that is too slow for the whole program can start here. */
OPAQUE void run_case(void (*run)(void)) {
  run();
  FENCE();
}

static void start_case(const char *word) {
  size_t length = strcspn(word, ":");
  int i = 0;
  while (i < case_count && (strncmp(cases[i].name, word, length) != 0 || cases[i].name[length]))
    i++;
  MUST(i < case_count);
  argument = word + length + (word[length] == ':');
  random_state = (strtoull(argument, NULL, 10) + 1) * 0x9e3779b97f4a7c15u;
  fact("case", (void *)&ledger_step, 0, 0, word);
  /* Going back to near a long stretch without ticks, such as the loader, is slow in softticks. */
  for (int n = 0; n < WARM_UP_TICKS; n++) tick();
  run_case(cases[i].run);
}

static void forget_thread(void) { thread = 0; }

int main(int argc, char **argv) {
  MUST(pthread_atfork(NULL, NULL, forget_thread) == 0);
  for (int i = 1; i < argc; i++) start_case(argv[i]);
  print_ledger();
  return 0;
}
