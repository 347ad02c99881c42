/* The right answers, kept by the program under test.
 *
 * A case wraps each thing that it does to code in a macro from here, which notes the addresses and
 * the source line. tests/jits/ledger.py reads the notes, printed at exit, and works out what a
 * search must find. Keep each use of these macros on one line: that line is the expected answer. */
#ifndef LEDGER_H
#define LEDGER_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

typedef uint8_t u8;
typedef uint16_t __attribute__((aligned(1), may_alias)) any16;
typedef uint32_t __attribute__((aligned(1), may_alias)) any32;
typedef uint64_t __attribute__((aligned(1), may_alias)) any64;

enum { PAGE = 4096 };

typedef struct {
  const char *kind, *function, *detail;
  int line, thread, spelled;
  /* The step may fairly be told as several hops, or as a patch to more bytes than it changed. */
  int loose;
  uintptr_t address, source, size;
} Note;

/* Starts a note. Until `end`, a debugger finds the note's number in `ledger_step`. */
Note *begin(const char *kind, const char *function, int line);
void end(Note *note, const void *address, const void *source, size_t size);
/* Marks the note in progress. */
void loosely(void);
/* A note with no code of its own. */
void fact(const char *kind, const void *address, uintptr_t source, size_t size, const char *detail);

/* Keeps stores on their side of it, and two lines from sharing their code. */
#define FENCE() __asm__ volatile("# %c0" : : "i"(__LINE__) : "memory")

#define STEP(kind, what, address, source, size, ...)                                               \
  do {                                                                                             \
    Note *note_ = begin(kind, __func__, __LINE__);                                                 \
    note_->detail = what;                                                                          \
    __VA_ARGS__;                                                                                   \
    FENCE();                                                                                       \
    end(note_, address, source, size);                                                             \
  } while (0)

/* The last argument is the code that does it; the others are evaluated after it. */
#define WRITE(address, size, ...) STEP("emit", "", address, NULL, size, __VA_ARGS__)
#define COPY(to, from, size, ...) STEP("copy", "", to, from, size, __VA_ARGS__)
#define PATCH(address, size, ...) STEP("patch", "", address, NULL, size, __VA_ARGS__)
#define TEMPLATE(to, from, size, ...) STEP("emit", "", to, from, size, __VA_ARGS__)
#define KERNEL(name, address, size, ...) STEP("syscall", name, address, NULL, size, __VA_ARGS__)
/* This function computes, or stores on its way, the value that the next deep question is about. */
#define VALUE() end(begin("value", __func__, __LINE__), NULL, NULL, 0)

/* Questions, to be asked at the next stop_here. */
void ask_at(const void *instruction, size_t size);
void ask_byte(const void *byte);
void ask_deep(const void *byte);
void stop_here(void);

/* Runs `action` under frames whose names spell a new number, so that its stack is unique. */
void spell(void (*action)(void *), void *context);

/* Prints the notes. Only a case that never returns needs to call it. */
void print_ledger(void);

/* Lets softticks tell one turn of a loop from the next, where the counter is in memory. */
void tick(void);
#ifdef __OPTIMIZE__
#define TICK() ((void)0)
#else
#define TICK() tick()
#endif

/* A number in [0, limit), seeded by the case's argument. */
uint32_t pick(uint32_t limit);
/* Returns its argument, which the optimiser then knows nothing about. */
size_t unknown(size_t value);

void fail(const char *condition, int line) __attribute__((noreturn));
#define MUST(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The command line names the cases to run, each as NAME or NAME:ARGUMENT. */
extern const char *argument;
void add_case(const char *name, void (*run)(void));
#define CASE(name)                                                                                 \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void add_##name(void) { add_case(#name, name); }             \
  static void name(void)

#ifdef __cplusplus
}
#endif
#endif
