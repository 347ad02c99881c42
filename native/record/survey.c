#include "record/survey.h"

/* The registers on one side of a step. */
struct side {
  struct register_file file;
  uint64_t known; /* Bit N: place N. */
};

struct survey {
  struct log *log;
  struct past *past;
  struct step_decoder *decoder;
  struct side now;
};

/* NULL if they are not known. */
static const uint8_t *bytes_of(const struct side *side, unsigned place, unsigned byte,
                               unsigned size) {
  if (!(side->known & place_bit(place))) return NULL;
  if (place >= PLACE_VECTOR)
    return byte + size <= VECTOR_BYTES ? side->file.vectors[place - PLACE_VECTOR] + byte : NULL;
  const uint8_t *value = (const uint8_t *)&side->file.general.value[place];
  return byte + size <= sizeof(uint64_t) ? value + byte : NULL;
}

/* What an instruction loads. It is read off while the registers are those after it. */
struct loaded {
  uint8_t bytes[INSN_MAX_LANES][VECTOR_BYTES];
  unsigned lanes; /* Bit N: lane N brought these. */
};

static void read_loaded(const struct side *after, const struct insn *insn, struct loaded *loaded) {
  for (unsigned i = 0; i < insn->lane_count; i++) {
    const struct lane *lane = &insn->lanes[i];
    const uint8_t *bytes = lane->kind == LANE_MOVE && lane->from == PLACE_MEMORY
                               ? bytes_of(after, lane->to, lane->to_byte, lane->size)
                               : NULL;
    if (!bytes) continue;
    memcpy(loaded->bytes[i], bytes, lane->size);
    loaded->lanes |= 1U << i;
  }
}

/* x86's `mov` of a constant ends in it, and extends it to 8 bytes by its sign. */
static bool stored_constant(const struct arch *arch, const struct decoded *decoded,
                            int64_t *constant) {
  static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67";
  const uint8_t *opcode = decoded->bytes, *end = opcode + decoded->insn.size;
  while (opcode + 1 < end && (memchr(prefixes, *opcode, sizeof prefixes - 1) || *opcode >> 4 == 4))
    opcode++;
  if (arch->id == ARCH_AARCH64 || (*opcode | 1) != 0xc7) return false;
  unsigned size = decoded->insn.store.size < 4 ? decoded->insn.store.size : 4;
  *constant = (int32_t)arch_integer(arch, end - size, size);
  return true;
}

/* With the values that each store left, a later write that the log lacks shows as one. */
static void note_stored(struct survey *survey, size_t position, const struct decoded *decoded,
                        uint64_t address, struct loaded *loaded) {
  static const uint8_t zeros[INSN_MAX_ACCESS];
  const struct insn *insn = &decoded->insn;
  int64_t constant;
  if (stored_constant(survey->log->arch, decoded, &constant))
    past_note(survey->past, position + 1, address, (const uint8_t *)&constant, insn->store.size,
              EVIDENCE_PROOF);
  for (unsigned i = 0; i < insn->lane_count; i++) {
    const struct lane *lane = &insn->lanes[i];
    if (lane->to != PLACE_MEMORY || lane->kind > LANE_ZERO || lane->size > sizeof zeros) continue;
    uint64_t at = address + lane->to_byte;
    size_t known = 0;
    if (lane->from == PLACE_MEMORY && lane->size <= VECTOR_BYTES &&
        past_read(survey->past, position + 1, at, loaded->bytes[i], lane->size, &known) &&
        known == lane->size)
      loaded->lanes |= 1U << i;
    const uint8_t *bytes = lane->kind == LANE_ZERO
                               ? zeros
                               : bytes_of(&survey->now, lane->from, lane->from_byte, lane->size);
    /* What gdb misses of the vector registers is not repaired. */
    bool sure = lane->kind == LANE_ZERO || lane->from < PLACE_VECTOR;
    if (bytes)
      past_note(survey->past, position + 1, at, bytes, lane->size,
                sure ? EVIDENCE_PROOF : EVIDENCE_HINT);
  }
}

