#include "record/playback.h"

#include "record/indexing.h"
#include "record/repair.h"
#include "record/survey.h"

/* Steps to pass between two looks for Ctrl-C. */
enum { STEPS_PER_GLANCE = 1 << 20 };

struct playback {
  struct target target;
  struct log log;
  struct past past;
  struct registers *keyframes;
  VECTOR(struct trap) traps;
  size_t position;
  int32_t thread;
};

static struct playback *playback_of(struct target *target) { return (struct playback *)target; }

const struct log *playback_log(const struct target *target) {
  return &((const struct playback *)target)->log;
}

size_t playback_position(const struct target *target) {
  return ((const struct playback *)target)->position;
}

void playback_set_position(struct target *target, size_t position) {
  playback_of(target)->position = position;
}

static uint64_t step_address(const struct step *step) { return step->pc + step->skew; }

static enum status stop_at(struct playback *playback, size_t position, enum stop_reason reason,
                           struct stop *stop) {
  const struct log *log = &playback->log;
  size_t keyframe = (position + KEYFRAME_STEPS - 1) / KEYFRAME_STEPS;
  size_t at = keyframe * KEYFRAME_STEPS < log_end(log) ? keyframe * KEYFRAME_STEPS : log_end(log);
  *stop = (struct stop){reason, playback->thread, position + FIRST_STEP_EVENT,
                        .registers = playback->keyframes[keyframe]};
  while (at > position) log_undo(log, --at, &stop->registers, sizeof stop->registers);
  stop->registers.pc = step_address(&log->steps.items[position]);
  stop->registers.known = log->steps.items[position].known;
  playback->position = position;
  return STATUS_OK;
}

static enum status acquire(struct target *target, int32_t thread, struct stop *stop) {
  (void)thread;
  return stop_at(playback_of(target), playback_position(target), STOP_ARRIVED, stop);
}

static enum status lend(struct target *target) {
  return playback_of(target)->past.full ? STATUS_NO_MEMORY : STATUS_OK;
}

static void remove_trap(struct target *target, const struct trap *trap) {
  struct playback *playback = playback_of(target);
  for (size_t i = playback->traps.count; i--;)
    if (trap_is(&playback->traps.items[i], trap))
      playback->traps.items[i] = playback->traps.items[--playback->traps.count];
}

static enum status add_trap(struct target *target, const struct trap *trap) {
  remove_trap(target, trap);
  return vector_push(&playback_of(target)->traps, *trap) ? STATUS_OK : STATUS_NO_MEMORY;
}

static void remove_traps(struct target *target) { playback_of(target)->traps.count = 0; }

static bool watches(const struct playback *playback, const struct step *step) {
  for (size_t i = 0; step->store_size && i < playback->traps.count; i++) {
    const struct trap *trap = &playback->traps.items[i];
    if (trap->kind == TRAP_WATCH && trap->address < step->store + step->store_size &&
        step->store < trap->address + trap->size)
      return true;
  }
  return false;
}

static bool breaks(const struct playback *playback, const struct step *step) {
  for (size_t i = 0; i < playback->traps.count; i++)
    if (playback->traps.items[i].address == step_address(step) &&
        playback->traps.items[i].kind != TRAP_WATCH)
      return true;
  return false;
}

/* Passes one step, and says why to stop there. */
static enum stop_reason pass(const struct playback *playback, enum direction direction,
                             size_t *position) {
  const struct step *steps = playback->log.steps.items;
  if (*position == (direction == FORWARD ? log_end(&playback->log) : 0)) return STOP_EDGE;
  size_t passed = direction == FORWARD ? (*position)++ : --*position;
  if (watches(playback, &steps[passed])) return STOP_WATCH;
  return breaks(playback, &steps[*position]) ? STOP_BREAK : STOP_ARRIVED;
}

static enum status resume(struct target *target, enum direction direction, struct stop *stop) {
  struct playback *playback = playback_of(target);
  size_t position = playback->position;
  enum stop_reason reason = STOP_ARRIVED;
  for (size_t passed = 0; reason == STOP_ARRIVED; passed++) {
    if (passed % STEPS_PER_GLANCE == 0 && target_cancelled(target)) return STATUS_INTERRUPTED;
    reason = pass(playback, direction, &position);
  }
  return stop_at(playback, position, reason, stop);
}

static enum status step(struct target *target, enum direction direction, struct stop *stop) {
  struct playback *playback = playback_of(target);
  size_t position = playback->position;
  enum stop_reason reason = pass(playback, direction, &position);
  return stop_at(playback, position, reason == STOP_BREAK ? STOP_ARRIVED : reason, stop);
}

/* Any position can be gone to at once, so a checkpoint is no more than its number. */
static enum status save(struct target *target, uint64_t *checkpoint) {
  *checkpoint = playback_position(target) + 1;
  return STATUS_OK;
}

static void discard(struct target *target, uint64_t checkpoint) { (void)target, (void)checkpoint; }

static enum status restore(struct target *target, uint64_t checkpoint, struct stop *stop) {
  remove_traps(target);
  size_t end = log_end(playback_log(target));
  return stop_at(playback_of(target), checkpoint <= end ? checkpoint - 1 : end, STOP_ARRIVED, stop);
}

static enum status seek(struct target *target, uint64_t event, struct stop *stop) {
  return restore(target, event < FIRST_STEP_EVENT ? 1 : event - FIRST_STEP_EVENT + 2, stop);
}

static enum read_status read_memory(void *context, uint64_t address, void *buffer, size_t size) {
  struct playback *playback = context;
  bool mapped = past_read(&playback->past, playback->position, address, buffer, size, NULL);
  return mapped ? READ_OK : READ_UNREADABLE;
}

static void destroy(struct target *target) {
  struct playback *playback = playback_of(target);
  past_deinit(&playback->past);
  trace_index_destroy(target->index);
  log_deinit(&playback->log);
  vector_deinit(&playback->traps);
  free(playback->keyframes);
  free(playback);
}

static bool load(struct playback *playback, struct step_decoder *decoder,
                 const struct playback_description *description) {
  struct log *log = &playback->log;
  struct past *past = &playback->past;
  playback->keyframes = calloc(log->steps.count / KEYFRAME_STEPS + 2, sizeof(struct registers));
  log_settle_registers(log, description->position);
  if (!playback->keyframes || !repair_log(log, decoder, past->present, description->position))
    return false;
  playback->target.index = index_log(log, past, &description->final, description->thread);
  if (!playback->target.index) return false;
  past_settle(past, log, description->position);
  survey_log(log, decoder, past, playback->keyframes);
  return !past->full;
}

struct target *playback_create(struct log *log, const struct playback_description *description) {
  static const struct target_operations operations = {acquire,      lend,    add_trap, remove_trap,
                                                      remove_traps, resume,  step,     save,
                                                      discard,      restore, seek,     destroy};
  struct playback *playback = calloc(1, sizeof *playback);
  if (!playback) return log_deinit(log), NULL;
  struct target *target = &playback->target;
  *target = (struct target){.operations = &operations,
                            .arch = log->arch,
                            .memory = {read_memory, target},
                            .counts_steps = true};
  playback->log = *log;
  playback->past.present = description->memory;
  playback->position = description->position;
  playback->thread = description->thread;
  struct step_decoder *decoder = step_decoder_create(&playback->log);
  bool loaded = decoder && load(playback, decoder, description);
  step_decoder_destroy(decoder);
  if (loaded) return target;
  destroy(target);
  return NULL;
}
