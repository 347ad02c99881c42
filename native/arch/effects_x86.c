/* The effects of x86 and x86-64 instructions. */
#include "arch/effects_private.h"

#include "vector.h"

struct translation {
  const cs_insn *instruction;
  const cs_x86_op *operands;
  const struct arch *arch;
  struct effects *effects;
};

/* The general register that `reg` is part of, or SLOT_NONE. */
static uint8_t slot_of(const struct translation *t, unsigned reg) {
  return x86_piece_of(t->arch, reg).number;
}

/* A memory operand, as base + right. */
struct place {
  uint8_t base;
  struct right right;
};

static struct place place_of(struct translation *t, const cs_x86_op *operand) {
  const x86_op_mem *m = &operand->mem;
  struct place place = {
      slot_of(t, m->base),
      {slot_of(t, m->index), m->scale > 1 ? __builtin_ctz(m->scale) : 0, m->disp}};
  if (m->base == X86_REG_RIP)
    place.right.constant += t->instruction->address + t->instruction->size;
  bool gathers = m->index != X86_REG_INVALID && place.right.slot == SLOT_NONE &&
                 m->index != X86_REG_RIZ && m->index != X86_REG_EIZ;
  if (gathers || m->segment == X86_REG_FS || m->segment == X86_REG_GS ||
      t->instruction->detail->x86.prefix[3]) {
    effects_forget(t->effects, SLOT_ADDRESS);
    return (struct place){SLOT_ADDRESS, right_constant(0)};
  }
  return place;
}

/* The slot that holds an operand's value: its own register, or else `scratch`. */
static uint8_t fetch(struct translation *t, const cs_x86_op *operand, uint8_t scratch) {
  uint8_t slot = operand->type == X86_OP_REG ? slot_of(t, operand->reg) : SLOT_NONE;
  if (operand->type == X86_OP_IMM) {
    effects_add(t->effects, OP_ADD, 8, scratch, SLOT_NONE, right_constant(operand->imm));
  } else if (operand->type == X86_OP_MEM) {
    struct place place = place_of(t, operand);
    effects_add(t->effects, OP_LOAD, operand->size, scratch, place.base, place.right);
  } else if (slot == SLOT_NONE) {
    effects_forget(t->effects, scratch);
  } else if (x86_piece_of(t->arch, operand->reg).byte) {
    effects_add(t->effects, OP_SHIFT_RIGHT, 2, scratch, slot, right_constant(8));
  } else {
    return slot;
  }
  return scratch;
}

static void assign(struct translation *t, const cs_x86_op *operand, uint8_t value) {
  if (operand->type == X86_OP_MEM) {
    struct place place = place_of(t, operand);
    effects_add(t->effects, OP_STORE, operand->size, value, place.base, place.right);
  } else if (operand->type == X86_OP_REG && operand->size >= 4) {
    effects_add(t->effects, OP_ADD, operand->size, slot_of(t, operand->reg), value,
                right_constant(0));
  } else if (operand->type == X86_OP_REG) {
    effects_forget(t->effects, slot_of(t, operand->reg));
  }
}

static void move_sp(struct translation *t, int64_t by) {
  uint8_t sp = t->arch->sp;
  effects_add(t->effects, OP_ADD, t->arch->word_size, sp, sp, right_constant(by));
}

static unsigned pushed_size(const struct translation *t) {
  return t->instruction->detail->x86.prefix[2] ? 2 : t->arch->word_size;
}

static void push(struct translation *t, uint8_t value) {
  int64_t size = pushed_size(t);
  effects_add(t->effects, OP_STORE, size, value, t->arch->sp, right_constant(-size));
  move_sp(t, -size);
}

static void pop(struct translation *t, uint8_t slot, unsigned size) {
  effects_add(t->effects, OP_LOAD, size, slot, t->arch->sp, right_constant(0));
  move_sp(t, size);
}

/* pushal and popal */
static void move_all_registers(struct translation *t, bool pushing) {
  uint8_t sp = t->arch->sp;
  for (uint8_t slot = 0; slot < 8; slot++) {
    int64_t offset = 28 - 4 * slot;
    if (pushing)
      effects_add(t->effects, OP_STORE, 4, slot, sp, right_constant(offset - 32));
    else if (slot != sp)
      effects_add(t->effects, OP_LOAD, 4, slot, sp, right_constant(offset));
  }
  move_sp(t, pushing ? -32 : 32);
}

