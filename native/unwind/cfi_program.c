/* Runs the call frame instructions of an FDE (DWARF 5, section 6.4.2). */
#include <dwarf.h>

#include "unwind/cfi.h"
#include "unwind/expression.h"

enum { MAX_REMEMBERED = 32, OPERAND_BITS = 0x3f };

struct state {
  struct rule_draft draft;
  /* Kept apart from the CFA's rule, since each outlasts an expression that replaces it. */
  uint64_t cfa_register, cfa_offset;
};

struct machine {
  const struct cfi *cfi;
  const struct fde *fde;
  const struct rule_sink *sink;
  uint64_t location;
  struct state state, initial, remembered[MAX_REMEMBERED];
  unsigned depth;
  struct rule ignored; /* Stands for each register that is not a general one. */
};

static struct rule *rule_of(struct machine *machine, struct state *state, uint64_t column) {
  if (column == machine->fde->cie.header.return_address_register) return &state->draft.ra;
  if (column < machine->cfi->arch->register_count) return &state->draft.registers[column];
  return &machine->ignored;
}

/* Ends the current row at `location`. */
static void advance(struct machine *machine, uint64_t location) {
  const struct arch *arch = machine->cfi->arch;
  if (location > machine->fde->end || location < machine->location) location = machine->fde->end;
  if (location > machine->location && location > machine->sink->start) {
    struct rule_draft *draft = &machine->state.draft;
    struct rule ra = draft->ra;
    uint64_t column = machine->fde->cie.header.return_address_register;
    if (ra.kind == RULE_DEFAULT && column < arch->register_count)
      draft->ra = rule_from_register(arch, RULE_VALUE, column, 0);
    rule_sink_put(machine->sink, machine->location, location,
                  rule_pool_add(machine->sink->pool, arch, draft));
    draft->ra = ra;
  }
  machine->location = location;
}

static struct rule read_expression(struct machine *machine, struct cursor *cursor,
                                   enum rule_kind kind) {
  uint64_t size = cursor_uleb(cursor);
  const uint8_t *code = cursor_take(cursor, size);
  return expression_summarise(machine->sink->pool, cursor->arch, kind, code, code ? size : 0);
}

/* Each of these three is false if `code` is not one of its instructions. */

static bool define_register(struct machine *machine, struct cursor *cursor, uint8_t code,
                            uint64_t column) {
  const struct arch *arch = cursor->arch;
  uint64_t factor = machine->fde->cie.header.data_alignment_factor;
  struct rule *rule = rule_of(machine, &machine->state, column);
  switch (code) {
  case DW_CFA_offset_extended:
  case DW_CFA_offset_extended_sf:
    *rule =
        rule_from_cfa(arch, RULE_LOAD, factor * cursor_leb(cursor, code != DW_CFA_offset_extended));
    break;
  case DW_CFA_GNU_negative_offset_extended:
    *rule = rule_from_cfa(arch, RULE_LOAD, -factor * cursor_uleb(cursor));
    break;
  case DW_CFA_val_offset:
  case DW_CFA_val_offset_sf:
    *rule = rule_from_cfa(arch, RULE_VALUE, factor * cursor_leb(cursor, code != DW_CFA_val_offset));
    break;
  case DW_CFA_restore_extended: *rule = *rule_of(machine, &machine->initial, column); break;
  case DW_CFA_undefined: *rule = (struct rule){.kind = RULE_UNDEFINED}; break;
  case DW_CFA_same_value:
    /* Some CIEs say this of sp, and still mean the CFA. */
    *rule = column == arch->sp ? (struct rule){0} : rule_from_register(arch, RULE_VALUE, column, 0);
    break;
  case DW_CFA_register: *rule = rule_from_register(arch, RULE_VALUE, cursor_uleb(cursor), 0); break;
  case DW_CFA_expression: *rule = read_expression(machine, cursor, RULE_LOAD_EXPRESSION); break;
  case DW_CFA_val_expression:
    *rule = read_expression(machine, cursor, RULE_VALUE_EXPRESSION);
    break;
  default: return false;
  }
  return true;
}

