#include "record/log.h"

void log_deinit(struct log *log) {
  vector_deinit(&log->steps);
  vector_deinit(&log->effects);
  vector_deinit(&log->bytes);
}

bool log_find(const struct log *log, uint32_t number, size_t *position) {
  vector_partition(*position, &log->steps, step, step->number < number);
  return *position < log->steps.count && log->steps.items[*position].number == number;
}

bool log_add_effect(struct log *log, struct effect effect, const void *value) {
  effect.data = log->bytes.count;
  if (log->effects.count == UINT32_MAX || !vector_reserve(&log->bytes, effect.data + effect.size) ||
      !vector_push(&log->effects, effect))
    return false;
  memcpy(log->bytes.items + effect.data, value, effect.size);
  log->bytes.count += effect.size;
  return true;
}

uint64_t log_places(const struct log *log, size_t position) {
  uint64_t places = 0;
  LOG_FOR_EACH_EFFECT (effect, log, position) {
    if (effect->in_memory || effect->address < general_offset(0)) continue;
    places |= place_bit(effect->address < vector_offset(0)
                            ? (effect->address - general_offset(0)) / sizeof(uint64_t)
                            : PLACE_VECTOR + (effect->address - vector_offset(0)) / VECTOR_BYTES);
  }
  return places;
}

void swap_bytes(uint8_t *a, uint8_t *b, size_t size) {
  for (size_t i = 0; i < size; i++) {
    uint8_t byte = a[i];
    a[i] = b[i];
    b[i] = byte;
  }
}

void log_settle_registers(struct log *log, size_t position) {
  for (; position < log_end(log); position++)
    LOG_FOR_EACH_EFFECT (effect, log, position)
      if (!effect->in_memory)
        swap_bytes((uint8_t *)&log->last + effect->address, log->bytes.items + effect->data,
                   effect->size);
  uint64_t pc = log->last.general.pc;
  _Static_assert(offsetof(struct register_file, general.pc) == 0, "the pc is a file's start");
  log->steps.items[position].pc = pc;
  while (position--) {
    log_undo(log, position, &pc, sizeof pc);
    log->steps.items[position].pc = pc;
  }
}

void log_undo(const struct log *log, size_t position, void *file, size_t size) {
  LOG_FOR_EACH_EFFECT (effect, log, position)
    if (!effect->in_memory && effect->address < size)
      memcpy((uint8_t *)file + effect->address, log->bytes.items + effect->data, effect->size);
}
