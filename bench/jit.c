/* Usage: jit protected|writable BLOCKS
 * A JIT of any size for the benchmarks: it grows its buffer, patches a jump in each block of five
 * instructions, and copies the result to memory that is then write-protected or left writable. */
#include "../tests/engines/driver.h"
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

static uint8_t *buffer;
static void *volatile neighbour;
static size_t size, capacity;

static LANDMARK void grow(void) {
  capacity = capacity * 2 + 64;
  buffer = realloc(buffer, capacity);
  neighbour = malloc(capacity); /* so that the next realloc has to move */
  if (!buffer) abort();
}

static void put8(uint8_t byte) {
  if (size == capacity) grow();
  buffer[size++] = byte;
}

static LANDMARK void emit_immediate(uint8_t opcode, uint32_t value) {
  put8(opcode);
  for (int shift = 0; shift < 32; shift += 8) put8(value >> shift);
}

static LANDMARK void emit_short(uint8_t opcode, uint8_t operand) {
  put8(opcode);
  put8(operand);
}

static LANDMARK void bind(size_t jump_end) { buffer[jump_end - 1] = size - jump_end; }

static LANDMARK void emit_block(uint32_t number) {
  emit_immediate(0x05, number); /* add */
  emit_short(0xa8, 1);          /* test */
  emit_short(0x74, 0);          /* je */
  size_t jump_end = size;
  emit_immediate(0x35, ~number); /* xor */
  emit_short(0xd1, 0xc0);        /* rol */
  bind(jump_end);
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  warm_up();
  for (long i = 0, blocks = strtol(argv[2], NULL, 10); i < blocks; i++) emit_block(i);
  put8(0xc3);

  bool protect = !strcmp(argv[1], "protected");
  int access = PROT_READ | PROT_WRITE | (protect ? 0 : PROT_EXEC);
  void *code = mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (code == MAP_FAILED) return 1;
  memcpy(code, buffer, size);
  if (protect) mprotect(code, size, PROT_READ | PROT_EXEC);
  code_ready(code, size);
  ((void (*)(void))code)();
  idle_and_finish();
  return 0;
}
