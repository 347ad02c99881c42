#include "unwind/exidx.h"

#include "unwind/cursor.h"

enum { ENTRY_SIZE = 8, CANNOT_UNWIND = 1, MAX_CODE = 3 + 4 * 255 };
enum { SP = 13, LR = 14, PC = 15 };

static size_t entry_count(const struct exidx *exidx) { return exidx->index.size / ENTRY_SIZE; }

static uint32_t word_at(const struct exidx *exidx, size_t offset) {
  return arch_integer(exidx->arch, exidx->index.bytes + offset, 4);
}

/* The target of a 31-bit relative word. */
static uint32_t pointer_at(const struct exidx *exidx, size_t offset) {
  return exidx->index.address + offset + sign_extend(word_at(exidx, offset), 31);
}

static uint64_t entry_start(const struct exidx *exidx, size_t i) {
  return i < entry_count(exidx) ? pointer_at(exidx, i * ENTRY_SIZE) & ~1U : exidx->code_end;
}

/* Linkers give this to all code that came with no table, so it does not mean "outermost". */
static bool cannot_unwind(const struct exidx *exidx, size_t i) {
  return word_at(exidx, i * ENTRY_SIZE + 4) == CANNOT_UNWIND;
}

static size_t entries_up_to(const struct exidx *exidx, uint64_t address) {
  size_t i;
  PARTITION_POINT(i, entry_count(exidx), entry_start(exidx, i) <= address);
  return i;
}

bool exidx_find(const struct exidx *exidx, uint64_t address, uint64_t *start, uint64_t *end) {
  size_t after = entries_up_to(exidx, address);
  if (!after || cannot_unwind(exidx, after - 1)) return false;
  *start = entry_start(exidx, after - 1);
  *end = entry_start(exidx, after);
  return address < *end;
}

/* Gathers an entry's instructions, which are packed into words from the top byte down. Returns
 * their count, or 0 if the entry is broken. */
static size_t gather(const struct exidx *exidx, size_t i, uint8_t code[MAX_CODE]) {
  size_t offset = i * ENTRY_SIZE + 4;
  struct elf_span words = {.bytes = exidx->index.bytes + offset, .size = 4};
  if (!(word_at(exidx, offset) >> 31) &&
      !elf_image_at(exidx->image, pointer_at(exidx, offset), &words))
    return 0;
  struct cursor cursor = {exidx->arch, words.bytes, words.bytes + words.size, false};
  uint32_t word = cursor_unsigned(&cursor, 4);
  unsigned bytes = 3, more = 0;
  if (!(word >> 31)) { /* A personality routine's address. GNU's and LLVM's data start alike. */
    word = cursor_unsigned(&cursor, 4);
    more = word >> 24;
  } else if (word >> 24 == 0x81 || word >> 24 == 0x82) {
    bytes = 2;
    more = word >> 16 & 0xff;
  } else if (word >> 24 != 0x80) {
    return 0;
  }
  size_t count = 0;
  for (;; bytes = 4, word = cursor_unsigned(&cursor, 4)) {
    while (bytes--) code[count++] = word >> 8 * bytes;
    if (!more--) return cursor.failed ? 0 : count;
  }
}

/* The ABI's virtual stack pointer is base + offset. */
struct machine {
  const struct arch *arch;
  struct rule_draft draft;
  unsigned base;
  uint32_t offset;
};

static void pop(struct machine *machine, unsigned mask) {
  for (unsigned number = 0; number <= PC; number++) {
    if (!(mask >> number & 1)) continue;
    struct rule *rule = number == PC ? &machine->draft.ra : &machine->draft.registers[number];
    *rule = rule_from_register(machine->arch, RULE_LOAD, machine->base, machine->offset);
    machine->offset += 4;
  }
}

