#include "history/kernel.h"

#include "trace/syscalls.h"

/* Other returns from the same routine to run back through, before jumping instead. */
enum { MAX_OTHER_CALLS = 8 };

static bool before_call(struct history *history, const struct stretch *stretch) {
  const struct stop *here = &history->timeline.here;
  struct insn insn;
  return here->thread == stretch->tid && here->event <= stretch->begin &&
         code_insn_at(&history->code, here->registers.pc, &insn) && insn.flow == FLOW_SYSCALL &&
         insn.address + insn.size == stretch->pc && here->event + 2 > stretch->begin;
}

/* Goes to just before the system call that ended as `stretch->begin`, or as near as can be. */
static enum status go_to_call(struct history *history, const struct stretch *stretch,
                              const struct moment *limit) {
  struct timeline *timeline = &history->timeline;
  const struct stop *here = &timeline->here;
  if (!timeline->astray && before_call(history, stretch)) return STATUS_OK;
  TRY(timeline_go_after(timeline, stretch->begin, limit));
  struct trap returned = {TRAP_HARD_BREAK, stretch->pc, .size = 0};
  for (unsigned others = 0; here->event > stretch->begin; others++) {
    if (here->registers.pc == stretch->pc && here->thread == stretch->tid &&
        here->event == timeline_event_after(timeline, stretch->begin))
      break;
    if (others == MAX_OTHER_CALLS) TRY(timeline_seek(timeline, stretch->begin + 1, limit));
    TRY(timeline_add_trap(timeline, &returned));
    TRY(timeline_resume(timeline, BACKWARD));
    if (here->reason == STOP_EDGE) break;
  }
  timeline_remove_traps(timeline);
  while (here->reason != STOP_EDGE && here->registers.pc == stretch->pc)
    TRY(timeline_step(timeline, BACKWARD));
  return STATUS_OK;
}

enum status kernel_write(struct history *history, struct range range, const struct leg *leg,
                         const struct moment *before, struct write **found) {
  const struct stretch *stretch = &leg->first;
  uint64_t size = range.cells.size - leg->changed;
  struct range written =
      range_part(range, leg->changed, stretch->above < size ? stretch->above + 1 : size);
  enum write_kind kind = stretch->change == CHANGE_MOVED ? WRITE_REMAP : WRITE_KERNEL;

  /* Each instruction of a function may ask about the same call. */
  const struct write *twin = NULL;
  for (size_t i = history->loose.count; i-- && !twin;) {
    const struct write *old = history->loose.items[i];
    if (old->kind == kind && write_detail(old)->event == stretch->begin) twin = old;
  }
  struct write *write;
  if (twin) {
    write = write_create(kind, written.address, written.cells.first.offset, written.cells.size);
    if (!write) return STATUS_NO_MEMORY;
    write->at = twin->at;
    write->stack = twin->stack;
  } else {
    TRY(go_to_call(history, stretch, before));
    TRY(history_new_write(history, &history->timeline.here, NULL, kind, written, &write));
  }
  *write_detail(write) =
      (struct kernel_detail){stretch->syscall, stretch->source, stretch->begin, false};
  TRY(history_keep(history, write));
  *found = write;
  return twin ? STATUS_OK : timeline_anchor(&history->timeline, &write->at);
}

/* The call's number is in rax, eax or x8, and its first argument in rdi, ebx or x0. */
static const struct system_call *call_at(const struct arch *arch, const struct registers *registers,
                                         uint64_t *argument) {
  bool arm = arch->id == ARCH_AARCH64, wide = arch->word_size == 8;
  *argument = registers->value[arm ? 0 : wide ? 5 : 3];
  return system_call_find(arm    ? TRACE_AARCH64
                          : wide ? TRACE_X86_64
                                 : TRACE_X86,
                          (int32_t)registers->value[arm ? 8 : 0]);
}

enum status kernel_examine(struct history *history, struct range range, struct write **found) {
  struct timeline *timeline = &history->timeline;
  const struct memory *memory = history->code.memory;
  uint64_t argument;
  const struct system_call *call =
      call_at(history->code.arch, &timeline->here.registers, &argument);
  uint8_t byte;
  bool was_mapped = memory_read(memory, range.address, &byte, 1) == READ_OK;
  enum write_kind kind = call->kind == CALL_MREMAP && !was_mapped ? WRITE_REMAP : WRITE_KERNEL;
  struct write *write;
  TRY(history_new_write(history, &timeline->here, NULL, kind, range, &write));
  struct moment at = write->at;
  enum status status = timeline_anchor(timeline, &at);
  if (status == STATUS_OK) status = timeline_step(timeline, FORWARD);
  if (status == STATUS_OK) read_loosely(memory, range.address, write_after(write), write->size);
  if (status != STATUS_OK ||
      (was_mapped && !memcmp(write_before(write) + MARGIN, write_after(write), write->size))) {
    write_destroy(write);
    return status == STATUS_OK ? timeline_go(timeline, &at) : status;
  }
  uint64_t result = timeline->here.registers.value[0];
  *write_detail(write) = (struct kernel_detail){call->name, argument + (range.address - result),
                                                .maps = !was_mapped || call->kind == CALL_MMAP ||
                                                        call->kind == CALL_MADVISE};
  *found = write;
  return STATUS_OK;
}

enum status kernel_examine_hidden(struct history *history, struct range range, const char *name,
                                  struct write **found) {
  struct timeline *timeline = &history->timeline;
  struct write *write;
  TRY(history_new_write(history, &timeline->here, NULL, WRITE_KERNEL, range, &write));
  write_detail(write)->syscall = name;
  uint8_t *before = write_before(write) + MARGIN;
  memcpy(write_after(write), before, write->size);
  struct moment at = write->at;
  enum status status = timeline_anchor(timeline, &at);
  if (status == STATUS_OK) status = timeline_seek(timeline, at.event - 1, &at);
  if (status == STATUS_OK) read_loosely(history->code.memory, range.address, before, write->size);
  bool changed =
      moment_is(&at, &timeline->here) || memcmp(before, write_after(write), write->size) != 0;
  if (status == STATUS_OK && changed)
    *found = write;
  else
    write_destroy(write);
  return status;
}
