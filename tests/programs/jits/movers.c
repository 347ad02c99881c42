#include "movers.h"

static void move_memcpy(u8 *to, const u8 *from, size_t size) { memcpy(to, from, size); }
static void move_memmove(u8 *to, const u8 *from, size_t size) { memmove(to, from, size); }

static void move_mempcpy(u8 *to, const u8 *from, size_t size) {
  MUST(mempcpy(to, from, size) == to + size);
}

static void move_bytes(u8 *to, const u8 *from, size_t size) {
  for (; size--; TICK()) *to++ = *from++;
}

static void move_bytes_backward(u8 *to, const u8 *from, size_t size) {
  for (; size--; TICK()) to[size] = from[size];
}

typedef struct {
  const u8 *in;
  u8 *out;
} Stream;

OPAQUE static int read_byte(Stream *s) { return *s->in++; }
OPAQUE static void write_byte(Stream *s, int byte) { *s->out++ = (u8)byte; }

static void move_helper(u8 *to, const u8 *from, size_t size) {
  Stream s = {from, to};
  for (size_t i = 0; i < size; i++) write_byte(&s, from[i]);
}

static void move_two_helpers(u8 *to, const u8 *from, size_t size) {
  Stream s = {from, to};
  while (size--) write_byte(&s, read_byte(&s));
}

OPAQUE static void assign_byte(u8 *to, const u8 *from) { *to = *from; }

static void move_by_reference(u8 *to, const u8 *from, size_t size) {
  for (size_t i = 0; i < size; i++) assign_byte(to + i, from + i);
}

typedef u8 __attribute__((vector_size(16), aligned(1), may_alias)) any128;
typedef u8 __attribute__((vector_size(32), aligned(1), may_alias)) any256;
typedef struct __attribute__((may_alias)) {
  u8 bytes[48];
} Block;

#define MOVE_BY(name, Type)                                                                        \
  static void name(u8 *to, const u8 *from, size_t size) {                                          \
    size_t i = 0;                                                                                  \
    for (; i + sizeof(Type) <= size; i += sizeof(Type), TICK())                                    \
      *(Type *)(to + i) = *(const Type *)(from + i);                                               \
    for (; i < size; i++, TICK()) to[i] = from[i];                                                 \
  }
MOVE_BY(move_words16, any16)
MOVE_BY(move_words32, any32)
MOVE_BY(move_words64, any64)
MOVE_BY(move_vectors16, any128)
MOVE_BY(move_vectors32, any256)
MOVE_BY(move_structs, Block)

#if defined(__OPTIMIZE__) && !defined(__clang__)
__attribute__((optimize("tree-vectorize", "vect-cost-model=dynamic")))
#endif
static void
move_vectorised(u8 *to, const u8 *from, size_t size) {
  for (size_t i = 0; i < size; i++, TICK()) to[i] = from[i];
}

static void move_unrolled(u8 *to, const u8 *from, size_t size) {
  for (; size >= 16; size -= 16, to += 16, from += 16, TICK()) {
    const any32 *in = (const any32 *)from;
    any32 *out = (any32 *)to;
    uint32_t a = in[0], b = in[1], c = in[2], d = in[3];
    FENCE();
    out[3] = d, out[1] = b, out[2] = c, out[0] = a;
  }
  move_bytes(to, from, size);
}

/* Each byte is loaded a turn before it is stored. */
static void move_pipelined(u8 *to, const u8 *from, size_t size) {
  u8 held = *from;
  for (size_t i = 1; i < size; i++, TICK()) {
    u8 next = from[i];
    to[i - 1] = held;
    held = next;
  }
  to[size - 1] = held;
}

static void move_checksummed(u8 *to, const u8 *from, size_t size) {
  size_t sum = 0;
  for (size_t i = 0; i < size; i++, TICK()) {
    u8 byte = from[i];
    sum = sum * 31 + byte;
    to[i] = byte;
  }
  unknown(sum);
}

