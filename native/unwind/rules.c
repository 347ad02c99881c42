#include "unwind/rules.h"

#include <stdio.h>

enum { WORD = sizeof(uint64_t), MAX_BLOCK_WORDS = REGISTER_LIMIT + 1, SETS_TOGETHER = 32 };

static size_t slot_of(const struct rule_pool *pool, const uint64_t *block, size_t words) {
  uint64_t hash = words;
  for (size_t i = 0; i < words; i++) {
    hash = (hash ^ block[i]) * UINT64_C(0x9e3779b97f4a7c15);
    hash ^= hash >> 32;
  }
  for (size_t slot = hash;; slot++) {
    slot &= pool->slot_count - 1;
    uint32_t entry = pool->slots[slot];
    if (!entry ||
        ((entry & 0xff) == words && !memcmp(pool->words.items + (entry >> 8), block, words * WORD)))
      return slot;
  }
}

static bool grow_slots(struct rule_pool *pool) {
  struct rule_pool grown = *pool;
  grown.slot_count = pool->slot_count ? 2 * pool->slot_count : 256;
  if (!(grown.slots = calloc(grown.slot_count, sizeof *grown.slots))) return false;
  for (size_t i = 0; i < pool->slot_count; i++) {
    uint32_t entry = pool->slots[i];
    if (entry) grown.slots[slot_of(&grown, pool->words.items + (entry >> 8), entry & 0xff)] = entry;
  }
  free(pool->slots);
  pool->slots = grown.slots;
  pool->slot_count = grown.slot_count;
  return true;
}

static bool resize(struct rule_pool *pool, size_t count) {
  if (count >> RULE_ID_BITS || !reserve_tightly(&pool->words, count)) return false;
  pool->words.count = count;
  return true;
}

/* Each list of saves in a prologue extends the one before, and shares its words. Sets are kept
 * together so that they do not come between. */
static size_t make_room(struct rule_pool *pool, const uint64_t *block, size_t words, bool is_set) {
  size_t end = pool->words.count, tail = end - pool->last;
  if (!is_set) {
    if (!tail || tail > words || memcmp(pool->words.items + pool->last, block, tail * WORD) != 0)
      pool->last = end;
    return resize(pool, pool->last + words) ? pool->last : 0;
  }
  if (pool->next_set == pool->sets_end) {
    if (!resize(pool, end + SETS_TOGETHER * words)) return 0;
    pool->next_set = end;
    pool->last = pool->sets_end = pool->words.count;
  }
  return (pool->next_set += words) - words;
}

/* The id of a block of whole words, or RULE_ID_NONE if there is no room. */
static uint32_t intern(struct rule_pool *pool, const void *bytes, size_t size, bool is_set) {
  uint64_t block[MAX_BLOCK_WORDS];
  size_t words = size / WORD;
  memcpy(block, bytes, size);
  if (4 * pool->used >= 3 * pool->slot_count && !grow_slots(pool)) return RULE_ID_NONE;
  uint32_t *slot = &pool->slots[slot_of(pool, block, words)];
  if (*slot) return *slot >> 8;
  size_t id = make_room(pool, block, words, is_set);
  if (!id) return RULE_ID_NONE;
  memcpy(pool->words.items + id, block, size);
  pool->used++;
  *slot = id << 8 | words;
  return id;
}

bool rule_pool_init(struct rule_pool *pool) {
  *pool = (struct rule_pool){0};
  struct rule_set full = {.refusal = REFUSED_FULL};
  return vector_push(&pool->words, 0) && intern(pool, &full, sizeof full, true) == RULE_ID_FULL;
}

void rule_pool_deinit(struct rule_pool *pool) {
  vector_deinit(&pool->words);
  free(pool->slots);
}

size_t rule_pool_bytes(const struct rule_pool *pool) {
  return pool->words.capacity * WORD + pool->slot_count * sizeof *pool->slots;
}

static rule_id add_set(struct rule_pool *pool, struct rule_set set) {
  rule_id id = intern(pool, &set, sizeof set, true);
  return id ? id : RULE_ID_FULL;
}

rule_id rule_pool_refuse(struct rule_pool *pool, enum refusal refusal) {
  return add_set(pool, (struct rule_set){.refusal = refusal});
}

static enum refusal check(const struct rule_draft *draft) {
  if (draft->ra.kind == RULE_UNDEFINED) return REFUSED_NOT;
  if (draft->cfa.kind == RULE_REFUSED) return draft->cfa.offset;
  if (draft->cfa.kind == RULE_DEFAULT) return REFUSED_NO_CFA;
  if (draft->ra.kind == RULE_REFUSED) return draft->ra.offset;
  return draft->ra.kind == RULE_DEFAULT ? REFUSED_NO_RETURN : REFUSED_NOT;
}

