/* Usage: pcre2 PATTERN SUBJECT
 * Compiles the pattern, frees it, compiles it again into the same memory, and matches.
 * A callout, (?C1), calls callee(). */
#define PCRE2_CODE_UNIT_WIDTH 8
#include "driver.h"
#include <pcre2.h>

/* The API does not give the code's address. This is how pcre2_real_code begins in every 10.x. */
struct real_code {
  void *allocator[3];
  const void *tables;
  void **functions;
};

static LANDMARK pcre2_code *compile(const char *pattern) {
  int error;
  size_t at;
  pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &error, &at, 0);
  if (!code || pcre2_jit_compile(code, PCRE2_JIT_COMPLETE)) exit(1);
  return code;
}

static LANDMARK void compile_and_discard(const char *pattern) { pcre2_code_free(compile(pattern)); }

static int callout(pcre2_callout_block *block, void *unused) {
  (void)unused;
  return callee((int)block->callout_number) < 0;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  warm_up();
  compile_and_discard(argv[1]);
  pcre2_code *code = compile(argv[1]);

  size_t size;
  pcre2_pattern_info(code, PCRE2_INFO_JITSIZE, &size);
  code_ready(((struct real_code *)code)->functions[0], size);

  pcre2_match_context *context = pcre2_match_context_create(NULL);
  pcre2_set_callout(context, callout, NULL);
  pcre2_match_data *match = pcre2_match_data_create_from_pattern(code, NULL);
  int groups = pcre2_match(code, (PCRE2_SPTR)argv[2], PCRE2_ZERO_TERMINATED, 0, 0, match, context);
  printf("matched %d\n", groups);
  idle_and_finish();
  return groups < 0;
}