static void note_loaded(struct survey *survey, size_t position, const struct insn *insn,
                        const struct loaded *loaded) {
  uint64_t address;
  if (!operand_address(survey->log->arch, &insn->load, &survey->now.file.general, &address)) return;
  for (unsigned i = 0; i < insn->lane_count; i++) {
    const struct lane *lane = &insn->lanes[i];
    uint64_t at = address + lane->from_byte;
    if (loaded->lanes >> i & 1 && (past_is_doubtful(survey->past, position, at) ||
                                   past_is_doubtful(survey->past, position, at + lane->size - 1)))
      past_note(survey->past, position, at, loaded->bytes[i], lane->size, EVIDENCE_HINT);
  }
}

/* A register that a step wrote, unknown to gdb, has no known value back to its last write. */
static void undo_registers(struct survey *survey, size_t position, uint64_t written) {
  struct side *now = &survey->now;
  log_undo(survey->log, position, &now->file, sizeof now->file);
  now->known = (now->known & ~written) | log_places(survey->log, position);
  now->file.general.known = survey->log->steps.items[position].known = (uint32_t)now->known;
}

/* The log does not say which bytes a mask let through, so those that changed stand for them. */
static struct span changed_part(struct past *past, size_t position, struct span span) {
  struct span changed = {UINT64_MAX, 0};
  for (uint64_t address = span.start; address < span.end; address++) {
    uint8_t before = 0, after = 0;
    past_read(past, position, address, &before, 1, NULL);
    past_read(past, position + 1, address, &after, 1, NULL);
    if (before != after)
      changed = (struct span){changed.end ? changed.start : address, address + 1};
  }
  return changed;
}

static void survey_step(struct survey *survey, size_t position) {
  struct log *log = survey->log;
  struct step *step = &log->steps.items[position];
  const struct registers *registers = &survey->now.file.general;
  uint64_t written;
  const struct decoded *decoded = step_decode(survey->decoder, survey->past, position, &written);
  const struct insn *insn = decoded ? &decoded->insn : NULL;
  struct loaded loaded;
  loaded.lanes = 0;
  if (insn && insn->load.size) read_loaded(&survey->now, insn, &loaded);
  uint64_t count_after =
      insn && insn->string ? registers->value[insn->counter % REGISTER_LIMIT] : 0;
  undo_registers(survey, position, written);
  /* It was to be repeated no times, or it faulted. */
  bool idle = insn
                  ? insn->counter != REGISTER_NONE && registers->value[insn->counter] == count_after
                  : step->runs && step[1].pc == step->pc;
  if (idle) return;
  if (insn) step->skew = insn->address - step->pc;

  uint64_t address;
  bool stores = insn && operand_address(log->arch, &insn->store, registers, &address);
  struct span stored = stores ? span_of(address, insn->store.size) : (struct span){UINT64_MAX, 0};
  if (stores && !insn->store.masked) note_stored(survey, position, decoded, address, &loaded);
  LOG_FOR_EACH_EFFECT (effect, log, position) {
    if (!effect->in_memory) continue;
    past_note(survey->past, position, effect->address, log->bytes.items + effect->data,
              effect->size, EVIDENCE_PROOF | EVIDENCE_CHANGE);
    struct span logged = span_of(effect->address, effect->size);
    /* An instruction that saves the processor's state stores more than its operand says. */
    if (stores && !span_holds(logged, address)) continue;
    if (logged.start < stored.start) stored.start = logged.start;
    if (logged.end > stored.end) stored.end = logged.end;
  }
  if (stores) past_note(survey->past, position, address, NULL, insn->store.size, EVIDENCE_CHANGE);
  if (stores && insn->store.masked) stored = changed_part(survey->past, position, stored);
  if (loaded.lanes) note_loaded(survey, position, insn, &loaded);
  if (stored.start < stored.end && span_size(stored) <= UINT32_MAX &&
      !(insn && insn->flow == FLOW_SYSCALL)) {
    step->store = stored.start;
    step->store_size = span_size(stored);
  }
}

void survey_log(struct log *log, struct step_decoder *decoder, struct past *past,
                struct registers *keyframes) {
  const struct registers *last = &log->last.general;
  struct survey survey = {log, past, decoder, {log->last, last->known | ~(uint64_t)UINT32_MAX}};
  size_t position = log_end(log);
  log->steps.items[position].known = last->known;
  keyframes[(position + KEYFRAME_STEPS - 1) / KEYFRAME_STEPS] = *last;
  while (!past->full && position--) {
    survey_step(&survey, position);
    if (position % KEYFRAME_STEPS == 0)
      keyframes[position / KEYFRAME_STEPS] = survey.now.file.general;
  }
}
