/* Whole searches, on a tape of the routines in routines.s and of glibc's own. */
#include "memtrace.h"

#include <dlfcn.h>

#include "copy/patterns.h"
#include "deep.h"
#include "tape.h"

__asm__(".include \"tests/unit/routines.s\"; .att_syntax");
typedef void routine(void *to, const void *from, size_t count);
extern routine emit, emit_again, emit_wide, emit_from_table, emit_from_field, emit_spilled,
    set_field, fill, bind, bind_wide, bind_in_place, bind_neighbour, copy_string, copy_indexed,
    copy_rotated, copy_spilled, copy_by_halves, copy_by_helpers, copy_disguised;
extern const uint8_t opcodes[];

/* Places in the heap. The jump is at AT in a buffer, with other instructions around it. */
enum { FIELD = 32, A = 67, B = 1400, C = 2801, AT = 13, SIZE = 32 };
#define ASSEMBLE(emitter)                                                                          \
  {fill, A, 0, AT}, {emitter, A + AT, FIELD, 1}, { fill, A + AT + 5, 0, 14 }
#define SCENE(...) record((struct call[]){__VA_ARGS__, {0}})

static struct call {
  routine *routine;
  size_t to, from, count;
} calls[16];

__attribute__((no_sanitize("address", "undefined"))) static void play(void) {
  /* Unrolled, so that each call has a stack of its own. */
#pragma GCC unroll 16
  for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++) {
    if (!call->routine) break;
    call->routine(world.heap + call->to, world.heap + call->from, call->count);
  }
}

static void record(const struct call *list) {
  for (size_t i = 0; !i || list[i - 1].routine; i++) calls[i] = list[i];
  tape_record(play);
}

static struct unwinder *unwinder;
static struct {
  bool byte_only, deep;
  struct patterns *patterns;
  unsigned debug_registers, failing_move;
  enum status failure;
} options;
static unsigned warnings;
static uint64_t innermost[1024]; /* By stack id. */

static const char *name_at(uint64_t pc) {
  struct unwind_place place;
  unwinder_place(unwinder, &tape.target.memory, pc, &place);
  return strstr(place.module, "libc.so") ? "libc" : place.function;
}

static enum status note_stack(void *context, uint32_t id, int32_t thread, const uint64_t *pcs,
                              size_t count, bool complete) {
  (void)context, (void)thread, (void)complete;
  CHECK(count && id < COUNT_OF(innermost));
  innermost[id] = *pcs;
  return STATUS_OK;
}

static enum status stack_names(void *context, uint32_t id, const char *const **names,
                               size_t *count) {
  (void)context;
  static const char *name;
  name = name_at(innermost[id]);
  *names = &name, *count = 1;
  return STATUS_OK;
}

/* An expression is a place in the heap. */
static enum status evaluate(void *context, int32_t thread, unsigned frame, const char *origin,
                            const char *const expressions[2], uint64_t values[2], bool *evaluated) {
  (void)context, (void)thread, (void)frame, (void)origin;
  for (int i = 0; i < 2; i++) values[i] = (uintptr_t)world.heap + strtoul(expressions[i], NULL, 10);
  *evaluated = true;
  return STATUS_OK;
}

static void warn(void *context, const char *text) { (void)context, (void)text, warnings++; }

static const char *describe(const struct trail *trail) {
  static const char *const kinds[] = {
      [HOP_COPY] = "copy", [HOP_PATCH] = "patch", [HOP_EMIT] = "emit", [HOP_VALUE] = "value"};
  static char text[1024];
  FILE *out = fmemopen(text, sizeof text, "w");
  for (size_t i = 0; i < trail->hops.count; i++) {
    const struct hop *hop = &trail->hops.items[i];
    fprintf(out, "%s %s", kinds[hop->kind], name_at(hop->write->at.pc));
    if (hop->kind == HOP_PATCH) fprintf(out, " %d-%d", hop->first, hop->last);
    if (hop->kind == HOP_EMIT) fprintf(out, " at %td", (uint8_t *)hop->address - world.heap);
    if (hop->source == (uintptr_t)&opcodes[1]) fputs(" from opcodes", out);
    fputs(i + 1 < trail->hops.count ? ", " : "", out);
  }
  fputs(trail->outcome == OUTCOME_EMITTED       ? "."
        : trail->outcome == OUTCOME_INTERRUPTED ? " (interrupted)"
                                                : " (no answer)",
        out);
  CHECK(trail->outcome == OUTCOME_EMITTED || trail->reason);
  fclose(out);
  return text;
}