static void calculate(struct translation *t, enum operation operation, const cs_x86_op *left,
                      struct right right) {
  const cs_x86_op *dest = &t->operands[0];
  uint8_t a = fetch(t, left, SLOT_A);
  if (operation == OP_SUBTRACT) effects_add(t->effects, OP_COMPARE, dest->size, 0, a, right);
  effects_add(t->effects, operation, dest->size, SLOT_A, a, right);
  if (operation == OP_AND || operation == OP_OR || operation == OP_XOR)
    effects_add(t->effects, OP_TEST, dest->size, 0, SLOT_A, right_slot(SLOT_A));
  else if (operation != OP_SUBTRACT)
    effects_forget_flags(t->effects);
  assign(t, dest, SLOT_A);
}

static void calculate_in_place(struct translation *t, enum operation operation) {
  calculate(t, operation, &t->operands[0], right_slot(fetch(t, &t->operands[1], SLOT_B)));
}

static enum condition condition_of(unsigned id, bool *conditional_move) {
#define WHEN(suffix, condition)                                                                    \
  { X86_INS_J##suffix, X86_INS_CMOV##suffix, WHEN_##condition }
  static const struct {
    unsigned jump, move;
    enum condition condition;
  } table[] = {WHEN(E, EQUAL),    WHEN(NE, NOT_EQUAL),    WHEN(B, BELOW),   WHEN(AE, NOT_BELOW),
               WHEN(A, ABOVE),    WHEN(BE, NOT_ABOVE),    WHEN(L, LESS),    WHEN(GE, NOT_LESS),
               WHEN(S, NEGATIVE), WHEN(NS, NOT_NEGATIVE), WHEN(G, GREATER), WHEN(LE, NOT_GREATER)};
  for (size_t i = 0; i < COUNT_OF(table); i++) {
    *conditional_move = table[i].move == id;
    if (table[i].jump == id || *conditional_move) return table[i].condition;
  }
  return WHEN_UNKNOWN;
}

static void transfer(struct translation *t, enum flow flow) {
  t->effects->flow = flow;
  t->effects->indirect = t->operands[0].type != X86_OP_IMM;
  if (t->effects->indirect)
    effects_add(t->effects, OP_ADD, t->arch->word_size, SLOT_TARGET,
                fetch(t, &t->operands[0], SLOT_A), right_constant(0));
  else
    t->effects->target =
        t->arch->word_size == 4 ? (uint32_t)t->operands[0].imm : (uint64_t)t->operands[0].imm;
}

/* Instructions that move the stack pointer or the pc. False for any other. */
static bool translate_stack_or_flow(struct translation *t) {
  const struct arch *arch = t->arch;
  struct effects *effects = t->effects;
  uint64_t next = t->instruction->address + t->instruction->size;
  switch (t->instruction->id) {
  case X86_INS_PUSH: push(t, fetch(t, &t->operands[0], SLOT_A)); break;
  case X86_INS_POP:
    pop(t, SLOT_A, pushed_size(t));
    assign(t, &t->operands[0], SLOT_A);
    break;
  case X86_INS_PUSHF:
  case X86_INS_PUSHFD:
  case X86_INS_PUSHFQ:
    effects_forget(effects, SLOT_A);
    push(t, SLOT_A);
    break;
  case X86_INS_POPF:
  case X86_INS_POPFD:
  case X86_INS_POPFQ:
    effects_forget_flags(effects);
    move_sp(t, pushed_size(t));
    break;
  case X86_INS_PUSHAL:
  case X86_INS_POPAL: move_all_registers(t, t->instruction->id == X86_INS_PUSHAL); break;
  case X86_INS_ENTER:
    push(t, arch->fp);
    effects_add(effects, OP_ADD, arch->word_size, arch->fp, arch->sp, right_constant(0));
    move_sp(t,
            -(int64_t)(uint16_t)t->operands[0].imm - (t->operands[1].imm & 31) * arch->word_size);
    break;
  case X86_INS_LEAVE:
    effects_add(effects, OP_ADD, arch->word_size, arch->sp, arch->fp, right_constant(0));
    pop(t, arch->fp, arch->word_size);
    break;
  case X86_INS_RET:
    pop(t, SLOT_TARGET, arch->word_size);
    effects->flow = FLOW_RETURN;
    effects->indirect = true;
    if (t->instruction->detail->x86.op_count) effects->popped = t->operands[0].imm;
    break;
  case X86_INS_JMP: transfer(t, FLOW_JUMP); break;
  case X86_INS_CALL:
    transfer(t, FLOW_CALL);
    if (!effects->indirect && effects->target == next) { /* It only fetches the pc. */
      effects->flow = FLOW_NEXT;
      push(t, fetch(t, &t->operands[0], SLOT_A));
    }
    break;
  case X86_INS_LOOP:
  case X86_INS_LOOPE:
  case X86_INS_LOOPNE:
    effects_forget(effects, slot_of(t, X86_REG_ECX));
    transfer(t, FLOW_BRANCH);
    break;
  case X86_INS_INT3:
  case X86_INS_UD2:
  case X86_INS_HLT: effects->flow = FLOW_TRAP; break;
  case X86_INS_LCALL:
  case X86_INS_LJMP:
  case X86_INS_RETF:
  case X86_INS_RETFQ:
  case X86_INS_IRET:
  case X86_INS_IRETD:
  case X86_INS_IRETQ:
  case X86_INS_IN:
  case X86_INS_OUT:
  case X86_INS_INSB:
  case X86_INS_INSD:
  case X86_INS_OUTSB:
  case X86_INS_OUTSD:
  case X86_INS_CLI:
  case X86_INS_STI: effects->flow = FLOW_STOP; break;
  default: return false;
  }
  return true;
}

/* Moves and the arithmetic that addresses and counts are made with. False for any other. */
static bool translate_arithmetic(struct translation *t) {
  const cs_x86_op *first = &t->operands[0], *second = &t->operands[1];
  struct effects *effects = t->effects;
  unsigned id = t->instruction->id, count = t->instruction->detail->x86.op_count;
  if (id == X86_INS_INC || id == X86_INS_DEC) {
    calculate(t, id == X86_INS_INC ? OP_ADD : OP_SUBTRACT, first, right_constant(1));
    return true;
  }
  if (id == X86_INS_NEG) {
    calculate(t, OP_MULTIPLY, first, right_constant(-1));
    return true;
  }
  if (count < 2) return false;
  switch (id) {
  case X86_INS_MOV:
  case X86_INS_MOVABS: assign(t, first, fetch(t, second, SLOT_A)); break;
  case X86_INS_MOVZX:
  case X86_INS_MOVSX:
  case X86_INS_MOVSXD:
    effects_add(effects, id == X86_INS_MOVZX ? OP_ADD : OP_SIGN_EXTEND, second->size, SLOT_A,
                fetch(t, second, SLOT_A), right_constant(0));
    assign(t, first, SLOT_A);
    break;
  case X86_INS_LEA: {
    if (second->type != X86_OP_MEM) return false;
    struct place place = place_of(t, second);
    effects_add(effects, OP_ADD, first->size, SLOT_A, place.base, place.right);
    assign(t, first, SLOT_A);
    break;
  }
  case X86_INS_XCHG:
    effects_add(effects, OP_ADD, first->size, SLOT_A, fetch(t, first, SLOT_A), right_constant(0));
    assign(t, first, fetch(t, second, SLOT_B));
    assign(t, second, SLOT_A);
    break;
  case X86_INS_CMP:
  case X86_INS_TEST: {
    uint8_t a = fetch(t, first, SLOT_A), b = fetch(t, second, SLOT_B);
    effects_add(effects, id == X86_INS_CMP ? OP_COMPARE : OP_TEST, first->size, 0, a,
                right_slot(b));
    break;
  }
  case X86_INS_ADD: calculate_in_place(t, OP_ADD); break;
  case X86_INS_SUB: calculate_in_place(t, OP_SUBTRACT); break;
  case X86_INS_AND: calculate_in_place(t, OP_AND); break;
  case X86_INS_OR: calculate_in_place(t, OP_OR); break;
  case X86_INS_XOR: calculate_in_place(t, OP_XOR); break;
  case X86_INS_SHL: calculate_in_place(t, OP_SHIFT_LEFT); break;
  case X86_INS_SHR: calculate_in_place(t, OP_SHIFT_RIGHT); break;
  case X86_INS_IMUL:
    calculate(t, OP_MULTIPLY, &t->operands[count - 2],
              right_slot(fetch(t, &t->operands[count - 1], SLOT_B)));
    break;
  default: return false;
  }
  return true;
}

static void forget_register(struct translation *t, unsigned reg) {
  uint8_t slot = slot_of(t, reg);
  if (slot != SLOT_NONE) t->effects->forgotten |= 1U << slot;
}

/* Anything else: whatever it may write is forgotten. */
static void translate_unmodelled(struct translation *t) {
  const cs_detail *detail = t->instruction->detail;
  effects_forget_flags(t->effects);
  for (unsigned i = 0; i < detail->regs_write_count; i++) forget_register(t, detail->regs_write[i]);
  /* capstone leaves out what these write without naming it. */
  switch (t->instruction->id) {
  case X86_INS_SYSCALL:
    forget_register(t, X86_REG_RCX);
    if (t->arch->word_size == 8) forget_register(t, X86_REG_R11);
    /* fall through */
  case X86_INS_INT:
  case X86_INS_XLATB:
  case X86_INS_CMPXCHG: forget_register(t, X86_REG_EAX); break;
  default: break;
  }
  for (unsigned i = 0; i < detail->x86.op_count; i++) {
    const cs_x86_op *operand = &t->operands[i];
    if (i ? !(operand->access & CS_AC_WRITE) : !x86_writes_first_operand(t->instruction)) continue;
    if (operand->type == X86_OP_REG) forget_register(t, operand->reg);
    if (operand->type == X86_OP_MEM) {
      effects_forget(t->effects, SLOT_A);
      assign(t, operand, SLOT_A);
    }
  }
}

static bool skip_vector_instruction(const struct arch *arch, const uint8_t *bytes, size_t size,
                                    struct effects *effects) {
  struct x86_vector_form form;
  if (!x86_vector_form(arch, bytes, size, &form)) return false;
  effects->length = form.size;
  effects->forgotten = form.general;
  effects_forget_flags(effects);
  return true;
}

bool effects_decode_x86(struct effects_decoder *decoder, const uint8_t *bytes, size_t size,
                        uint64_t address, struct effects *effects) {
  cs_insn *instruction = decoder->capstone.decoded;
  struct translation t = {instruction, instruction->detail->x86.operands, decoder->arch, effects};
  /* Zeroed memory decodes, as an addition that no compiler emits. */
  if (!size || (size >= 2 && !bytes[0] && !bytes[1])) return false;
  if (!capstone_decode(&decoder->capstone, bytes, size, address))
    return skip_vector_instruction(t.arch, bytes, size, effects);
  effects->length = instruction->size;
  effects->padding = instruction->id == X86_INS_NOP || instruction->id == X86_INS_ENDBR64 ||
                     instruction->id == X86_INS_ENDBR32;
  if (effects->padding || translate_stack_or_flow(&t) || translate_arithmetic(&t)) return true;

  bool conditional_move;
  enum condition condition = condition_of(instruction->id, &conditional_move);
  if (conditional_move) {
    uint8_t source = fetch(&t, &t.operands[1], SLOT_A);
    effects_select(effects, condition, t.operands[0].size, SLOT_A, source,
                   right_slot(slot_of(&t, t.operands[0].reg)));
    assign(&t, &t.operands[0], SLOT_A);
  } else if (cs_insn_group(decoder->capstone.handle, instruction, CS_GRP_JUMP)) {
    effects->condition = condition;
    transfer(&t, FLOW_BRANCH);
  } else {
    translate_unmodelled(&t);
  }
  return true;
}

bool effects_opens_frame_x86(bool wide, const uint8_t *bytes, size_t size) {
  if (size < 5) return false;
  if (bytes[0] == 0x53 || bytes[0] == 0x55) return true;                  /* push rbx, rbp */
  if (!wide && (bytes[0] == 0x56 || bytes[0] == 0x57)) return true;       /* push esi, edi */
  if (wide && bytes[0] == 0x41 && (bytes[1] & 0xfc) == 0x54) return true; /* push r12 to r15 */
  if (wide && *bytes++ != 0x48) return false;
  if (bytes[0] == 0x8d) return (bytes[1] == 0x64 || bytes[1] == 0xa4) && bytes[2] == 0x24; /* lea */
  if (bytes[0] == 0x83 && bytes[1] == 0xc4) return bytes[2] >= 0x80; /* add rsp, -N */
  return (bytes[0] == 0x81 || bytes[0] == 0x83) && bytes[1] == 0xec; /* sub rsp, N */
}
