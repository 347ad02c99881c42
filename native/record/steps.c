#include "record/steps.h"

enum { DECODED_COUNT = 1 << 13, LONGEST_ATOMIC_SEQUENCE = 64 };

struct step_decoder {
  const struct log *log;
  struct decoder *decoder;
  struct decoded slots[DECODED_COUNT];
};

struct step_decoder *step_decoder_create(const struct log *log) {
  struct step_decoder *decoder = calloc(1, sizeof *decoder);
  if (!decoder) return NULL;
  decoder->log = log;
  if ((decoder->decoder = decoder_create(log->arch))) return decoder;
  free(decoder);
  return NULL;
}

void step_decoder_destroy(struct step_decoder *decoder) {
  if (decoder) decoder_destroy(decoder->decoder);
  free(decoder);
}

static const struct decoded *decode(struct step_decoder *decoder, struct past *past,
                                    size_t position, uint64_t pc) {
  struct decoded *slot = &decoder->slots[(pc ^ pc / DECODED_COUNT) % DECODED_COUNT];
  uint8_t bytes[INSN_MAX_SIZE];
  size_t size = slot->insn.size;
  if (size && slot->insn.address == pc && past_read(past, position, pc, bytes, size, &size) &&
      size == slot->insn.size && !memcmp(bytes, slot->bytes, size))
    return slot;
  size_t wanted = INSN_MAX_SIZE;
  while (wanted && !past_read(past, position, pc, slot->bytes, wanted, &size)) wanted--;
  if (wanted && decoder_decode(decoder->decoder, slot->bytes, size, pc, &slot->insn)) return slot;
  slot->insn.size = 0;
  return NULL;
}

/* gdb runs a load-exclusive, its store and all between as one step, and notes only the load. That
 * step is made to stand for the store. */
static const struct decoded *find_exclusive_store(struct step_decoder *decoder, struct past *past,
                                                  size_t position, uint64_t *written) {
  const struct step *step = &decoder->log->steps.items[position];
  const unsigned size = decoder_convention(decoder->decoder)->alignment;
  if (size == 1 || step[1].pc - step->pc > LONGEST_ATOMIC_SEQUENCE) return NULL;
  for (uint64_t pc = step->pc; pc < step[1].pc; pc += size) {
    const struct decoded *each = decode(decoder, past, position, pc);
    if (!each) break;
    *written |= each->insn.written;
    if (each->insn.store.size) return each;
  }
  return NULL;
}

const struct decoded *step_decode(struct step_decoder *decoder, struct past *past, size_t position,
                                  uint64_t *written) {
  const struct step *step = &decoder->log->steps.items[position];
  const struct decoded *decoded = step->runs ? decode(decoder, past, position, step->pc) : NULL;
  *written = 0;
  if (!decoded) return NULL;
  const struct insn *insn = &decoded->insn;
  bool repeats = insn->counter != REGISTER_NONE && step[1].pc == step->pc;
  if (insn->flow == FLOW_NEXT && !repeats && step[1].pc != step->pc + insn->size)
    return insn->load.size ? find_exclusive_store(decoder, past, position, written) : NULL;
  *written = insn->written;
  return decoded;
}