/* Loads words and stores their bytes. */
static void move_unpacked(u8 *to, const u8 *from, size_t size) {
  Stream s = {from, to};
  for (; size >= 4; size -= 4, from += 4) {
    uint32_t word = *(const any32 *)from;
    for (int i = 0; i < 4; i++) write_byte(&s, (u8)(word >> 8 * i));
  }
  while (size--) write_byte(&s, *from++);
}

/* Loads bytes and stores words. */
static void move_packed(u8 *to, const u8 *from, size_t size) {
  Stream s = {from, to};
  for (; size >= 2; size -= 2, to += 2) {
    int low = read_byte(&s);
    *(any16 *)to = low | read_byte(&s) << 8;
  }
  if (size) *to = read_byte(&s);
}

static void move_bounced(u8 *to, const u8 *from, size_t size) {
  u8 bounce[40];
  loosely();
  for (size_t done = 0, n; done < size; done += n) {
    n = unknown(size - done < sizeof bounce ? size - done : sizeof bounce);
    memcpy(bounce, from + done, n);
    memcpy(to + done, bounce, n);
  }
}

#if defined(__x86_64__) || defined(__i386__)
static void move_rep_movsb(u8 *to, const u8 *from, size_t size) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void move_rep_movsl(u8 *to, const u8 *from, size_t size) {
  size_t words = size / 4;
  __asm__ volatile("rep movsl" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
  move_rep_movsb(to, from, size % 4);
}

static void move_rep_backward(u8 *to, const u8 *from, size_t size) {
  to += size - 1, from += size - 1;
  __asm__ volatile("std; rep movsb; cld" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void move_lods_stos(u8 *to, const u8 *from, size_t size) {
  __asm__ volatile("1: lodsb; stosb; loop 1b" : "+D"(to), "+S"(from), "+c"(size)::"eax", "memory");
}

static void move_non_temporal(u8 *to, const u8 *from, size_t size) {
  for (; size >= 4; size -= 4, to += 4, from += 4, TICK())
    __asm__ volatile("movnti %1, %0" : "=m"(*(any32 *)to) : "r"(*(const any32 *)from));
  __asm__ volatile("sfence" : : : "memory");
  move_bytes(to, from, size);
}
#endif

const Mover movers[] = {
    {"memcpy", move_memcpy, APART, 1},
    {"memmove", move_memmove, DOWN | UP, 1},
    {"mempcpy", move_mempcpy, APART, 1},
    {"bytes", move_bytes, DOWN, 0},
    {"bytes_backward", move_bytes_backward, UP, 0},
    {"helper", move_helper, DOWN, 0},
    {"two_helpers", move_two_helpers, DOWN, 0},
    {"by_reference", move_by_reference, DOWN, 0},
    {"words16", move_words16, DOWN, 0},
    {"words32", move_words32, DOWN, 0},
    {"words64", move_words64, APART, 0},
    {"vectors16", move_vectors16, APART, 0},
    {"vectors32", move_vectors32, APART, 0},
    {"structs", move_structs, APART, 0},
    {"vectorised", move_vectorised, DOWN, 0},
    {"unrolled", move_unrolled, DOWN, 0},
    {"pipelined", move_pipelined, DOWN, 0},
    {"checksummed", move_checksummed, DOWN, 0},
    {"unpacked", move_unpacked, DOWN, 0},
    {"packed", move_packed, DOWN, 0},
    {"bounced", move_bounced, DOWN, 0},
#if defined(__x86_64__) || defined(__i386__)
    {"rep_movsb", move_rep_movsb, DOWN, 1},
    {"rep_movsl", move_rep_movsl, APART, 1},
    {"rep_backward", move_rep_backward, UP, 0},
    {"lods_stos", move_lods_stos, DOWN, 0},
    {"non_temporal", move_non_temporal, APART, 0},
#endif
};
const size_t mover_count = COUNT(movers);
