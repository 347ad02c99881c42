#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "vector.h"

/* Back references let a short name expand exponentially. */
enum { DEMANGLED_LIMIT = 1 << 16 };

struct output {
  VECTOR(char) text;
  jmp_buf give_up;
};

static void append(const char *piece, size_t size, void *context) {
  struct output *output = context;
  size_t count = output->text.count + size;
  if (count > DEMANGLED_LIMIT || !vector_reserve(&output->text, count + 1))
    longjmp(output->give_up, 1);
  memcpy(output->text.items + output->text.count, piece, size);
  output->text.items[output->text.count = count] = '\0';
}

/* The callback forms, because the others end the process when memory runs out. */
static bool demangle_into(const char *name, struct output *output) {
  /* Android's dynamic linker has this before each of its symbols. */
  static const char PREFIX[] = "__dl_";
  size_t kept = strncmp(name, PREFIX, strlen(PREFIX)) ? 0 : strlen(PREFIX);
  append(name, kept, output);
  name += kept;
  if (rust_demangle_callback(name, DMGL_PARAMS, append, output)) return true;
  output->text.count = kept;
  return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append, output);
}

static __attribute__((noinline)) bool try_demangle(const char *volatile name,
                                                   struct output *output) {
  if (setjmp(output->give_up)) return false;
  return demangle_into(name, output);
}

char *demangle(const char *name) {
  struct output output = {0};
  if (!try_demangle(name, &output)) vector_deinit(&output.text);
  return output.text.items;
}
