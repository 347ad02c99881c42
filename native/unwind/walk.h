/* Steps from a frame to its caller. A walk lives on its user's stack and owns nothing:
 *
 *   struct walk walk;
 *   walk_init(&walk, unwinder, &memory, &registers);
 *   do use(&walk.frame);
 *   while (walk_step(&walk));
 *   // walk.stop says why it ended
 */
#ifndef JITSRC_UNWIND_WALK_H
#define JITSRC_UNWIND_WALK_H

#include "unwind/unwinder.h"

enum walk_stop {
  WALK_GOING,
  WALK_OUTERMOST,  /* The unwind data says that there is no caller. The only complete ending. */
  WALK_NO_RULE,    /* Nothing covers the pc, and no fallback found a caller. */
  WALK_BAD_RULE,   /* The unwind data is broken; `detail` says how. */
  WALK_UNKNOWN,    /* The rule needs a register whose value is unknown. */
  WALK_UNREADABLE, /* The rule needs memory that cannot be read, or lies outside the stack image. */
  WALK_BACKWARDS,  /* The stack pointer would fall, or the walk would go round in a circle. */
  WALK_LIMIT,
  WALK_CANCELLED,
};

enum { WALK_MAX_FRAMES = 1 << 20 };

struct unwind_frame {
  struct registers registers;
  enum unwind_method method;
  bool interrupted; /* The pc is the next instruction to run, and not a return address. */
};

struct walk;

/* Ways to step walk->frame where no unwind data covers it. The order is: `analyse`, the frame
 * pointer, `scan`. Either may be NULL. `caller` arrives with nothing known. To succeed, set its pc,
 * its sp and whatever else is certain, and return true. The method is preset, and may be changed.
 * The walk strips pointer signatures, and refuses a caller whose sp has fallen. */
struct unwind_fallbacks {
  bool (*analyse)(void *context, struct walk *walk, struct unwind_frame *caller);
  bool (*scan)(void *context, struct walk *walk, struct unwind_frame *caller);
  void *context;
};

struct walk {
  struct unwinder *unwinder;
  const struct arch *arch;
  const struct memory *memory;

  /* Options, which may be set after walk_init. */
  bool tables_only;                  /* Use unwind data and signal frames, and nothing else. */
  bool no_guesses;                   /* Find no frame by METHOD_SCAN. */
  struct unwind_fallbacks fallbacks; /* None by default. */
  uint64_t stack_start, stack_end;   /* Stack reads stay inside. All of memory by default. */
  const uint8_t *stack_bytes;        /* That range's contents, if the caller has them at hand. */
  uint64_t signature_mask;           /* AArch64: by default, the bits above the highest map. */
  void (*trace)(void *context, const char *line); /* Told each rule that is applied. */
  void *trace_context;
  /* Has the last word on each caller that the fallbacks gave, or, if not `found`, did not. */
  bool (*review)(void *context, struct walk *walk, struct unwind_frame *caller, bool found);
  void *review_context;

  struct unwind_frame frame;
  size_t depth; /* Of `frame`; the first is 0. */
  enum walk_stop stop;
  const char *detail; /* A static string that says more about `stop`, or NULL. */

  /* Private. */
  unsigned level_steps, falls;
};

/* The first frame is an interrupted one. To start from an outer frame, clear frame.interrupted. */
void walk_init(struct walk *walk, struct unwinder *unwinder, const struct memory *memory,
               const struct registers *registers);

/* Replaces walk->frame by its caller. If false, the frame is unchanged and `stop` is set. */
bool walk_step(struct walk *walk);

/* The whole of a new walk, several times faster, for those who need no other registers. Stores the
 * first frame too, and returns the count. `sps` may be NULL. With `tables_only`, a stop of
 * WALK_OUTERMOST means that unwind data alone led all the way. Leaves walk->frame unspecified. */
size_t walk_pcs(struct walk *walk, uint64_t *pcs, uint64_t *sps, size_t limit);

/* Tells walk->trace, if there is one, something about the step from walk->frame. */
__attribute__((format(printf, 2, 3))) void walk_trace(struct walk *walk, const char *format, ...);

/* Reads a word of the stack. If the read is cancelled, so is the walk. */
bool walk_read_word(struct walk *walk, uint64_t address, uint64_t *word);

/* An address inside the instruction that the frame is executing: the call, for a return address. */
static inline uint64_t pc_address(const struct arch *arch, uint64_t pc, bool interrupted) {
  return (arch->id == ARCH_ARM ? pc & ~UINT64_C(1) : pc) - !interrupted;
}

static inline uint64_t frame_address(const struct arch *arch, const struct unwind_frame *frame) {
  return pc_address(arch, frame->registers.pc, frame->interrupted);
}

const char *unwind_method_name(enum unwind_method method);
const char *walk_stop_name(enum walk_stop stop);

#endif
