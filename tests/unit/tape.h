/* A target without rr: a function of this program is single-stepped once, with its registers and
 * memory kept at every step, and is then played back from that tape. */
#ifndef JITSRC_TESTS_TAPE_H
#define JITSRC_TESTS_TAPE_H

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "arch/insn.h"
#include "own_stack.h"
#include "target.h"

/* All that a taped function may write. */
static _Alignas(64) struct world { uint8_t stack[1024], heap[4096]; } world __attribute__((used));

struct tape_step {
  struct stop stop;
  struct insn insn;
  struct world world;
};

static struct tape {
  struct target target;
  struct tape_step steps[4000];
  size_t count, now;
  struct trap traps[64];
  unsigned trap_count, checkpoints;
  unsigned debug_registers;
  unsigned moves, failing_move; /* That one, if not 0, gives `failure`. */
  enum status failure;
} tape;

/* Runs `scene` on the world's stack, as the outermost frame, with the trap flag set. */
void tape_run(void (*scene)(void));
__asm__(".text; .type tape_run, @function; tape_run: .cfi_startproc; .cfi_undefined rip\n"
        "push %rbx; mov %rsp, %rbx; lea world+1024(%rip), %rsp\n"
        "pushf; orl $256, (%rsp); popf; nop; call *%rdi; pushf; andl $~256, (%rsp); popf\n"
        "mov %rbx, %rsp; pop %rbx; ret; .cfi_endproc; .size tape_run, . - tape_run\n");

static void tape_note_step(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)info;
  CHECK(tape.count < COUNT_OF(tape.steps));
  struct tape_step *step = &tape.steps[tape.count++];
  step->stop = (struct stop){.thread = 1, .event = 1, .registers = registers_of(context)};
  register_set(&step->stop.registers, X86_FLAGS,
               ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL]);
  step->world = world;
}

static enum read_status tape_read(void *context, uint64_t address, void *buffer, size_t size) {
  (void)context;
  static int memory;
  if (!memory) memory = open("/proc/self/mem", O_RDONLY);
  if (pread(memory, buffer, size, (off_t)address) != (ssize_t)size) return READ_UNREADABLE;
  for (uint64_t i = 0, at = address - (uintptr_t)&world; i < size; i++, at++)
    if (at < sizeof world) ((char *)buffer)[i] = ((char *)&tape.steps[tape.now].world)[at];
  return READ_OK;
}

static bool tape_touches(const struct tape_step *step, const struct operand *operand,
                         const struct trap *trap) {
  uint64_t address;
  const struct registers *registers = &step->stop.registers;
  return (step->insn.counter == REGISTER_NONE || registers->value[step->insn.counter]) &&
         operand_address(tape.target.arch, operand, registers, &address) &&
         address < trap->address + trap->size && trap->address < address + operand->size;
}

static enum status tape_arrive(size_t index, enum stop_reason reason, struct stop *stop) {
  tape.now = index;
  if (++tape.moves == tape.failing_move) return tape.failure;
  *stop = tape.steps[index].stop;
  stop->reason = reason;
  return STATUS_OK;
}

/* Moves by one instruction, and gives what would stop the target there. */
static enum stop_reason tape_move(enum direction direction) {
  if (tape.now == (direction == FORWARD ? tape.count - 1 : 0)) return STOP_EDGE;
  const struct tape_step *ran = &tape.steps[direction == FORWARD ? tape.now++ : --tape.now];
  enum stop_reason reason = STOP_ARRIVED;
  for (const struct trap *trap = tape.traps; trap < tape.traps + tape.trap_count; trap++) {
    if (trap->kind != TRAP_WATCH && trap->address == tape.steps[tape.now].stop.registers.pc)
      reason = STOP_BREAK;
    if (trap->kind == TRAP_WATCH &&
        (tape_touches(ran, &ran->insn.store, trap) || tape_touches(ran, &ran->insn.load, trap)))
      return STOP_WATCH;
  }
  return reason;
}

