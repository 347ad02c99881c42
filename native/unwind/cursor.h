/* The one way that unwind data is parsed. A read past the end gives 0 and sets `failed`. */
#ifndef JITSRC_UNWIND_CURSOR_H
#define JITSRC_UNWIND_CURSOR_H

#include "arch/arch.h"

struct cursor {
  const struct arch *arch;
  const uint8_t *at, *end;
  bool failed;
};

static inline bool cursor_more(const struct cursor *cursor) { return cursor->at < cursor->end; }

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size) {
  if (cursor->at > cursor->end || size > (uint64_t)(cursor->end - cursor->at)) {
    cursor->failed = true;
    cursor->at = cursor->end;
    return NULL;
  }
  cursor->at += size;
  return cursor->at - size;
}

static inline uint8_t cursor_byte(struct cursor *cursor) {
  const uint8_t *byte = cursor_take(cursor, 1);
  return byte ? *byte : 0;
}

static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size) {
  const uint8_t *bytes = cursor_take(cursor, size);
  return bytes ? arch_integer(cursor->arch, bytes, size) : 0;
}

static inline uint64_t sign_extend(uint64_t value, unsigned bits) {
  uint64_t sign = UINT64_C(1) << (bits - 1);
  return ((value & (2 * sign - 1)) ^ sign) - sign;
}

/* Signed values come as two's complement, so that arithmetic on them wraps and never traps. */
static inline uint64_t cursor_signed(struct cursor *cursor, size_t size) {
  return sign_extend(cursor_unsigned(cursor, size), 8 * size);
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 70; shift += 7) {
    uint8_t byte = cursor_byte(cursor);
    value |= (uint64_t)(byte & 0x7f) << shift;
    if (!(byte & 0x80)) return is_signed && shift < 57 ? sign_extend(value, shift + 7) : value;
  }
  cursor->failed = true;
  return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor) { return cursor_leb(cursor, false); }
static inline uint64_t cursor_sleb(struct cursor *cursor) { return cursor_leb(cursor, true); }

#endif
