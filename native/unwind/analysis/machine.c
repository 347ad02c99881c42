#include "unwind/analysis/machine.h"

/* A load looks back through at most this many stores, and past them is unknown. */
enum { STORES_SEARCHED = 2048 };
enum { BUILDER_STEPS = 64 };

static const struct value UNKNOWN = {0};

static struct value computed(uint64_t bits) { return (struct value){bits, 0, VALUE_COMPUTED}; }

static uint64_t cut(uint64_t bits, unsigned size) {
  return size >= 8 ? bits : bits & ((UINT64_C(1) << 8 * size) - 1);
}

static uint64_t sign_bit(unsigned size) { return cut(-1, size) ^ cut(-1, size) >> 1; }

static void store(struct machine *machine, struct value address, unsigned size,
                  struct value value) {
  /* A store to an unknown address is taken to miss what the frame has saved. */
  if (!value_is_known(address)) return;
  if (value.kind == VALUE_KEPT) value.origin = address.bits;
  struct store entry = {address.bits, size, machine->last_store, value};
  if (vector_push(&machine->stores->all, entry))
    machine->last_store = machine->stores->all.count;
  else
    machine->code->cancelled = true;
}

void machine_init_frame(struct machine *machine, struct code *code, struct stores *stores,
                        const struct registers *registers) {
  *machine = (struct machine){.code = code, .stores = stores};
  for (unsigned i = 0; i < REGISTER_LIMIT; i++)
    if (register_known(registers, i))
      machine->slots[i] = (struct value){registers->value[i], 0, VALUE_KEPT};
}

void machine_init_entry(struct machine *machine, struct code *code, struct stores *stores) {
  const struct arch *arch = code->arch;
  *machine = (struct machine){.code = code, .stores = stores};
  for (unsigned i = 0; i < arch->register_count; i++)
    machine->slots[i] = (struct value){i, 0, VALUE_ORIGINAL};
  machine->slots[arch->sp] = (struct value){ENTRY_SP, 0, VALUE_FRAME};
  struct value return_address = {ORIGINAL_RETURN, 0, VALUE_ORIGINAL};
  if (arch->lr == REGISTER_NONE)
    store(machine, machine_sp(machine), arch->word_size, return_address);
  else
    machine->slots[arch->lr] = return_address;
}

/* A value as `size` bytes hold it. Only a whole word is still a copy. */
static struct value narrowed(const struct machine *machine, struct value value, unsigned size) {
  if (size >= machine->code->arch->word_size) return value;
  if (!value_is_known(value) || value.kind == VALUE_FRAME) return UNKNOWN;
  return computed(cut(value.bits, size));
}

struct value machine_load(const struct machine *machine, struct value address, unsigned size) {
  if (!value_is_known(address) || size > machine->code->arch->word_size) return UNKNOWN;
  unsigned searched = 0;
  for (uint32_t next = machine->last_store; next;) {
    const struct store *entry = &machine->stores->all.items[next - 1];
    if (entry->address == address.bits && entry->size >= size)
      return narrowed(machine, entry->value, size);
    bool overlaps =
        address.bits - entry->address < entry->size || entry->address - address.bits < size;
    if (overlaps || ++searched == STORES_SEARCHED) return UNKNOWN;
    next = entry->earlier;
  }
  struct value value = {0, address.bits, VALUE_LOADED};
  if (address.kind == VALUE_FRAME || !code_read(machine->code, address.bits, size, &value.bits))
    return UNKNOWN;
  return narrowed(machine, value, size);
}

bool machine_find_saved(const struct machine *machine, unsigned number, uint64_t *address) {
  bool found = false;
  for (uint32_t next = machine->last_store; next;) { /* The earliest copy is the real one. */
    const struct store *entry = &machine->stores->all.items[next - 1];
    next = entry->earlier;
    if (entry->value.kind != VALUE_ORIGINAL || entry->value.bits != number) continue;
    struct value now = machine_load(machine, (struct value){entry->address, 0, VALUE_FRAME},
                                    machine->code->arch->word_size);
    if (now.kind != VALUE_ORIGINAL || now.bits != number) continue;
    *address = entry->address;
    found = true;
  }
  return found;
}