static enum status tape_step(struct target *target, enum direction direction, struct stop *stop) {
  (void)target;
  enum stop_reason reason = tape_move(direction);
  return tape_arrive(tape.now, reason == STOP_BREAK ? STOP_ARRIVED : reason, stop);
}

static enum status tape_resume(struct target *target, enum direction direction, struct stop *stop) {
  (void)target;
  enum stop_reason reason;
  do reason = tape_move(direction);
  while (reason == STOP_ARRIVED);
  return tape_arrive(tape.now, reason, stop);
}

static enum status tape_acquire(struct target *target, int32_t thread, struct stop *stop) {
  (void)target, (void)thread;
  *stop = tape.steps[tape.now].stop;
  return STATUS_OK;
}

static enum status tape_lend(struct target *target) { return (void)target, STATUS_OK; }

static void tape_remove_trap(struct target *target, const struct trap *wanted) {
  (void)target;
  for (struct trap *trap = tape.traps; trap < tape.traps + tape.trap_count; trap++)
    if (trap->kind == wanted->kind && trap->address == wanted->address &&
        trap->size == wanted->size)
      *trap = tape.traps[--tape.trap_count];
}

static enum status tape_add_trap(struct target *target, const struct trap *trap) {
  CHECK(trap->kind != TRAP_WATCH || (8 % trap->size == 0 && trap->address % trap->size == 0));
  tape_remove_trap(target, trap);
  unsigned used = trap->kind != TRAP_BREAK;
  for (unsigned i = 0; i < tape.trap_count; i++) used += tape.traps[i].kind != TRAP_BREAK;
  if (used > tape.debug_registers) return STATUS_NO_REGISTERS;
  tape.traps[tape.trap_count++] = *trap;
  return STATUS_OK;
}

static void tape_remove_traps(struct target *target) { (void)target, tape.trap_count = 0; }

static enum status tape_save(struct target *target, uint64_t *checkpoint) {
  (void)target;
  tape.checkpoints++;
  *checkpoint = tape.now + 1;
  return STATUS_OK;
}

static void tape_discard(struct target *target, uint64_t checkpoint) {
  (void)target;
  CHECK(checkpoint && tape.checkpoints--);
}

static enum status tape_restore(struct target *target, uint64_t checkpoint, struct stop *stop) {
  tape_remove_traps(target);
  return tape_arrive(checkpoint - 1, STOP_ARRIVED, stop);
}

/* The world starts out zero. The tape is one event long, and ticks at each branch. */
static void tape_record(void (*scene)(void)) {
  static const struct target_operations operations = {
      .acquire = tape_acquire,
      .lend = tape_lend,
      .add_trap = tape_add_trap,
      .remove_trap = tape_remove_trap,
      .remove_traps = tape_remove_traps,
      .resume = tape_resume,
      .step = tape_step,
      .save = tape_save,
      .discard = tape_discard,
      .restore = tape_restore,
  };
  static char handler_stack[1 << 16];
  CHECK(!sigaltstack(&(stack_t){handler_stack, 0, sizeof handler_stack}, NULL));
  struct sigaction action = {.sa_sigaction = tape_note_step, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  CHECK(!sigaction(SIGTRAP, &action, NULL));
  tape.target = (struct target){&operations, arch_get(ARCH_X86_64), .memory.read = tape_read};
  tape.count = tape.now = 0;
  memset(&world, 0, sizeof world);
  tape_run(scene);

  struct decoder *decoder = decoder_create(tape.target.arch);
  for (size_t i = 0, ticks = 0; i < tape.count; i++) {
    struct tape_step *step = &tape.steps[i];
    uint8_t bytes[INSN_MAX_SIZE];
    read_own(NULL, step->stop.registers.pc, bytes, sizeof bytes);
    CHECK(decoder_decode(decoder, bytes, sizeof bytes, step->stop.registers.pc, &step->insn));
    step->stop.ticks = ticks;
    ticks += step->insn.flow == FLOW_BRANCH;
  }
  decoder_destroy(decoder);
}

#endif
