/* Small JITs made at random. The case's argument is the seed. */
#include "assembler.h"
#include "movers.h"
#include "pages.h"

#include <pthread.h>
#include <signal.h>

/* A run of bytes on its way from its emitter to the question. */
typedef struct {
  u8 *at;
  size_t size;
  /* Room that it can slide into, on either side. */
  u8 *low, *high;
} Run;

enum { MARGIN = 256, MAX_SIZE_BITS = 22, SHORTEST_LOOP = 8 };

static size_t whole_pages(size_t size) { return (size + PAGE - 1) / PAGE * PAGE; }

/* A place for `size` bytes in `block`, which has two margins to spare, at any alignment. */
static Run place_in(u8 *block, size_t size) {
  return (Run){block + MARGIN / 2 + pick(MARGIN / 2), size, block, block + size + 2 * MARGIN};
}

static Run new_place(size_t size) {
  size_t room = size + 2 * MARGIN;
  return place_in(pick(2) ? malloc(room) : new_pages(whole_pages(room), RWX), size);
}

static const Mover *pick_mover(size_t size, int overlap) {
  for (;;) {
    const Mover *mover = &movers[pick(2) ? pick(3) : pick(mover_count)];
    int fits = mover->routine || (size >= SHORTEST_LOOP && size <= LOOP_LIMIT);
    if (fits && (mover->overlaps & overlap) == overlap) return mover;
  }
}

typedef struct {
  const Mover *mover;
  u8 *to;
  const Run *from;
} Move;

static void do_move(void *context) {
  const Move *m = context;
  u8 *to = m->to, *from = m->from->at;
  size_t size = m->from->size;
  STEP("copy", m->mover->name, to, from, size, m->mover->move(to, from, size));
}

static void move_to(Run *run, Run to) {
  spell(do_move, &(Move){pick_mover(run->size, APART), to.at, run});
  *run = to;
}

/* A way to slide that keeps clear of the block's ends. */
static int any_way(const Run *run) {
  size_t below = run->at - run->low, above = run->high - run->at - run->size;
  return below < MARGIN / 2 || (above >= MARGIN / 2 && pick(2)) ? UP : DOWN;
}

/* Moves the run within its block, most often onto itself. */
static void slide(Run *run, int way) {
  size_t distance = 1 + pick(pick(2) ? 8 : MARGIN / 4);
  u8 *to = way == UP ? run->at + distance : run->at - distance;
  spell(do_move, &(Move){pick_mover(run->size, way), to, run});
  run->at = to;
}

static void emit_one_byte(void *byte) { WRITE(byte, 1, *(u8 *)byte = (u8)(1 + pick(255))); }

/* Softticks reaches a moment inside a copy routine by single steps from its start, which takes
 * minutes in a megabyte. So in a run longer than this, the question is about a byte that every copy
 * moves early, and the copies all go the same way. */
enum { LONG_RUN = 2 * PAGE };

/* glibc copies backwards when the two addresses are close in their pages. */
static Run forward_place(const Run *from) {
  u8 *block = new_pages(whole_pages(from->size + 2 * PAGE), RWX);
  return place_in(block + ((uintptr_t)from->at + PAGE / 2) % PAGE, from->size);
}

static void copy_long_run(Run *run, int backward) {
  if (backward)
    slide(run, UP);
  else if (pick(3) || run->at - run->low < MARGIN / 4)
    move_to(run, forward_place(run));
  else
    slide(run, DOWN);
}