rule_id rule_pool_add(struct rule_pool *pool, const struct arch *arch,
                      const struct rule_draft *draft) {
  enum refusal refusal = check(draft);
  if (refusal) return rule_pool_refuse(pool, refusal);
  struct rule saves[MAX_BLOCK_WORDS];
  saves[0] = draft->ra;
  struct rule_set set = {.cfa = draft->cfa, .save_count = 1, .flags = draft->flags};
  for (unsigned i = 0; i < arch->register_count; i++) {
    unsigned number = (arch->fp + i) % arch->register_count; /* It is the first to be saved. */
    if (draft->registers[number].kind == RULE_DEFAULT) continue;
    saves[set.save_count] = draft->registers[number];
    saves[set.save_count++].target = number;
  }
  set.saves = intern(pool, saves, set.save_count * sizeof *saves, false);
  return set.saves ? add_set(pool, set) : RULE_ID_FULL;
}

struct rule rule_from_cfa(const struct arch *arch, enum rule_kind kind, uint64_t offset) {
  if (arch->word_size == 8 && (int64_t)offset != (int32_t)offset)
    return rule_refused(REFUSED_OFFSET);
  return (struct rule){.kind = kind, .base = BASE_CFA, .offset = (int32_t)offset};
}

struct rule rule_from_register(const struct arch *arch, enum rule_kind kind, uint64_t base,
                               uint64_t offset) {
  if (base >= arch->register_count) return rule_refused(REFUSED_REGISTER);
  struct rule rule = rule_from_cfa(arch, kind, offset);
  if (rule.kind == kind) rule.base = base;
  return rule;
}

struct rule rule_pool_expression(struct rule_pool *pool, enum rule_kind kind, const uint8_t *code,
                                 size_t size) {
  uint8_t block[EXPRESSION_MAX_SIZE + 1] = {size};
  memcpy(block + 1, code, size);
  uint32_t id = intern(pool, block, (size / WORD + 1) * WORD, false);
  return id ? (struct rule){.kind = kind, .offset = (int32_t)id} : rule_refused(REFUSED_FULL);
}

const char *refusal_text(enum refusal refusal) {
  static const char *const TEXTS[] = {
      [REFUSED_ENTRY] = "its entry cannot be parsed",
      [REFUSED_TRUNCATED] = "its instructions are cut short",
      [REFUSED_INSTRUCTION] = "it has an unknown or misplaced instruction",
      [REFUSED_STATE] = "its remembered states do not pair up",
      [REFUSED_NO_CFA] = "it does not define the frame's address",
      [REFUSED_NO_RETURN] = "it does not say where the return address is",
      [REFUSED_REGISTER] = "it depends on a register that is not a general one",
      [REFUSED_OFFSET] = "it has an offset of more than 2 GB",
      [REFUSED_EXPRESSION] = "it has an expression that is invalid or too long",
      [REFUSED_FULL] = "there is no room for more rules",
  };
  return TEXTS[refusal];
}

static int describe_rule(const struct arch *arch, const char *name, struct rule rule, char *text) {
  enum { ROOM = RULES_TEXT_SIZE / (MAX_BLOCK_WORDS + 2) };
  const char *base = rule.base == BASE_CFA ? "cfa" : arch->register_names[rule.base];
  switch (rule.kind) {
  case RULE_VALUE: return snprintf(text, ROOM, "%s=%s%+d ", name, base, rule.offset);
  case RULE_LOAD: return snprintf(text, ROOM, "%s=[%s%+d] ", name, base, rule.offset);
  case RULE_VALUE_EXPRESSION: return snprintf(text, ROOM, "%s=expression ", name);
  case RULE_LOAD_EXPRESSION: return snprintf(text, ROOM, "%s=[expression] ", name);
  case RULE_REFUSED: return snprintf(text, ROOM, "%s=refused ", name);
  default: return snprintf(text, ROOM, "%s=undefined ", name);
  }
}

void rules_describe(const struct rule_pool *pool, const struct arch *arch, rule_id id,
                    char text[RULES_TEXT_SIZE]) {
  const struct rule_set *set = rule_pool_at(pool, id);
  if (!id || set->refusal) {
    snprintf(text, RULES_TEXT_SIZE, "%s%s", id ? "refused: " : "no rule",
             id ? refusal_text(set->refusal) : "");
    return;
  }
  const struct rule *saves = rule_pool_at(pool, set->saves);
  char *end = text + describe_rule(arch, "cfa", set->cfa, text);
  for (unsigned i = 0; i < set->save_count; i++)
    end += describe_rule(arch, i ? arch->register_names[saves[i].target] : "ra", saves[i], end);
  end[-1] = '\0';
}
