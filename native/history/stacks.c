#include "history/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "history/rescue.h"

enum { MAX_FRAMES = 2048 };

void stacks_deinit(struct stacks *stacks) {
  for (uint32_t i = 0; i < stacks->bucket_count; i++)
    for (struct stack *stack = stacks->buckets[i], *next; stack; stack = next) {
      next = stack->next;
      free(stack);
    }
  free(stacks->buckets);
  *stacks = (struct stacks){0};
}

static void insert(struct stacks *stacks, struct stack *stack) {
  struct stack **bucket = &stacks->buckets[stack->hash % stacks->bucket_count];
  stack->next = *bucket;
  *bucket = stack;
}

static bool make_room(struct stacks *stacks) {
  if (stacks->count < stacks->bucket_count) return true;
  struct stacks old = *stacks;
  uint32_t wanted = old.bucket_count * 2 + 61;
  struct stack **buckets = calloc(wanted, sizeof(struct stack *));
  if (!buckets) return false;
  *stacks = (struct stacks){buckets, wanted, old.count};
  for (uint32_t i = 0; i < old.bucket_count; i++)
    for (struct stack *stack = old.buckets[i], *next; stack; stack = next) {
      next = stack->next;
      insert(stacks, stack);
    }
  free(old.buckets);
  return true;
}

enum status stacks_capture(struct stacks *stacks, struct unwinder *unwinder, struct target *target,
                           const struct stop *stop, bool in_call, struct stack **found) {
  uint64_t pcs[MAX_FRAMES], sps[MAX_FRAMES];
  struct walk walk;
  walk_init(&walk, unwinder, &target->memory, &stop->registers);
  walk.tables_only = true;
  size_t count = walk_pcs_rescued(&walk, pcs, sps, MAX_FRAMES);
  bool complete = walk.stop == WALK_OUTERMOST;

  /* Frames that we cannot see are taken to be the same if they end at the same depth. */
  uint64_t hash = complete ? 0 : in_call ? stop->event : sps[count - 1];
  for (size_t i = 0; i < count; i++) hash = (hash ^ pcs[i]) * UINT64_C(0x9e3779b97f4a7c15) + i;
  if (!make_room(stacks)) return STATUS_NO_MEMORY;
  struct stack *stack = stacks->buckets[hash % stacks->bucket_count];
  while (stack && (stack->hash != hash || stack->count != count ||
                   memcmp(stack->pcs, pcs, count * sizeof *pcs) != 0))
    stack = stack->next;
  if (!stack) {
    stack = malloc(sizeof *stack + count * sizeof *pcs);
    if (!stack) return STATUS_NO_MEMORY;
    *stack = (struct stack){.hash = hash, .id = stacks->count++, .count = count, complete};
    memcpy(stack->pcs, pcs, count * sizeof *pcs);
    insert(stacks, stack);
  }
  *found = stack;
  return STATUS_OK;
}

unsigned stack_divergence(const struct stack *a, const struct stack *b) {
  unsigned in_a = a->count - 1, in_b = b->count - 1;
  while (in_a && in_b && a->pcs[in_a] == b->pcs[in_b]) in_a--, in_b--;
  return in_a;
}
