#include "symbols/jitdump.h"

enum { MAGIC = 0x4A695444 };
enum { CODE_LOAD, CODE_MOVE };

/* Offsets of fields. */
enum { FILE_HEADER_TOTAL_SIZE = 8 };
enum { RECORD_ID = 0, RECORD_TOTAL_SIZE = 4, RECORD_BODY = 16 };
enum { LOAD_ADDRESS = 32, LOAD_SIZE = 40, LOAD_INDEX = 48, LOAD_NAME = 56 };
enum { MOVE_OLD_ADDRESS = 32, MOVE_NEW_ADDRESS = 40, MOVE_SIZE = 48, MOVE_INDEX = 56 };
enum { MOVE_END = 64 };

static uint64_t field(const struct jitdump_record *record, size_t offset, size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size; i++)
    value = value << 8 | (uint8_t)record->bytes[offset + (record->big_endian ? i : size - 1 - i)];
  return value;
}

uint32_t jitdump_record_size(const struct jitdump_record *record) {
  if (record->size < RECORD_BODY) return RECORD_BODY;
  if (record->is_file_header && field(record, 0, 4) != MAGIC) return 0;
  uint64_t size =
      field(record, record->is_file_header ? FILE_HEADER_TOTAL_SIZE : RECORD_TOTAL_SIZE, 4);
  return size < RECORD_BODY ? 0 : (uint32_t)size;
}

bool jitdump_record_is_idle(const struct jitdump_record *record) {
  return record->size >= RECORD_BODY &&
         (record->is_file_header || field(record, RECORD_ID, 4) > CODE_MOVE);
}

static bool load(struct function_history *history, uint64_t time,
                 const struct jitdump_record *record) {
  if (record->size <= LOAD_NAME) return false;
  const char *name = record->bytes + LOAD_NAME, *end = memchr(name, 0, record->size - LOAD_NAME);
  uint64_t size = field(record, LOAD_SIZE, 8);
  if (!end || !size) return end;
  struct jit_function *function = function_history_add(
      history, time, field(record, LOAD_ADDRESS, 8), size, name, (size_t)(end - name));
  if (function) function->code_index = field(record, LOAD_INDEX, 8);
  return function;
}

static bool move(struct function_history *history, uint64_t time,
                 const struct jitdump_record *record) {
  if (record->size < MOVE_END) return false;
  uint64_t from = field(record, MOVE_OLD_ADDRESS, 8), to = field(record, MOVE_NEW_ADDRESS, 8);
  uint64_t size = field(record, MOVE_SIZE, 8), index = field(record, MOVE_INDEX, 8);
  function_history_turn(history, UINT64_MAX);
  const struct jit_function *old = function_history_find(history, from, from + 1);
  /* Other code may have been announced there before the move was. An index of 0 says nothing. */
  if (!old || old->start != from || (index && index != old->code_index)) {
    /* Whatever it was, it now covers the functions that were at its new place. */
    function_history_end(history, time, to, to + size);
    return false;
  }
  function_history_end(history, time, from, from + 1);
  struct jit_function *moved =
      function_history_add(history, time, to, size, old->name, strlen(old->name));
  if (moved) moved->code_index = old->code_index;
  return moved;
}

bool jitdump_read_record(struct function_history *history, uint64_t time,
                         const struct jitdump_record *record) {
  if (record->is_file_header) return true;
  switch (field(record, RECORD_ID, 4)) {
  case CODE_LOAD: return load(history, time, record);
  case CODE_MOVE: return move(history, time, record);
  default: return true;
  }
}