/* Asks, as the tape ends, about the jump at a place in the heap. */
static const char *ask(size_t place) {
  tape.now = tape.count - 2;
  tape.moves = 0;
  tape.failing_move = options.failing_move;
  tape.failure = options.failure;
  tape.debug_registers = options.debug_registers;
  struct history history;
  struct host host = {
      .note_stack = note_stack, .stack_names = stack_names, .evaluate = evaluate, .warn = warn};
  CHECK(history_init(&history, &tape.target, NULL, unwinder, host));
  CHECK(
      vector_push(&history.constants, (struct bounds){(uintptr_t)opcodes, (uintptr_t)opcodes + 3}));
  history.patterns = options.patterns;
  CHECK_EQ(timeline_begin(&history.timeline, 1), STATUS_OK);
  struct moment now = timeline_now(&history.timeline);
  CHECK_EQ(timeline_anchor(&history.timeline, &now), STATUS_OK);

  struct trail trail;
  trail_init(&trail, &history, (uintptr_t)world.heap + place, options.byte_only ? 0 : 5, &now);
  if (memtrace(&history, &trail) == STATUS_OK && options.deep) deep_follow(&history, &trail);
  const char *answer = describe(&trail);
  trail_deinit(&trail);
  timeline_remove_traps(&history.timeline);
  timeline_drop_anchors(&history.timeline, true, NULL, 0);
  history_deinit(&history);
  return answer;
}

static void test_emitters(void) {
  SCENE(ASSEMBLE(emit));
  CHECK_TEXT(ask(A + AT), "emit emit at 80.");
  CHECK_TEXT(ask(B), " (no answer)");
  SCENE(ASSEMBLE(emit), ASSEMBLE(emit_again));
  CHECK_TEXT(ask(A + AT), "emit emit_again at 80.");
  SCENE(ASSEMBLE(emit_wide));
  CHECK_TEXT(ask(A + AT), "emit emit_wide at 80.");
  SCENE(ASSEMBLE(emit_spilled));
  CHECK_TEXT(ask(A + AT), "emit emit_spilled at 80.");
  SCENE(ASSEMBLE(emit_from_table));
  CHECK_TEXT(ask(A + AT), "emit emit_from_table at 80 from opcodes.");
  SCENE({set_field, FIELD, 0, 0}, ASSEMBLE(emit_from_field));
  CHECK_TEXT(ask(A + AT), "emit emit_from_field at 80.");
  options.byte_only = options.deep = true;
  CHECK_TEXT(ask(A + AT), "emit emit_from_field at 80, value set_field.");
  CHECK_TEXT(ask(A + AT + 2), "emit emit_from_field at 82.");
  options.byte_only = options.deep = false;
}

static void test_patches(void) {
  SCENE(ASSEMBLE(emit), {bind_wide, A + AT, 0, 0}, {bind_neighbour, A + AT, 0, 0},
        {bind_in_place, A + AT, 0, 0});
  CHECK_TEXT(ask(A + AT), "patch bind_in_place 1-1, patch bind_wide 1-4, emit emit at 80.");
  SCENE(ASSEMBLE(emit), {bind, A + AT, 0, 0}, {bind, A + AT, 0, 0});
  CHECK_TEXT(ask(A + AT), "patch bind 1-4, patch bind 1-4, emit emit at 80.");
}

