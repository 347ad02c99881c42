/* The map table against a model, and walks of this program's own stack. */
#include <execinfo.h>
#include <sys/uio.h>
#include <unistd.h>

#include "own_stack.h"

enum { PAGES = 64, PAGE = 4096, MAX_FRAMES = 64 };

/* ASan's, which gcc has no header for. */
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                              void (*)(const volatile void *));
static size_t allocations;
static void count_allocation(const volatile void *block, size_t size) {
  allocations += block && size;
}
static void ignore_release(const volatile void *block) { (void)block; }

static void test_mapping_in_any_order(void) {
  static const char *const PATHS[] = {"a", "b", "c"};
  struct {
    const char *path;
    uint64_t offset;
  } model[PAGES] = {0};
  struct unwinder *unwinder = unwinder_create(arch_get(ARCH_X86_64));
  unsigned seed = 1;
  for (int round = 0; round < 3000; round++) {
    uint64_t first = rand_r(&seed) % PAGES, after = first + rand_r(&seed) % (PAGES - first + 1) / 2;
    const char *path = PATHS[rand_r(&seed) % 3];
    struct unwind_map map = {first * PAGE, after * PAGE, (uint64_t)round * PAGE, path, true, false};
    CHECK(unwinder_map(unwinder, &map));
    for (uint64_t page = first; page < after; page++) {
      model[page].path = path;
      model[page].offset = map.offset + (page - first) * PAGE;
    }
    for (uint64_t page = 0; page < PAGES; page++) {
      const struct unwind_map *found = unwinder_map_at(unwinder, page * PAGE + PAGE - 1);
      CHECK_EQ(!found, !model[page].path);
      if (!found) continue;
      CHECK(!strcmp(found->path, model[page].path));
      CHECK_EQ(found->offset + page * PAGE - found->start, model[page].offset);
    }
  }
  unwinder_destroy(unwinder);
}

/* The search for registered tables tries words that are not addresses. */
static enum read_status read_safely(void *context, uint64_t address, void *buffer, size_t size) {
  (void)context;
  struct iovec ours = {buffer, size}, theirs = {(void *)address, size};
  return process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0) == (ssize_t)size ? READ_OK
                                                                              : READ_UNREADABLE;
}

static const struct memory OWN = {read_safely, NULL};

static void check_walks(struct unwinder *unwinder, const struct registers *registers,
                        void *const *expected, size_t count) {
  struct walk walk;
  uint64_t pcs[MAX_FRAMES], sps[MAX_FRAMES];
  walk_init(&walk, unwinder, &OWN, registers);
  walk.tables_only = true;
  size_t found = walk_pcs(&walk, pcs, sps, MAX_FRAMES);
  CHECK_EQ(walk.stop, WALK_OUTERMOST);
  CHECK(found > 10 && found <= count); /* backtrace may list its own frame. */
  walk_init(&walk, unwinder, &OWN, registers);
  for (size_t i = 1; i < found; i++) {
    CHECK(walk_step(&walk));
    CHECK_EQ(pcs[i], (uint64_t)expected[count - found + i]);
    CHECK_EQ(pcs[i], walk.frame.registers.pc);
    CHECK_EQ(sps[i], walk.frame.registers.value[walk.arch->sp]);
  }

  /* A stack image that ends at frame 4's sp holds the return addresses up to that frame's pc. */
  size_t size = sps[4] - sps[0];
  uint8_t image[1 << 14];
  CHECK(size <= sizeof image);
  CHECK_EQ(memory_read(&OWN, sps[0], image, size), READ_OK);
  walk_init(&walk, unwinder, &OWN, registers);
  walk.stack_start = sps[0];
  walk.stack_end = sps[4];
  walk.stack_bytes = image;
  CHECK_EQ(walk_pcs(&walk, pcs, NULL, MAX_FRAMES), 5);
  CHECK_EQ(walk.stop, WALK_UNREADABLE);
}

static __attribute__((noinline)) void test_own_stack(void) {
  void *expected[MAX_FRAMES];
  ucontext_t context;
  getcontext(&context);
  struct registers registers = registers_of(&context);
  size_t count = backtrace(expected, MAX_FRAMES);
  struct unwinder *unwinder = unwinder_for_process(getpid());
  __sanitizer_install_malloc_and_free_hooks(count_allocation, ignore_release);
  check_walks(unwinder, &registers, expected, count);
  CHECK(allocations > 0);
  allocations = 0;
  check_walks(unwinder, &registers, expected, count);
  CHECK_EQ(allocations, 0);

  /* Mapping over one byte takes its cached rules, and leaves the rest of the module's. */
  struct walk walk;
  uint64_t start, end;
  CHECK(
      unwinder_map(unwinder, &(struct unwind_map){.start = registers.pc, .end = registers.pc + 1}));
  walk_init(&walk, unwinder, &OWN, &registers);
  walk.tables_only = true;
  CHECK(!walk_step(&walk) && walk.stop == WALK_NO_RULE);
  CHECK_EQ(unwinder_function(unwinder, &OWN, registers.pc + 1, &start, &end), RULES_MODULE);
  CHECK(start == (uint64_t)test_own_stack && end > registers.pc);
  unwinder_destroy(unwinder);
}

static __attribute__((noinline)) int descend(int depth) {
  volatile char buffer[depth + 1];
  buffer[0] = 0;
  if (depth)
    descend(depth - 1);
  else
    test_own_stack();
  return buffer[0];
}

int main(void) {
  test_mapping_in_any_order();
  return descend(10);
}
