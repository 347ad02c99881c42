#include "record/evaluate.h"

#include "unwind/analysis/machine.h"

struct evaluator {
  struct effects_decoder *decoder;
  struct stores stores;
  struct code code;
};

struct evaluator *evaluator_create(const struct arch *arch, struct memory memory) {
  struct evaluator *evaluator = calloc(1, sizeof *evaluator);
  if (!evaluator) return NULL;
  evaluator->code.arch = arch;
  evaluator->code.data = memory;
  if ((evaluator->decoder = effects_decoder_create(arch))) return evaluator;
  free(evaluator);
  return NULL;
}

void evaluator_destroy(struct evaluator *evaluator) {
  if (!evaluator) return;
  effects_decoder_destroy(evaluator->decoder);
  vector_deinit(&evaluator->stores.all);
  free(evaluator);
}

void evaluate(struct evaluator *evaluator, const uint8_t *bytes, size_t size, uint32_t written,
              struct registers *registers) {
  struct machine machine;
  struct effects effects;
  evaluator->stores.all.count = 0;
  machine_init_frame(&machine, &evaluator->code, &evaluator->stores, registers);
  if (effects_decode(evaluator->decoder, bytes, size, registers->pc, &effects))
    machine_apply(&machine, &effects);
  registers->known &= ~written;
  for (written &= machine.written; written; written &= written - 1) {
    unsigned number = __builtin_ctz(written);
    if (value_is_known(machine.slots[number]))
      register_set(registers, number, machine.slots[number].bits);
  }
}
