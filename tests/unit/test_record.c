/* Plays back a log with the gaps that gdb 13 leaves: no write to r12, nor to a system call's rax.
 */
#include "record/playback.h"

#include "check.h"

enum { RAX = 0, RCX = 2, RSI = 4, RDI = 5, RSP = 7, R11 = 11, R12 = 12, CODE = 0x1000 };
enum { BUFFER = 0x5000, PAGE = 4096, FIRST_RAX = 77 };

static const uint8_t code[PAGE] = "\x49\x89\xfc"             /* mov %rdi, %r12 */
                                  "\x41\xc6\x04\x24\x00"     /* movb $0, (%r12) */
                                  "\x41\xc6\x44\x24\x01\x90" /* movb $0x90, 1(%r12) */
                                  "\x49\x89\xc4"             /* mov %rax, %r12 */
                                  "\xb8\x0b\x00\x00\x00"     /* mov $11, %eax */
                                  "\x0f\x05";                /* munmap */

static enum read_status read_code(void *context, uint64_t address, void *buffer, size_t size) {
  (void)context;
  if (address != CODE || size != PAGE) return READ_UNREADABLE;
  memcpy(buffer, code, size);
  return READ_OK;
}

static struct log made;

static void was(size_t offset, uint64_t value) {
  CHECK(log_add_effect(&made, (struct effect){offset, .size = sizeof value}, &value));
}

static void held_zero(uint64_t address) {
  CHECK(log_add_effect(&made, (struct effect){address, .size = 1, .in_memory = true}, ""));
}

static void step_at(uint64_t offset) {
  CHECK(vector_push(&made.steps, (struct step){.first_effect = made.effects.count, .runs = true}));
  was(offsetof(struct registers, pc), CODE + offset);
}

static struct target *create(void) {
  made.arch = arch_get(ARCH_X86_64);
  step_at(0), was(general_offset(RSP), 0);
  step_at(3), held_zero(BUFFER);
  step_at(8), held_zero(BUFFER + 1);
  step_at(14), was(general_offset(RSP), 0);
  step_at(17), was(general_offset(RAX), FIRST_RAX);
  step_at(22), was(general_offset(RCX), 0), was(general_offset(R11), 0);
  CHECK(vector_push(&made.steps, (struct step){.first_effect = made.effects.count}));
  made.last.general = (struct registers){
      CODE + 24, 0xffff, .value = {[RSI] = PAGE, [RDI] = BUFFER, [R12] = FIRST_RAX}};
  struct playback_description description = {{read_code, NULL}, .position = 6, .thread = 1};
  struct target *target = playback_create(&made, &description);
  CHECK(target);
  return target;
}

int main(void) {
  struct target *target = create();
  const struct target_operations *operations = target->operations;
  struct stop stop;
  struct mapping mapping;
  uint8_t bytes[2];
  CHECK(memory_read(&target->memory, BUFFER, bytes, 2) == READ_UNREADABLE);

  /* The page is gone, yet its last contents are known, and so is the call that took it. */
  CHECK(operations->step(target, BACKWARD, &stop) == STATUS_OK);
  CHECK_EQ(stop.registers.value[RAX], 11);
  CHECK(memory_read(&target->memory, BUFFER, bytes, 2) == READ_OK && !memcmp(bytes, "\0\x90", 2));
  CHECK(trace_index_mapping(target->index, 1, stop.event, BUFFER, &mapping));
  CHECK(!trace_index_mapping(target->index, 1, stop.event + 1, BUFFER, &mapping));

  /* A store that changed nothing, through the register that the log is wrong about. */
  CHECK(operations->add_trap(target, &(struct trap){TRAP_WATCH, BUFFER, .size = 1}) == STATUS_OK);
  CHECK(operations->resume(target, BACKWARD, &stop) == STATUS_OK && stop.reason == STOP_WATCH);
  CHECK_EQ(stop.registers.pc, CODE + 3);
  CHECK(register_known(&stop.registers, R12) && stop.registers.value[R12] == BUFFER);
  CHECK(memory_read(&target->memory, BUFFER, bytes, 2) == READ_OK && !memcmp(bytes, "\0\0", 2));

  /* Nothing in the log says what it held at first. */
  CHECK(operations->resume(target, BACKWARD, &stop) == STATUS_OK && stop.reason == STOP_EDGE);
  CHECK(!register_known(&stop.registers, R12));
  CHECK(operations->resume(target, FORWARD, &stop) == STATUS_OK && stop.reason == STOP_WATCH);
  CHECK_EQ(stop.registers.pc, CODE + 8);
  operations->destroy(target);
  return 0;
}
