/* Rule sets, the summary of every kind of unwind data, and the pool in which they are shared. */
#ifndef JITSRC_UNWIND_RULES_H
#define JITSRC_UNWIND_RULES_H

#include "unwind/unwinder.h"
#include "vector.h"

enum rule_kind {
  RULE_DEFAULT,   /* Unchanged if the register is callee-saved, else unknown. */
  RULE_UNDEFINED, /* Of the return address: there is no caller. */
  RULE_VALUE,     /* base + offset */
  RULE_LOAD,      /* The word at base + offset. */
  RULE_VALUE_EXPRESSION,
  RULE_LOAD_EXPRESSION,
  RULE_REFUSED, /* `offset` is the enum refusal. The register is unknown. */
};

enum { BASE_CFA = REGISTER_LIMIT };

struct rule {
  uint8_t kind, base;
  uint16_t target; /* The register that it recovers. */
  int32_t offset;  /* For an expression, its place in the pool. */
};

enum refusal {
  REFUSED_NOT,
  REFUSED_ENTRY,
  REFUSED_TRUNCATED,
  REFUSED_INSTRUCTION,
  REFUSED_STATE,
  REFUSED_NO_CFA,
  REFUSED_NO_RETURN,
  REFUSED_REGISTER,
  REFUSED_OFFSET,
  REFUSED_EXPRESSION,
  REFUSED_FULL,
};

enum { RULES_SIGNAL = 1, RULES_EXIDX = 2, RULES_KNOWN_CODE = 4 };

/* A set while it is worked out. A zeroed one says nothing. */
struct rule_draft {
  struct rule cfa, ra, registers[REGISTER_LIMIT];
  uint8_t flags;
};

/* The canonical frame address (CFA) is the caller's sp, unless sp has a rule of its own. Most sets
 * differ only in the CFA's offset, so their lists of saves are shared too. */
struct rule_set {
  struct rule cfa;
  uint32_t saves; /* In the pool: the return address's rule, then the registers'. */
  uint8_t save_count, flags;
  uint16_t refusal; /* If set, nothing else holds. */
};

/* Names a set in a pool, in RULE_ID_BITS bits. */
typedef uint32_t rule_id;
enum { RULE_ID_BITS = 20, RULE_ID_NONE = 0, RULE_ID_FULL = 1 };

/* As vector_reserve, but it grows by little, so that tables stay smaller than their sections. */
#define reserve_tightly(v, wanted)                                                                 \
  grow_tightly(&(v)->items, &(v)->capacity, wanted, sizeof *(v)->items)

static inline bool grow_tightly(void *items, size_t *capacity, size_t wanted, size_t item_size) {
  size_t grown = 0;
  if (wanted <= *capacity) return true;
  if (!vector_grow(items, &grown, wanted + wanted / 32 + 32, item_size)) return false;
  *capacity = grown;
  return true;
}

/* Holds each distinct block once. Adding to it moves its contents, but ids stay. */
struct rule_pool {
  VECTOR(uint64_t) words;
  uint32_t *slots; /* A hash table of id << 8 | size in words. */
  size_t slot_count, used;
  size_t last;               /* Where the block that ends `words` starts. */
  size_t next_set, sets_end; /* Room that is kept for sets. */
};

bool rule_pool_init(struct rule_pool *pool);
void rule_pool_deinit(struct rule_pool *pool);
size_t rule_pool_bytes(const struct rule_pool *pool);

static inline const void *rule_pool_at(const struct rule_pool *pool, uint32_t id) {
  return pool->words.items + id;
}

/* These never fail: what cannot be used becomes a set, or a rule, that says why. */
rule_id rule_pool_add(struct rule_pool *pool, const struct arch *arch,
                      const struct rule_draft *draft);
rule_id rule_pool_refuse(struct rule_pool *pool, enum refusal refusal);
/* RULE_VALUE or RULE_LOAD. `base` is a DWARF number. */
struct rule rule_from_register(const struct arch *arch, enum rule_kind kind, uint64_t base,
                               uint64_t offset);
struct rule rule_from_cfa(const struct arch *arch, enum rule_kind kind, uint64_t offset);

/* An expression is kept as a byte of length, then its code. */
enum { EXPRESSION_MAX_SIZE = 255 };
struct rule rule_pool_expression(struct rule_pool *pool, enum rule_kind kind, const uint8_t *code,
                                 size_t size);

static inline struct rule rule_refused(enum refusal refusal) {
  return (struct rule){.kind = RULE_REFUSED, .offset = refusal};
}

const char *refusal_text(enum refusal refusal);

void rules_describe(const struct rule_pool *pool, const struct arch *arch, rule_id id,
                    char text[RULES_TEXT_SIZE]);

/* Where a summariser sends the rules for [start, end). Later ranges replace earlier ones. */
struct rule_sink {
  struct rule_pool *pool;
  uint64_t start, end; /* Only this window is wanted. */
  rule_id *cells;      /* One for each address in it. */
};

static inline void rule_sink_put(const struct rule_sink *sink, uint64_t start, uint64_t end,
                                 rule_id id) {
  if (start < sink->start) start = sink->start;
  if (end > sink->end) end = sink->end;
  for (; start < end; start++) sink->cells[start - sink->start] = id;
}

#endif