static void test_copies(void) {
  routine *const copies[] = {copy_string,  copy_indexed,   copy_rotated,
                             copy_spilled, copy_by_halves, copy_by_helpers};
  for (size_t i = 0; i < COUNT_OF(copies); i++) {
    SCENE(ASSEMBLE(emit), {copies[i], B, A, SIZE}, {fill, A, 0, SIZE});
    char wanted[64];
    snprintf(wanted, sizeof wanted, "copy %s, emit emit at 80.",
             copies[i] == copy_by_helpers ? "put" : name_at((uintptr_t)copies[i]));
    CHECK_TEXT(ask(B + AT), wanted);
  }
}

/* Each memmove that this processor can run, at each size class, apart and overlapping both ways. */
static void test_glibc(void) {
  struct variant {
    const char *name;
    routine *routine;
    bool usable;
  } variants[32];
  size_t (*list)(const char *, struct variant *, size_t) =
      dlvsym(RTLD_DEFAULT, "__libc_ifunc_impl_list", "GLIBC_PRIVATE");
  size_t count = list("memmove", variants, COUNT_OF(variants));
  CHECK(count);
  for (const struct variant *variant = variants; variant < variants + count; variant++)
    for (size_t size = 6; variant->usable && size < 1000; size += size / 4) {
      size_t at = random() % (size - 5), to = (size_t[]){C, B + 3, B - 7}[random() % 3];
      SCENE({emit, B + at, 0, 0}, {fill, B + at + 5, 0, 1}, {variant->routine, to, B, size});
      char wanted[64];
      snprintf(wanted, sizeof wanted, "copy libc, emit emit at %zu.", B + at);
      const char *answer = ask(to + at);
      if (strcmp(answer, wanted) != 0) printf("%s, %zu bytes to %zu\n", variant->name, size, to);
      CHECK_TEXT(answer, wanted);
    }
}

static void use_pattern(const char *source, const char *dest) {
  char error[PATTERN_ERROR_SIZE];
  patterns_destroy(options.patterns);
  options.patterns = source ? patterns_create() : NULL;
  struct pattern pattern = {.source = source, .dest = dest, .origin = "file:1"};
  CHECK(!source || patterns_add(options.patterns, "copy_", "", &pattern, error));
  warnings = 0;
}

static void test_patterns(void) {
  SCENE(ASSEMBLE(emit), {copy_disguised, B, A, SIZE});
  CHECK_TEXT(ask(B + AT), "copy copy_disguised (no answer)");
  use_pattern("67", "1400");
  CHECK_TEXT(ask(B + AT), "copy copy_disguised, emit emit at 80.");
  CHECK(!warnings);
  SCENE(ASSEMBLE(emit), {copy_indexed, B, A, SIZE});
  use_pattern("68", "1400");
  CHECK_TEXT(ask(B + AT), "copy copy_indexed, emit emit at 80.");
  CHECK(warnings);
  use_pattern(NULL, NULL);
}

/* Short of debug registers, or cut off at any move, a search gives the whole answer or none. */
static void test_hardship(void) {
  const char *whole = "patch bind_in_place 1-1, copy copy_rotated, copy copy_spilled, "
                      "patch bind 1-4, emit emit at 80.";
  SCENE(ASSEMBLE(emit), {bind, A + AT, 0, 0}, {copy_spilled, B, A, SIZE},
        {copy_rotated, C, B, SIZE}, {bind_in_place, C + AT, 0, 0});
  options.debug_registers = 0;
  CHECK_TEXT(ask(C + AT), " (no answer)");
  while (options.debug_registers++ < 4) CHECK_TEXT(ask(C + AT), whole);
  options.debug_registers = 4;
  for (unsigned moves = tape.moves; moves; moves--) {
    options.failing_move = moves;
    options.failure = STATUS_INTERRUPTED;
    CHECK(strstr(ask(C + AT), "(interrupted)"));
    options.failure = STATUS_FAILED;
    const char *answer = ask(C + AT);
    if (!strstr(answer, "(no answer)")) CHECK_TEXT(answer, whole);
  }
}

int main(void) {
  unwinder = unwinder_for_process(getpid());
  options.debug_registers = 4;
  srandom(1);
  test_emitters();
  test_patches();
  test_copies();
  test_glibc();
  test_patterns();
  CHECK_EQ(tape.checkpoints, 0);
  test_hardship();
  unwinder_destroy(unwinder);
}
