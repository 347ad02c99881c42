/* A small JIT with a miscompile, for docs/walkthrough.md. It compiles formulas such as "*3+200",
 * which work on x from left to right, and checks each against an interpreter. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct assembler {
  uint8_t bytes[256];
  size_t size;
};

static void put8(struct assembler *as, uint8_t byte) { as->bytes[as->size++] = byte; }

static void put32(struct assembler *as, int32_t word) {
  memcpy(as->bytes + as->size, &word, sizeof word);
  as->size += sizeof word;
}

static void emit_load_argument(struct assembler *as) { /* mov %edi,%eax */
  put8(as, 0x89);
  put8(as, 0xf8);
}

static void emit_multiply(struct assembler *as, int32_t factor) { /* imul $factor,%eax,%eax */
  put8(as, 0x69);
  put8(as, 0xc0);
  put32(as, factor);
}

static void emit_add8(struct assembler *as, int32_t term) { /* add $term,%eax */
  put8(as, 0x83);
  put8(as, 0xc0);
  put8(as, term);
}

static void emit_add32(struct assembler *as, int32_t term) { /* add $term,%eax */
  put8(as, 0x05);
  put32(as, term);
}

static void emit_return(struct assembler *as) { put8(as, 0xc3); }

static void compile_add(struct assembler *as, int32_t term) {
  if (term >= 0 && term <= UINT8_MAX)
    emit_add8(as, term);
  else
    emit_add32(as, term);
}

/* Copies the code to executable memory, and names it in a perf map. */
static void *install(const struct assembler *as, const char *name, FILE *map) {
  void *code = mmap(NULL, as->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED) abort();
  memcpy(code, as->bytes, as->size);
  mprotect(code, as->size, PROT_READ | PROT_EXEC);
  fprintf(map, "%lx %zx %s\n", (unsigned long)code, as->size, name);
  fflush(map);
  return code;
}

static void *compile(const char *name, char *formula, FILE *map) {
  static struct assembler as;
  as.size = 0;
  emit_load_argument(&as);
  while (*formula) {
    char operation = *formula;
    int32_t operand = strtol(formula + 1, &formula, 10);
    if (operation == '*')
      emit_multiply(&as, operand);
    else
      compile_add(&as, operand);
  }
  emit_return(&as);
  return install(&as, name, map);
}

static int interpret(char *formula, int x) {
  while (*formula) {
    char operation = *formula;
    int operand = strtol(formula + 1, &formula, 10);
    x = operation == '*' ? x * operand : x + operand;
  }
  return x;
}

int main(void) {
  static char *const formulas[][2] = {{"tip", "*2+15"}, {"fare", "+4*3+200"}, {"rent", "*7+1000"}};
  char path[32];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE *map = fopen(path, "w");
  if (!map) abort();
  for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++) {
    int (*function)(int) = compile(formulas[i][0], formulas[i][1], map);
    int got = function(10), wanted = interpret(formulas[i][1], 10);
    printf("%s(10) = %d, %s\n", formulas[i][0], got, got == wanted ? "right" : "WRONG");
  }
  fclose(map);
  unlink(path);
  return 0;
}