static bool define_cfa(struct machine *machine, struct cursor *cursor, uint8_t code) {
  struct state *state = &machine->state;
  uint64_t factor = machine->fde->cie.header.data_alignment_factor;
  switch (code) {
  case DW_CFA_def_cfa_expression:
    state->draft.cfa = read_expression(machine, cursor, RULE_VALUE_EXPRESSION);
    return true;
  case DW_CFA_def_cfa_register: state->cfa_register = cursor_uleb(cursor); break;
  case DW_CFA_def_cfa: state->cfa_register = cursor_uleb(cursor); /* fall through */
  case DW_CFA_def_cfa_offset: state->cfa_offset = cursor_uleb(cursor); break;
  case DW_CFA_def_cfa_sf: state->cfa_register = cursor_uleb(cursor); /* fall through */
  case DW_CFA_def_cfa_offset_sf: state->cfa_offset = factor * cursor_sleb(cursor); break;
  default: return false;
  }
  state->draft.cfa =
      rule_from_register(cursor->arch, RULE_VALUE, state->cfa_register, state->cfa_offset);
  return true;
}

static bool move(struct machine *machine, struct cursor *cursor, uint8_t code) {
  const struct cie *cie = &machine->fde->cie;
  uint64_t delta;
  switch (code) {
  case DW_CFA_set_loc:
    advance(machine, cfi_pointer(machine->cfi, machine->cfi->section, cursor, cie->encoding));
    return true;
  case DW_CFA_advance_loc ... DW_CFA_advance_loc + OPERAND_BITS: delta = code & OPERAND_BITS; break;
  case DW_CFA_advance_loc1: delta = cursor_unsigned(cursor, 1); break;
  case DW_CFA_advance_loc2: delta = cursor_unsigned(cursor, 2); break;
  case DW_CFA_advance_loc4: delta = cursor_unsigned(cursor, 4); break;
  case DW_CFA_MIPS_advance_loc8: delta = cursor_unsigned(cursor, 8); break;
  default: return false;
  }
  advance(machine, machine->location + delta * cie->header.code_alignment_factor);
  return true;
}

static enum refusal execute(struct machine *machine, struct cursor *cursor) {
  uint8_t code = cursor_byte(cursor);
  switch (code) {
  case DW_CFA_nop: break;
  case DW_CFA_offset ... DW_CFA_offset + OPERAND_BITS:
    define_register(machine, cursor, DW_CFA_offset_extended, code & OPERAND_BITS);
    break;
  case DW_CFA_restore ... DW_CFA_restore + OPERAND_BITS:
    define_register(machine, cursor, DW_CFA_restore_extended, code & OPERAND_BITS);
    break;
  case DW_CFA_remember_state:
    if (machine->depth == MAX_REMEMBERED) return REFUSED_STATE;
    machine->remembered[machine->depth++] = machine->state;
    break;
  case DW_CFA_restore_state:
    if (!machine->depth) return REFUSED_STATE;
    machine->state = machine->remembered[--machine->depth];
    break;
  case DW_CFA_GNU_args_size: cursor_uleb(cursor); break;
  case DW_CFA_AARCH64_negate_ra_state:
    /* The walk strips every return address, signed or not. */
    if (cursor->arch->id != ARCH_AARCH64) return REFUSED_INSTRUCTION;
    break;
  default:
    if (!move(machine, cursor, code) && !define_cfa(machine, cursor, code) &&
        !define_register(machine, cursor, code, cursor_uleb(cursor)))
      return REFUSED_INSTRUCTION;
  }
  return cursor->failed ? REFUSED_TRUNCATED : REFUSED_NOT;
}

static enum refusal run(struct machine *machine, struct cursor cursor) {
  enum refusal refusal = REFUSED_NOT;
  while (!refusal && cursor_more(&cursor) && machine->location < machine->sink->end)
    refusal = execute(machine, &cursor);
  return refusal;
}

void fde_summarise(const struct cfi *cfi, const struct fde *fde, const struct rule_sink *sink) {
  struct machine machine; /* Large, so only what is read is cleared. */
  machine.cfi = cfi;
  machine.fde = fde;
  machine.sink = sink;
  machine.location = fde->start;
  machine.depth = 0;
  machine.ignored = (struct rule){0};
  machine.state = machine.initial = (struct state){
      .draft.flags = fde->cie.signal ? RULES_SIGNAL : 0, .cfa_register = REGISTER_NONE};

  const Dwarf_CIE *cie = &fde->cie.header;
  enum refusal refusal = run(&machine, (struct cursor){cfi->arch, cie->initial_instructions,
                                                       cie->initial_instructions_end, false});
  machine.initial = machine.state;
  if (!refusal) refusal = run(&machine, fde->program);
  if (refusal)
    rule_sink_put(sink, machine.location, fde->end, rule_pool_refuse(sink->pool, refusal));
  else if (machine.location < sink->end)
    advance(&machine, fde->end);
}