/* One byte in a run of 1 byte to 4 MiB goes through a few copies. */
CASE(chain) {
  uint32_t top = 1u << (pick(3) ? pick(14) : 14 + pick(MAX_SIZE_BITS - 13));
  size_t size = pick(4) ? top - pick(top / 2 + !(top / 2)) : top;
  int backward = pick(4) == 0;
  /* The routines load the head and the tail first, and store them last. */
  size_t depth = size > LONG_RUN ? 400 + pick(600) : pick(pick(2) && size > 130 ? 130 : size);
  size_t offset = backward ? size - 1 - depth : depth;
  Run run = new_place(size);
  WRITE(run.at, size, memset(run.at, pick(2) ? 0x90 : 0, size));
  for (int i = 0; i < 100; i++) tick();
  spell(emit_one_byte, run.at + offset);
  for (int hops = 1 + (int)pick(4); hops--;) {
    for (int i = 0; i < 100; i++) tick();
    if (size > LONG_RUN)
      copy_long_run(&run, backward);
    else if (pick(3))
      move_to(&run, new_place(size));
    else
      slide(&run, any_way(&run));
  }
  for (int i = 0; i < 100; i++) tick();
  ask_byte(run.at + offset);
  stop_here();
}

/* Notes which of its variants the C library chose. */
CASE(which_memmove) {
  fact("routine", NULL, (uintptr_t)memmove - (uintptr_t)malloc, 0, "");
  stop_here();
}

enum { MAX_OPS = 14, MAX_CODE = 8 * MAX_OPS };

typedef struct {
  Asm a;
  int backward, count;
  struct {
    const Style *style;
    uint32_t kind, reg, operand;
  } plan[MAX_OPS];
  Run run;
  int shift;   /* From the assembler's base to the start of the run. */
  int patched; /* The instruction that was last patched. */
  int fd;      /* Behind the run, if it is in a shared view. */
  u8 *view;
} Jit;

enum { OP_KINDS = 8, PATCHABLE_KINDS = 5 };

static Op planned_op(uint32_t kind, uint32_t reg, uint32_t operand) {
  switch (kind) {
  case 0: return op_mov(reg, operand);
  case 1: return op_add(reg, operand);
  case 2: return op_store(operand);
  case 3: return op_branch(reg, operand);
  case 4: return op_jump(operand);
  case 5: return op_xor(reg);
  case 6: return op_push(reg);
  default: return op_zero();
  }
}

static void make_plan(Jit *j) {
  j->backward = pick(4) == 0;
  j->count = 6 + (int)pick(MAX_OPS - 5);
  const Style *style = NULL;
  for (int i = 0; i < j->count; i++) {
    if (!style || pick(4) == 0) {
      do style = &styles[pick(style_count)];
      while (style->backward != j->backward);
    }
    j->plan[i].style = style;
    j->plan[i].kind = pick(i ? OP_KINDS : PATCHABLE_KINDS);
    j->plan[i].reg = pick(4);
    j->plan[i].operand = pick(3) ? pick(UINT32_MAX) : 0;
  }
}

static void emit_next(void *context) {
  Jit *j = context;
  int i = j->a.count;
  const Style *style = j->plan[i].style;
  Op op = planned_op(j->plan[i].kind, j->plan[i].reg, j->plan[i].operand);
  EMIT(&j->a, note_->detail = style->name, style->emit(&j->a, op));
}

static void patch_one(void *context) {
  Jit *j = context;
  do j->patched = (int)pick(j->a.count);
  while (j->plan[j->patched].kind >= PATCHABLE_KINDS);
  const Patcher *patcher = &patchers[pick(patcher_count)];
  u8 *field = field_of(j->run.at - j->shift, j->a.list[j->patched]);
  /* Every byte changes, since a wide store that changes nothing could belong to any neighbour. */
  uint32_t operand = *(any32 *)field ^ (pick(UINT32_MAX) | 0x01010101);
  STEP("patch", patcher->name, field, NULL, 4, patcher->patch(field, operand));
}

static void compile_into(Jit *j, Run place) {
  start(&j->a, j->backward ? place.at + place.size : place.at);
  j->run = place;
  j->run.at = j->a.base;
  j->shift = 0;
  while (j->a.count < j->count) {
    spell(emit_next, j);
    if (pick(12) == 0) spell(patch_one, j);
  }
  j->shift = j->backward ? (int)(j->a.p - j->a.base) : 0;
  j->run.at += j->shift;
  j->run.size = labs(j->a.p - j->a.base);
}

