/* The input is code with no unwind data, and the stack that it runs on. */
#include "input.h"
#include "unwind/analysis/fallbacks.h"

enum { HEADER = 4, STACK_WORDS = 32, STACK = 0x80000, FRAMES = 6 };

struct scene {
  const uint8_t *code;
  size_t code_size;
  uint8_t stack[STACK_WORDS * 8];
};

static bool copy_out(const uint8_t *bytes, size_t extent, uint64_t offset, void *to, size_t size) {
  return offset <= extent && size <= extent - offset && memcpy(to, bytes + offset, size);
}

static enum read_status read_scene(void *context, uint64_t address, void *buffer, size_t size) {
  const struct scene *scene = context;
  return copy_out(scene->code, scene->code_size, address - BASE, buffer, size) ||
                 copy_out(scene->stack, sizeof scene->stack, address - STACK, buffer, size)
             ? READ_OK
             : READ_UNREADABLE;
}

/* A byte stands for an address in the code or on the stack, or for a small number. */
static uint64_t word_for(uint8_t byte, const struct arch *arch) {
  return byte < 160   ? BASE + byte
         : byte < 224 ? STACK + (byte - 160) * arch->word_size
                      : byte - 224;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  /* They are kept between inputs, as between stops: stale decodings must not be used. */
  static struct analyser *analysers[ARCH_AARCH64 + 1];
  if (size <= HEADER + STACK_WORDS) return 0;
  const struct arch *arch = arch_get(data[0] % (ARCH_AARCH64 + 1));
  if (!analysers[arch->id]) analysers[arch->id] = analyser_create();
  analyser_target_moved(analysers[arch->id]);

  struct scene scene = {data + HEADER + STACK_WORDS, size - HEADER - STACK_WORDS, {0}};
  for (size_t i = 0; i < STACK_WORDS; i++)
    memcpy(scene.stack + i * arch->word_size, &(uint64_t){word_for(data[HEADER + i], arch)},
           arch->word_size);
  struct unwinder *unwinder = unwinder_create(arch);
  unwinder_map(unwinder, &(struct unwind_map){BASE, BASE + scene.code_size, .executable = true});
  struct registers registers = registers_at(arch, BASE + data[1]);
  register_set(&registers, arch->sp, STACK + data[2] % 8 * arch->word_size);
  register_set(&registers, arch->fp, word_for(data[3], arch));

  struct walk walk;
  struct memory memory = {read_scene, &scene};
  walk_init(&walk, unwinder, &memory, &registers);
  walk.frame.interrupted = data[2] < 128;
  walk.fallbacks = analyser_fallbacks(analysers[arch->id]);
  for (uint64_t sp = registers.value[arch->sp]; walk.depth < FRAMES && walk_step(&walk);) {
    const struct registers *caller = &walk.frame.registers;
    if (walk.frame.interrupted) break;
    CHECK(caller->value[arch->sp] >= sp && caller->pc - BASE <= scene.code_size);
    CHECK(!(caller->known & ~(arch->callee_saved | UINT32_C(1) << arch->sp)));
    sp = caller->value[arch->sp];
  }
  CHECK(walk.depth == FRAMES || walk.frame.interrupted || walk.stop != WALK_GOING);
  unwinder_destroy(unwinder);
  return 0;
}