static struct value slot_value(const struct machine *machine, uint8_t slot) {
  return slot == SLOT_NONE ? computed(0) : machine->slots[slot];
}

static struct value right_operand(const struct machine *machine, const struct effect *effect) {
  struct value b = slot_value(machine, effect->b);
  if (!effect->shift && !effect->constant) return b;
  if (!value_is_known(b) || (b.kind == VALUE_FRAME && effect->shift)) return UNKNOWN;
  return (struct value){(b.bits << effect->shift) + effect->constant, 0,
                        b.kind == VALUE_FRAME ? VALUE_FRAME : VALUE_COMPUTED};
}

static struct value calculate(const struct machine *machine, const struct effect *effect,
                              enum operation operation, unsigned size) {
  struct value a = slot_value(machine, effect->a), b = right_operand(machine, effect);
  bool plain = !effect->shift && !effect->constant;
  if (operation == OP_ADD && plain && (effect->a == SLOT_NONE || effect->b == SLOT_NONE))
    return narrowed(machine, effect->a == SLOT_NONE ? b : a, size);
  if ((operation == OP_XOR || operation == OP_SUBTRACT) && plain && effect->a == effect->b)
    return computed(0);
  if (!value_is_known(a) || !value_is_known(b)) return UNKNOWN;

  bool a_frame = a.kind == VALUE_FRAME, b_frame = b.kind == VALUE_FRAME;
  bool offsets = (operation == OP_ADD && a_frame != b_frame) ||
                 (operation == OP_SUBTRACT && a_frame && !b_frame);
  if ((a_frame || b_frame) && !offsets) return UNKNOWN;
  unsigned count = b.bits & (size == 8 ? 63 : 31);
  uint64_t bits;
  switch (operation) {
  case OP_ADD: bits = a.bits + b.bits; break;
  case OP_SUBTRACT: bits = a.bits - b.bits; break;
  case OP_AND: bits = a.bits & b.bits; break;
  case OP_OR: bits = a.bits | b.bits; break;
  case OP_XOR: bits = a.bits ^ b.bits; break;
  case OP_SHIFT_LEFT: bits = a.bits << count; break;
  case OP_SHIFT_RIGHT: bits = cut(a.bits, size) >> count; break;
  case OP_MULTIPLY: bits = a.bits * b.bits; break;
  default: return computed((cut(a.bits, size) ^ sign_bit(size)) - sign_bit(size));
  }
  return narrowed(machine,
                  (struct value){cut(bits, size), 0, offsets ? VALUE_FRAME : VALUE_COMPUTED}, size);
}

static void compare(struct machine *machine, struct value left, struct value right, unsigned size) {
  machine->compared.known = value_is_known(left) && value_is_known(right) &&
                            (left.kind == VALUE_FRAME) == (right.kind == VALUE_FRAME);
  machine->compared.size = size;
  machine->compared.left = cut(left.bits, size);
  machine->compared.right = cut(right.bits, size);
}

enum verdict machine_decide(const struct machine *machine, enum condition condition) {
  if (!machine->compared.known) return VERDICT_EITHER;
  uint64_t left = machine->compared.left, right = machine->compared.right;
  uint64_t sign = sign_bit(machine->compared.size);
  bool holds;
  switch (condition & ~1) {
  case WHEN_EQUAL: holds = left == right; break;
  case WHEN_BELOW: holds = left < right; break;
  case WHEN_ABOVE: holds = left > right; break;
  case WHEN_LESS: holds = (left ^ sign) < (right ^ sign); break;
  case WHEN_GREATER: holds = (left ^ sign) > (right ^ sign); break;
  case WHEN_NEGATIVE: holds = (left - right) & sign; break;
  default: return VERDICT_EITHER;
  }
  return holds != (condition & 1) ? VERDICT_YES : VERDICT_NO;
}

static void assign(struct machine *machine, uint8_t slot, struct value value) {
  if (slot == SLOT_NONE) return;
  machine->slots[slot] = value;
  if (slot < REGISTER_LIMIT) machine->written |= UINT32_C(1) << slot;
}

