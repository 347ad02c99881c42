#include "record/repair.h"

#include "record/evaluate.h"

/* It runs a scratch copy of the log backwards and then forwards, as gdb would. */
struct repairer {
  struct log *log;
  struct log scratch;
  struct step_decoder *decoder;
  struct evaluator *evaluator;
  struct past past;
};

static enum read_status read_scratch(void *past, uint64_t address, void *buffer, size_t size) {
  return past_read(past, 0, address, buffer, size, NULL) ? READ_OK : READ_UNREADABLE;
}

static void swap_effect(struct repairer *repairer, const struct effect *effect) {
  uint8_t *bytes = repairer->scratch.bytes.items + effect->data;
  if (effect->in_memory)
    past_swap(&repairer->past, 0, effect->address, bytes, effect->size);
  else if (effect->address < sizeof(struct registers))
    swap_bytes((uint8_t *)&repairer->scratch.last + effect->address, bytes, effect->size);
}

/* Finds at which steps the log is wrong about a register. False if it never is. */
static bool run_backward(struct repairer *repairer) {
  const struct log *log = repairer->log;
  struct step *steps = log->steps.items;
  uint32_t known = steps[log_end(log)].known = log->last.general.known, always = known;
  for (size_t position = log_end(log); position--;) {
    for (size_t i = steps[position + 1].first_effect; i-- > steps[position].first_effect;)
      swap_effect(repairer, &log->effects.items[i]);
    uint64_t written;
    step_decode(repairer->decoder, &repairer->past, position, &written);
    steps[position].known = known = (known & ~written) | log_places(log, position);
    always &= known;
  }
  return always != log->last.general.known;
}

static bool add_effect(struct log *log, unsigned number, uint64_t value) {
  struct effect effect = {general_offset(number), .size = log->arch->word_size};
  return log_add_effect(log, effect, &value);
}

/* Brings `truth` past a step, and appends the step's effects to the log, repaired. */
static bool repair_step(struct repairer *repairer, size_t position, struct registers *truth) {
  struct log *log = repairer->log, *scratch = &repairer->scratch;
  uint64_t written, logged = log_places(scratch, position);
  const struct decoded *decoded =
      step_decode(repairer->decoder, &repairer->past, position, &written);
  if (!decoded || !decoded->insn.operation) written |= logged;
  for (uint32_t lost = written & ~logged & truth->known; lost; lost &= lost - 1)
    if (!add_effect(log, __builtin_ctz(lost), truth->value[__builtin_ctz(lost)])) return false;

  const struct step *step = &scratch->steps.items[position];
  uint32_t unknown = written & ~step[1].known;
  truth->pc = step->pc;
  if (unknown && decoded && decoded->insn.address == step->pc)
    evaluate(repairer->evaluator, decoded->bytes, decoded->insn.size, unknown, truth);
  else
    truth->known &= ~unknown;
  LOG_FOR_EACH_EFFECT (effect, scratch, position) {
    swap_effect(repairer, effect);
    if (!vector_push(&log->effects, *effect)) return false;
  }
  for (uint32_t sure = (written | logged) & step[1].known; sure; sure &= sure - 1)
    register_set(truth, __builtin_ctz(sure), scratch->last.general.value[__builtin_ctz(sure)]);
  return true;
}

static bool run_forward(struct repairer *repairer) {
  struct log *log = repairer->log;
  struct registers truth = repairer->scratch.last.general;
  truth.known = log->steps.items[0].known;
  log->effects = (__typeof__(log->effects)){0};
  bool ok = true;
  for (size_t position = 0; ok && position <= log_end(log); position++) {
    uint32_t first = log->effects.count;
    ok = position == log_end(log) || repair_step(repairer, position, &truth);
    log->steps.items[position].first_effect = first;
  }
  vector_deinit(&repairer->scratch.effects);
  return ok;
}

bool repair_log(struct log *log, struct step_decoder *decoder, struct memory present,
                size_t position) {
  struct repairer repairer = {log, *log, decoder, .past.present = present};
  repairer.evaluator = evaluator_create(log->arch, (struct memory){read_scratch, &repairer.past});
  uint8_t *bytes = repairer.scratch.bytes.items = malloc(log->bytes.count + 1);
  bool ok = bytes && repairer.evaluator;
  if (ok) {
    memcpy(bytes, log->bytes.items, log->bytes.count);
    past_settle(&repairer.past, &repairer.scratch, position);
    ok = (!run_backward(&repairer) || run_forward(&repairer)) && !repairer.past.full;
  }
  free(bytes);
  evaluator_destroy(repairer.evaluator);
  past_deinit(&repairer.past);
  return ok;
}