static enum refusal execute(struct machine *machine, struct cursor *cursor) {
  /* Once sp is popped, only a load could say where the stack is. */
  bool lost = machine->draft.registers[SP].kind != RULE_DEFAULT;
  unsigned code = cursor_byte(cursor), low = code & 0x0f, operand;
  if (lost && code != 0xb0) return REFUSED_INSTRUCTION;
  switch (code) {
  case 0x00 ... 0x3f: machine->offset += 4 * code + 4; break;
  case 0x40 ... 0x7f: machine->offset -= 4 * (code & 0x3f) + 4; break;
  case 0x80 ... 0x8f:
    operand = low << 8 | cursor_byte(cursor);
    if (!operand) machine->draft.ra.kind = RULE_UNDEFINED; /* "Refuse to unwind." */
    pop(machine, operand << 4);
    break;
  case 0x90 ... 0x9f:
    if (low == SP || low == PC || machine->draft.registers[low].kind != RULE_DEFAULT)
      return REFUSED_INSTRUCTION;
    machine->base = low;
    machine->offset = 0;
    break;
  case 0xa0 ... 0xaf: pop(machine, ((2U << (low & 7)) - 1) << 4 | (low >> 3) << LR); break;
  case 0xb0: cursor->at = cursor->end; break;
  case 0xb1:
  case 0xc7:
    operand = cursor_byte(cursor);
    if (!operand || operand > 0x0f) return REFUSED_INSTRUCTION;
    if (code == 0xb1)
      pop(machine, operand);
    else
      machine->offset += 4 * __builtin_popcount(operand);
    break;
  case 0xb2: machine->offset += 0x204 + 4 * cursor_uleb(cursor); break;
  /* The rest pop floating-point and vector registers. */
  case 0xb3: machine->offset += 8 * (cursor_byte(cursor) & 0x0f) + 12; break;
  case 0xb8 ... 0xbf: machine->offset += 8 * (low & 7) + 12; break;
  case 0xc6:
  case 0xc8:
  case 0xc9: machine->offset += 8 * (cursor_byte(cursor) & 0x0f) + 8; break;
  case 0xc0 ... 0xc5:
  case 0xd0 ... 0xd7: machine->offset += 8 * low + 8; break;
  default: return REFUSED_INSTRUCTION;
  }
  return cursor->failed ? REFUSED_TRUNCATED : REFUSED_NOT;
}

static rule_id summarise_entry(const struct exidx *exidx, size_t i, struct rule_pool *pool) {
  uint8_t code[MAX_CODE];
  size_t size = gather(exidx, i, code);
  if (!size) return rule_pool_refuse(pool, REFUSED_ENTRY);
  struct machine machine = {.arch = exidx->arch, .draft.flags = RULES_EXIDX, .base = SP};
  for (struct cursor cursor = {exidx->arch, code, code + size, false}; cursor_more(&cursor);) {
    enum refusal refusal = execute(&machine, &cursor);
    if (refusal) return rule_pool_refuse(pool, refusal);
  }
  struct rule_draft *draft = &machine.draft;
  draft->cfa = rule_from_register(exidx->arch, RULE_VALUE, machine.base, machine.offset);
  if (draft->ra.kind == RULE_DEFAULT) {
    draft->ra = draft->registers[LR];
    draft->registers[LR] = (struct rule){0};
  }
  if (draft->ra.kind == RULE_DEFAULT)
    draft->ra = rule_from_register(exidx->arch, RULE_VALUE, LR, 0);
  return rule_pool_add(pool, exidx->arch, draft);
}

void exidx_summarise(const struct exidx *exidx, const struct rule_sink *sink) {
  size_t i = entries_up_to(exidx, sink->start);
  for (i -= i > 0; i < entry_count(exidx) && entry_start(exidx, i) < sink->end; i++)
    if (!cannot_unwind(exidx, i))
      rule_sink_put(sink, entry_start(exidx, i), entry_start(exidx, i + 1),
                    summarise_entry(exidx, i, sink->pool));
}
