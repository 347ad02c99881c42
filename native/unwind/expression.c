#include "unwind/expression.h"

#include <dwarf.h>

#include "unwind/cursor.h"

enum { MAX_DEPTH = 32, MAX_STEPS = 1024 };

/* With every way to write a constant, or a register plus one, folded into one. */
struct operation {
  uint8_t code;
  uint8_t needs; /* Values on the stack. */
  uint64_t operand, base;
};

static bool decode(struct cursor *cursor, struct operation *op) {
  uint8_t code = cursor_byte(cursor);
  *op = (struct operation){.code = code};
  switch (code) {
  case DW_OP_lit0 ... DW_OP_lit31:
    *op = (struct operation){.code = DW_OP_constu, .operand = code - DW_OP_lit0};
    break;
  case DW_OP_const1u ... DW_OP_const8s: {
    size_t size = (size_t)1 << (code - DW_OP_const1u) / 2;
    op->code = DW_OP_constu;
    op->operand = code & 1 ? cursor_signed(cursor, size) : cursor_unsigned(cursor, size);
    break;
  }
  case DW_OP_constu:
  case DW_OP_consts:
    op->code = DW_OP_constu;
    op->operand = cursor_leb(cursor, code == DW_OP_consts);
    break;
  case DW_OP_breg0 ... DW_OP_breg31:
  case DW_OP_bregx:
    op->code = DW_OP_bregx;
    op->base = code == DW_OP_bregx ? cursor_uleb(cursor) : (uint64_t)code - DW_OP_breg0;
    op->operand = cursor_sleb(cursor);
    break;
  case DW_OP_dup:
  case DW_OP_over:
  case DW_OP_pick:
    op->code = DW_OP_pick;
    op->operand = code == DW_OP_pick ? cursor_byte(cursor) : code == DW_OP_over;
    if (op->operand >= MAX_DEPTH) return false;
    op->needs = op->operand + 1;
    break;
  case DW_OP_deref:
  case DW_OP_deref_size:
    op->code = DW_OP_deref;
    op->needs = 1;
    op->operand = code == DW_OP_deref ? cursor->arch->word_size : cursor_byte(cursor);
    if (!op->operand || op->operand > cursor->arch->word_size) return false;
    break;
  case DW_OP_plus_uconst: op->operand = cursor_uleb(cursor); /* fall through */
  case DW_OP_drop:
  case DW_OP_abs:
  case DW_OP_neg:
  case DW_OP_not: op->needs = 1; break;
  case DW_OP_bra: op->needs = 1; /* fall through */
  case DW_OP_skip: op->operand = cursor_signed(cursor, 2); break;
  case DW_OP_swap:
  case DW_OP_and ... DW_OP_mul:
  case DW_OP_or:
  case DW_OP_plus:
  case DW_OP_shl ... DW_OP_xor:
  case DW_OP_eq ... DW_OP_ne: op->needs = 2; break;
  case DW_OP_rot: op->needs = 3; break;
  case DW_OP_nop: break;
  default: return false;
  }
  return !cursor->failed;
}

struct rule expression_summarise(struct rule_pool *pool, const struct arch *arch,
                                 enum rule_kind kind, const uint8_t *code, size_t size) {
  if (!size || size > EXPRESSION_MAX_SIZE) return rule_refused(REFUSED_EXPRESSION);
  struct cursor cursor = {arch, code, code + size, false};
  struct operation first = {0}, last = {0};
  unsigned count = 0;
  while (cursor_more(&cursor)) {
    if (!decode(&cursor, &last)) return rule_refused(REFUSED_EXPRESSION);
    if (last.code == DW_OP_bregx && last.base >= arch->register_count &&
        last.base != arch->pc_column)
      return rule_refused(REFUSED_REGISTER);
    if (!count++) first = last;
  }
  if (first.code == DW_OP_bregx && first.base < arch->register_count) {
    bool loads = kind == RULE_LOAD_EXPRESSION;
    if (count == 1)
      return rule_from_register(arch, loads ? RULE_LOAD : RULE_VALUE, first.base, first.operand);
    if (count == 2 && !loads && last.code == DW_OP_deref && last.operand == arch->word_size)
      return rule_from_register(arch, RULE_LOAD, first.base, first.operand);
  }
  return rule_pool_expression(pool, kind, code, size);
}

