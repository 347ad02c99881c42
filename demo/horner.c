/* A small JIT with a bug. It compiles a polynomial by Horner's rule, and the code crashes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A value for the pool after the code, and where the instruction that reads it ends. */
struct constant {
  int32_t value;
  size_t use;
  struct constant *next;
};

struct assembler {
  uint8_t *bytes;
  size_t size, capacity;
  struct constant *constants;
};

static void grow(struct assembler *as) {
  as->capacity = as->capacity * 2 + 16;
  as->bytes = realloc(as->bytes, as->capacity);
  if (!as->bytes) abort();
}

static void put8(struct assembler *as, uint8_t byte) {
  if (as->size == as->capacity) grow(as);
  as->bytes[as->size++] = byte;
}

static void put32(struct assembler *as, uint32_t word) {
  for (int shift = 0; shift < 32; shift += 8) put8(as, word >> shift);
}

static void emit_clear(struct assembler *as) { /* xor %eax,%eax */
  put8(as, 0x31);
  put8(as, 0xc0);
}

static void emit_multiply(struct assembler *as) { /* imul %edi,%eax */
  put8(as, 0x0f);
  put8(as, 0xaf);
  put8(as, 0xc7);
}

static void emit_add_small(struct assembler *as, int8_t value) { /* add $value,%eax */
  put8(as, 0x83);
  put8(as, 0xc0);
  put8(as, value);
}

static void emit_add_pooled(struct assembler *as, int32_t value) { /* add value(%rip),%eax */
  put8(as, 0x03);
  put8(as, 0x04); /* The bug: 04 25 is an absolute address. %rip-relative is 05. */
  put8(as, 0x25);
  put32(as, 0);
  struct constant *constant = malloc(sizeof *constant);
  if (!constant) abort();
  *constant = (struct constant){value, as->size, as->constants};
  as->constants = constant;
}

static void emit_return(struct assembler *as) { put8(as, 0xc3); }

static void place_constants(struct assembler *as) {
  for (struct constant *constant = as->constants; constant; constant = constant->next) {
    int32_t distance = as->size - constant->use;
    memcpy(as->bytes + constant->use - 4, &distance, 4);
    put32(as, constant->value);
  }
}

static void compile_term(struct assembler *as, int32_t coefficient) {
  emit_multiply(as);
  if (coefficient == (int8_t)coefficient)
    emit_add_small(as, coefficient);
  else
    emit_add_pooled(as, coefficient);
}

static void *install(const struct assembler *as) {
  void *code = mmap(NULL, as->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED) abort();
  memcpy(code, as->bytes, as->size);
  mprotect(code, as->size, PROT_READ | PROT_EXEC);
  return code;
}

static void *compile(struct assembler *as, const int32_t *coefficients, size_t count) {
  emit_clear(as);
  for (size_t i = 0; i < count; i++) compile_term(as, coefficients[i]);
  emit_return(as);
  place_constants(as);
  return install(as);
}

int main(void) {
  static const int32_t coefficients[] = {1000, 7, -2, 5};
  static struct assembler as;
  int (*polynomial)(int) = compile(&as, coefficients, 4);
  printf("p(3) = %d\n", polynomial(3));
  return 0;
}
