/* Usage: host [SHAPE]
 * Copies the section `generated`, which has no unwind data, to anonymous memory as a JIT would, and
 * calls one function in it, or all that return. Each is `long shape(long (*callee)(long), long
 * number)`, and the stack that it is given is full of old return addresses. */
#include "shapes.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define LANDMARK __attribute__((noinline, used))

extern const char __start_generated[], __stop_generated[];
extern const struct shape __start_shapes[], __stop_shapes[];

static volatile long calls;

LANDMARK long callee(long value) { return calls++, value + 1; }

/* One return address from a direct call, and one from a call through a pointer. */
static void *volatile stale[2];
static LANDMARK void note_return(int which) { stale[which] = __builtin_return_address(0); }
static void (*volatile note_by_pointer)(int) = note_return;

static LANDMARK void litter(void) {
  void *volatile words[1024];
  note_return(0);
  note_by_pointer(1);
  for (int i = 0; i < 1024; i++) words[i] = stale[callee(i) / 2 % 2];
  (void)words;
}

LANDMARK long enter(shape_function *shape) { return callee(shape(callee, 3)); }

int main(int argc, char **argv) {
  size_t size = __stop_generated - __start_generated;
  char *code = mmap(NULL, size + 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, __start_generated, size);
  __builtin___clear_cache(code, code + size);
  for (const struct shape *shape = __start_shapes; shape < __stop_shapes; shape++) {
    if (argc > 1 ? strcmp(argv[1], shape->name) != 0 : !strncmp(shape->name, "stuck", 5)) continue;
    litter();
    long result = enter((shape_function *)(code + ((const char *)shape->code - __start_generated)));
    printf("%s %ld\n", shape->name, result);
  }
  return 0;
}
