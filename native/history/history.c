/* A history's lifetime, and the making of its writes. last_write.c does the searching. */
#include "history/history.h"

static bool module_function(void *context, uint64_t address, uint64_t *start, uint64_t *end) {
  struct history *history = context;
  /* Not a JIT's own tables: its code can change, and breakpoints there break rr. */
  return unwinder_function(history->unwinder, history->code.memory, address, start, end) ==
         RULES_MODULE;
}

static enum read_status read_nothing(void *context, uint64_t address, void *buffer, size_t size) {
  (void)context, (void)address, (void)buffer, (void)size;
  return READ_UNREADABLE;
}

static enum read_status read_module_file(void *unwinder, uint64_t address, void *buffer,
                                         size_t size) {
  return unwinder_read_code(unwinder, &(struct memory){read_nothing, NULL}, address, buffer, size);
}

bool history_init(struct history *history, struct target *target, struct trace_index *index,
                  struct unwinder *unwinder, struct host host) {
  *history = (struct history){
      .timeline = {.target = target, .code = &history->code, .index = index},
      .code = {target->arch, decoder_create(target->arch), &target->memory,
               .modules = {module_function, history, {read_module_file, unwinder}}},
      .unwinder = unwinder,
      .host = host,
      .skip_protected = true,
  };
  if (history->code.decoder) decoder_set_vector_size(history->code.decoder, target->vector_size);
  return history->code.decoder;
}

void history_forget(struct history *history) {
  spans_clear(&history->spans);
  for (size_t i = 0; i < history->loose.count; i++) write_destroy(history->loose.items[i]);
  vector_deinit(&history->loose);
  stacks_deinit(&history->stacks);
  code_forget(&history->code);
  history->load_count = 0;
}

void history_deinit(struct history *history) {
  history_forget(history);
  vector_deinit(&history->constants);
  decoder_destroy(history->code.decoder);
}

struct range history_range(struct history *history, uint64_t address, uint64_t size,
                           const struct moment *moment) {
  struct range range = {{{0, address}, size}, address, .thread = moment->thread};
  struct trace_index *index = history->timeline.index;
  struct mapping mapping;
  if (!index || !trace_index_mapping(index, moment->thread, moment->event, address, &mapping))
    return range;
  range.cells.first = mapping.cell;
  for (uint64_t end = mapping.end; end - address < size; end = mapping.end) {
    if (trace_index_mapping(index, moment->thread, moment->event, end, &mapping) &&
        mapping.cell.object == range.cells.first.object &&
        mapping.cell.offset == range.cells.first.offset + (end - address))
      continue;
    range.cells.size = end - address;
    break;
  }
  return range;
}

bool history_is_constant(const struct history *history, uint64_t address) {
  for (size_t i = 0; i < history->constants.count; i++)
    if (address >= history->constants.items[i].start && address < history->constants.items[i].end)
      return true;
  return false;
}

bool history_note_load(struct history *history, const struct insn *insn) {
  if (!insn->load.size || insn->store.size || insn->flow != FLOW_NEXT || insn->string) return false;
  /* A repeated store reports its own address, which is this one's end if it comes next. */
  uint64_t end = insn->address + insn->size;
  struct insn next;
  for (size_t i = 0; i < history->load_count; i++)
    if (history->loads[i] == end) return false;
  if (!code_insn_at(&history->code, end, &next) || next.counter != REGISTER_NONE) return false;
  if (history->load_count == MAX_KNOWN_LOADS) history->load_count = 0;
  history->loads[history->load_count++] = end;
  return true;
}

struct trap_filter history_load_filter(const struct history *history) {
  return (struct trap_filter){history->load_count ? FILTER_NOT_AFTER : FILTER_NONE,
                              .ends = history->loads, .end_count = history->load_count};
}

static enum status name_stack(struct history *history, struct stack *stack, int32_t thread) {
  if (stack->named) return STATUS_OK;
  TRY(timeline_lend(&history->timeline));
  TRY(history->host.note_stack(history->host.context, stack->id, thread, stack->pcs, stack->count,
                               stack->complete));
  stack->named = true;
  return STATUS_OK;
}

enum status history_name_stack(struct history *history, const struct write *write, bool may_go) {
  if (may_go && !write->stack->named) TRY(timeline_go(&history->timeline, &write->at));
  return name_stack(history, write->stack, may_go ? write->at.thread : 0);
}

enum status history_new_write(struct history *history, const struct stop *stop,
                              const struct insn *insn, enum write_kind kind, struct range written,
                              struct write **made) {
  struct target *target = history->timeline.target;
  struct stack *stack;
  TRY(stacks_capture(&history->stacks, history->unwinder, target, stop, kind >= WRITE_KERNEL,
                     &stack));
  if (!history->defers_names) TRY(name_stack(history, stack, stop->thread));
  struct write *write =
      write_create(kind, written.address, written.cells.first.offset, written.cells.size);
  if (!write) return STATUS_NO_MEMORY;
  write->at = moment_at(target->arch, stop, insn);
  write->stack = stack;
  read_loosely(&target->memory, write->address - MARGIN, write_before(write),
               write->size + 2 * MARGIN);
  *made = write;
  return STATUS_OK;
}

enum status history_keep(struct history *history, struct write *write) {
  if (vector_push(&history->loose, write)) return STATUS_OK;
  write_destroy(write);
  return STATUS_NO_MEMORY;
}