static void note_table(struct machine *machine, const struct effect *effect) {
  struct value base = slot_value(machine, effect->a);
  if (effect->b != SLOT_NONE && 1U << (effect->shift & 7) == machine->code->arch->word_size &&
      value_is_known(base) && base.kind != VALUE_FRAME)
    machine->table = base.bits + effect->constant;
}

static void apply(struct machine *machine, const struct effect *effect) {
  unsigned word = machine->code->arch->word_size;
  if (effect->operation == OP_LOAD || effect->dest == SLOT_ADDRESS) note_table(machine, effect);
  switch (effect->operation) {
  case OP_LOAD:
    assign(machine, effect->dest,
           machine_load(machine, calculate(machine, effect, OP_ADD, word), effect->size));
    break;
  case OP_STORE:
    store(machine, calculate(machine, effect, OP_ADD, word), effect->size,
          slot_value(machine, effect->dest));
    break;
  case OP_COMPARE:
    compare(machine, slot_value(machine, effect->a), right_operand(machine, effect), effect->size);
    break;
  case OP_TEST:
    compare(machine, calculate(machine, effect, OP_AND, effect->size), computed(0), effect->size);
    break;
  case OP_SELECT: {
    enum verdict verdict = machine_decide(machine, effect->condition);
    struct value chosen =
        verdict == VERDICT_YES ? slot_value(machine, effect->a) : right_operand(machine, effect);
    assign(machine, effect->dest,
           verdict == VERDICT_EITHER ? UNKNOWN : narrowed(machine, chosen, effect->size));
    break;
  }
  case OP_FORGET: assign(machine, effect->dest, UNKNOWN); break;
  case OP_FORGET_FLAGS: machine->compared.known = false; break;
  default:
    assign(machine, effect->dest, calculate(machine, effect, effect->operation, effect->size));
  }
}

static void forget(struct machine *machine, uint32_t registers) {
  for (; registers; registers &= registers - 1) assign(machine, __builtin_ctz(registers), UNKNOWN);
}

void machine_apply(struct machine *machine, const struct effects *effects) {
  for (unsigned i = 0; i < effects->count; i++) apply(machine, &effects->list[i]);
  forget(machine, effects->forgotten);
}

void machine_skip_call(struct machine *machine, unsigned popped) {
  const struct arch *arch = machine->code->arch;
  if (popped)
    apply(machine, &(struct effect){OP_ADD, arch->word_size, arch->sp, arch->sp, SLOT_NONE,
                                    .constant = popped});
  forget(machine, ~(arch->callee_saved | UINT32_C(1) << arch->sp));
  machine->compared.known = false;
}

bool machine_callee_builds_frame(const struct machine *machine, uint64_t entry) {
  struct code *code = machine->code;
  if (code_is_described(code, entry)) return false;
  size_t stores = machine->stores->all.count;
  struct machine callee;
  machine_init_entry(&callee, code, machine->stores);
  struct effects effects = {0};
  for (unsigned i = 0; i < BUILDER_STEPS && effects.flow <= FLOW_BRANCH; i++) {
    if (!code_decode(code, entry, &effects)) effects = (struct effects){.flow = FLOW_STOP};
    machine_apply(&callee, &effects);
    entry += effects.length;
  }
  machine->stores->all.count = stores;
  struct value sp = machine_sp(&callee), target = callee.slots[SLOT_TARGET];
  return effects.flow == FLOW_RETURN && target.kind == VALUE_ORIGINAL &&
         target.bits == ORIGINAL_RETURN && sp.kind == VALUE_FRAME && sp.bits < ENTRY_SP;
}

void machine_enter_call(struct machine *machine, uint64_t return_address) {
  const struct arch *arch = machine->code->arch;
  if (arch->lr != REGISTER_NONE) {
    assign(machine, arch->lr, computed(return_address));
    return;
  }
  apply(machine, &(struct effect){OP_SUBTRACT, arch->word_size, arch->sp, arch->sp, SLOT_NONE,
                                  .constant = arch->word_size});
  store(machine, machine_sp(machine), arch->word_size, computed(return_address));
}