static Run new_shared_place(Jit *j, size_t size) {
  j->fd = shared_file(2 * PAGE);
  j->view = new_view(j->fd, PAGE, PAGE, RW);
  return place_in(j->view, size);
}

static int in_view(const Jit *j) { return j->view && j->run.low == j->view; }

static void rebase(Run *run, u8 *low) {
  *run = (Run){low + (run->at - run->low), run->size, low, low + (run->high - run->low)};
}

/* Goes on through another view of the same pages, and may drop the old one. */
static void change_view(Jit *j, int protection) {
  u8 *old = j->view;
  rebase(&j->run, j->view = new_view(j->fd, PAGE, PAGE, protection));
  if (pick(2)) unmap(old, PAGE);
}

static void through_realloc(void *context) {
  Run *run = context;
  size_t size = run->high - run->low;
  rebase(run, grow(run->low, size, size + 4000 + pick(40000)));
}

static void through_mremap(void *context) {
  Run *run = context;
  rebase(run, remap(run->low, PAGE));
}

static void through_kernel(void *context) {
  Run *run = context, to = new_place(run->size);
  int ends[2];
  MUST(pipe(ends) == 0 && write(ends[1], run->at, run->size) > 0);
  KERNEL("read", to.at, to.size, MUST(read(ends[0], to.at, to.size) > 0));
  close(ends[0]), close(ends[1]);
  *run = to;
}

static void ignore(int number) { unknown(number); }

static void *take_step(void *context) {
  Jit *j = context;
  Run *run = &j->run;
  u8 storage[MAX_CODE + 2 * MARGIN];
  switch (pick(16)) {
  case 0:
  case 1:
  case 2:
  case 3: spell(patch_one, j); break;
  case 4:
  case 5: slide(run, any_way(run)); break;
  case 6:
    move_to(run, place_in(malloc(run->size + 2 * MARGIN), run->size));
    unknown((uintptr_t)malloc(run->size + 2 * MARGIN));
    spell(through_realloc, run);
    break;
  case 7:
    move_to(run, place_in(new_pages(PAGE, RW), run->size));
    spell(through_mremap, run);
    break;
  case 8:
    move_to(run, place_in(storage, run->size));
    move_to(run, new_place(run->size));
    break;
  case 9:
  case 10:
    if (!in_view(j)) move_to(run, new_shared_place(j, run->size));
    change_view(j, RW);
    break;
  case 11:
    signal(SIGUSR1, ignore);
    raise(SIGUSR1);
    break;
  case 12:
    if (pick(3) == 0) spell(through_kernel, run);
    break;
  default: move_to(run, new_place(run->size));
  }
  return NULL;
}

static void *compile(void *context) {
  Jit *j = context;
  Run place = pick(5) ? new_place(MAX_CODE) : new_shared_place(j, MAX_CODE);
  compile_into(j, place);
  if (pick(3)) return NULL;
  /* The buffer is used again, for the same code or for other code. */
  if (pick(2)) make_plan(j);
  compile_into(j, place);
  return NULL;
}

static void on_any_thread(void *(*work)(void *), Jit *j) {
  pthread_t thread;
  if (pick(6))
    work(j);
  else
    MUST(pthread_create(&thread, NULL, work, j) == 0 && pthread_join(thread, NULL) == 0);
}

/* Every style of emitter, patcher, copy and memory, in any order. */
CASE(mixed) {
  Jit *j = calloc(1, sizeof *j);
  make_plan(j);
  on_any_thread(compile, j);
  for (int steps = (int)pick(6); steps--;) on_any_thread(take_step, j);
  if (in_view(j)) {
    change_view(j, RX);
  } else if (pick(2)) {
    move_to(&j->run, place_in(new_pages(PAGE, RW), j->run.size));
    protect(j->run.low, PAGE, RX);
  }
  u8 *code = j->run.at - j->shift;
  int first = j->patched % j->count;
  ask(code, j->a.list[first]);
  ask(code, j->a.list[(first + 1 + (pick(2) ? 0 : pick(j->count - 1))) % j->count]);
  finish(code, &j->a);
  if (j->view) close(j->fd);
}
