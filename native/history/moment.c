#include "history/moment.h"

struct moment moment_at(const struct arch *arch, const struct stop *stop, const struct insn *insn) {
  uint32_t mask = stop->registers.known & ((UINT64_C(1) << arch->register_count) - 1);
  uint64_t touched = 0;
  if (insn) {
    uint32_t lost = (uint32_t)insn->written;
    for (unsigned i = 0; i < insn->adjustment_count; i++)
      lost &= ~place_bit(insn->adjustments[i].reg);
    mask &= ~lost;
    const struct operand *access = insn->store.size ? &insn->store : &insn->load;
    if (!access->masked && insn->flow == FLOW_NEXT)
      operand_address(arch, access, &stop->registers, &touched);
  }
  return (struct moment){
      .event = stop->event,
      .ticks = stop->ticks,
      .pc = stop->registers.pc,
      .digest = registers_digest(&stop->registers, mask),
      .touched = touched,
      .repeating = touched && insn->counter != REGISTER_NONE,
      .mask = mask,
      .thread = stop->thread,
  };
}

static enum order compare(uint64_t a, uint64_t b) { return a < b ? EARLIER : a > b ? LATER : SAME; }

/* Only one thread runs during an event, so the ticks of two threads are never to be compared. */
static enum order by_counters(uint64_t event, uint64_t ticks, int32_t thread,
                              const struct moment *other) {
  if (event != other->event) return compare(event, other->event);
  bool comparable = thread == other->thread || !thread || !other->thread;
  return comparable && ticks != other->ticks ? compare(ticks, other->ticks) : UNORDERED;
}

enum order stop_order(const struct stop *stop, const struct moment *moment) {
  return by_counters(stop->event, stop->ticks, stop->thread, moment);
}

bool moment_is(const struct moment *moment, const struct stop *stop) {
  return stop->event == moment->event && stop->ticks == moment->ticks &&
         stop->thread == moment->thread && stop->registers.pc == moment->pc &&
         registers_digest(&stop->registers, moment->mask) == moment->digest;
}

enum order moment_order(const struct moment *a, const struct moment *b) {
  enum order order = by_counters(a->event, a->ticks, a->thread, b);
  if (order != UNORDERED) return order;
  if (a->run && a->run == b->run) return compare(a->step, b->step);
  bool same = a->thread == b->thread && a->pc == b->pc && a->mask == b->mask;
  return same && a->digest == b->digest ? SAME : UNORDERED;
}