/* False on division by zero. */
static bool combine(uint8_t code, unsigned bits, uint64_t *left, uint64_t b) {
  uint64_t a = *left;
  int64_t signed_a = (int64_t)sign_extend(a, bits), signed_b = (int64_t)sign_extend(b, bits);
  if (!b && (code == DW_OP_div || code == DW_OP_mod)) return false;
  switch (code) {
  case DW_OP_and: *left = a & b; break;
  case DW_OP_or: *left = a | b; break;
  case DW_OP_xor: *left = a ^ b; break;
  case DW_OP_plus: *left = a + b; break;
  case DW_OP_minus: *left = a - b; break;
  case DW_OP_mul: *left = a * b; break;
  case DW_OP_div: *left = signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b); break;
  case DW_OP_mod: *left = a % b; break;
  case DW_OP_shl: *left = b < 64 ? a << b : 0; break;
  case DW_OP_shr: *left = b < 64 ? a >> b : 0; break;
  case DW_OP_shra: *left = signed_a >> (b < 64 ? b : 63); break;
  case DW_OP_eq: *left = a == b; break;
  case DW_OP_ne: *left = a != b; break;
  case DW_OP_ge: *left = signed_a >= signed_b; break;
  case DW_OP_gt: *left = signed_a > signed_b; break;
  case DW_OP_le: *left = signed_a <= signed_b; break;
  default: *left = signed_a < signed_b; break;
  }
  return true;
}

static void swap(uint64_t *a, uint64_t *b) {
  uint64_t kept = *a;
  *a = *b;
  *b = kept;
}

enum walk_stop expression_evaluate(struct walk *walk, const uint8_t *stored, const uint64_t *cfa,
                                   uint64_t *result) {
  const struct arch *arch = walk->arch;
  const struct registers *registers = &walk->frame.registers;
  const uint8_t *code = stored + 1;
  struct cursor cursor = {arch, code, code + stored[0], false};
  unsigned bits = 8 * arch->word_size;
  uint64_t stack[MAX_DEPTH + 2] = {0}, *top = stack; /* stack[0] is never a value. */
  if (cfa) *++top = *cfa;
  for (unsigned steps = 0; cursor_more(&cursor); steps++) {
    struct operation op;
    if (steps == MAX_STEPS || !decode(&cursor, &op) || top - stack < op.needs ||
        top - stack > MAX_DEPTH)
      return WALK_BAD_RULE;
    switch (op.code) {
    case DW_OP_constu: *++top = op.operand; break;
    case DW_OP_bregx:
      if (op.base == arch->pc_column)
        *++top = registers->pc + op.operand;
      else if (op.base < REGISTER_LIMIT && register_known(registers, op.base))
        *++top = registers->value[op.base] + op.operand;
      else
        return WALK_UNKNOWN;
      break;
    case DW_OP_pick: top[1] = *(top - op.operand), top++; break;
    case DW_OP_deref:
      if (!walk_read_word(walk, *top, top)) return WALK_UNREADABLE;
      *top = arch->big_endian ? *top >> (bits - 8 * op.operand)
                              : *top & UINT64_MAX >> (64 - 8 * op.operand);
      break;
    case DW_OP_plus_uconst: *top += op.operand; break;
    case DW_OP_drop: top--; break;
    case DW_OP_abs: *top = *top >> (bits - 1) ? -*top : *top; break;
    case DW_OP_neg: *top = -*top; break;
    case DW_OP_not: *top = ~*top; break;
    case DW_OP_swap: swap(top, top - 1); break;
    case DW_OP_rot: swap(top, top - 1), swap(top - 1, top - 2); break;
    case DW_OP_bra:
    case DW_OP_skip: {
      if (op.code == DW_OP_bra && !*top--) break;
      uint64_t target = (uint64_t)(cursor.at - code) + op.operand;
      if (target > stored[0]) return WALK_BAD_RULE;
      cursor.at = code + target;
      break;
    }
    case DW_OP_nop: break;
    default:
      top--;
      if (!combine(op.code, bits, top, top[1])) return WALK_BAD_RULE;
    }
    *top &= arch_word_mask(arch);
  }
  *result = *top;
  return top > stack ? WALK_GOING : WALK_BAD_RULE;
}
