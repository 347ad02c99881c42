/* Drives rr through the remote protocol. Each workaround names the quirk that it is for. */
#include "rr/replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/uio.h>

#include "rr/condition.h"

enum { MAX_READ = 1 << 16, SIGNAL_NONE = 0, SIGNAL_TRAP = 5, SIGNAL_KILL = 9 };
enum { RR_PAGE_PADDING = 0x70000ff0 };
enum { SURE_REGISTERS = 2, MOST_REGISTERS = 16, IDLE_STEPS = 3 };

struct replay {
  struct target target;
  struct replay_description description;
  struct link link;
  VECTOR(struct trap)
  traps; /* The filters' `ends` are not kept alive, and only watches have any. */
  int32_t thread;
  uint64_t pc;
  unsigned debug_registers; /* How many are ours to use; 0 until they have been counted. */
  uint64_t home;            /* A checkpoint where the user started, made before our first jump. */
  bool at_end;              /* Running forward from the last stop would end the process. */
};

static struct replay *replay_of(struct target *target) { return (struct replay *)target; }

static enum status fail(struct replay *replay, const char *what, const char *reply) {
  char *text = replay->target.failure;
  if (reply)
    snprintf(text, sizeof replay->target.failure, "rr answered \"%.40s\" to %s", reply, what);
  else
    snprintf(text, sizeof replay->target.failure, "the connection to rr was lost during %s", what);
  return STATUS_FAILED;
}

static const char *next_reply(struct replay *replay) { return link_reply(&replay->link, NULL); }

static void queue_command(struct replay *replay, const char *name, const char *argument) {
  struct link *link = &replay->link;
  link_begin(link);
  link_print(link, "qRRCmd:");
  if (replay->description.plain_commands)
    link_print(link, "%s:%" PRId32, name, replay->thread);
  else
    link_hex(link, name, strlen(name));
  if (argument) {
    link_print(link, ":");
    link_hex(link, argument, strlen(argument));
  }
  link_end(link);
}

/* The first number in the answer to a command, or 0. */
static enum status command_number(struct replay *replay, uint64_t *number, bool *completed) {
  const char *reply = next_reply(replay);
  if (!reply) return fail(replay, "a command", NULL);
  char text[64] = "";
  link_unhex(reply, text, sizeof text - 1);
  *number = strtoull(text + strcspn(text, "0123456789"), NULL, 10);
  if (completed) *completed = strstr(text, "Completed") != NULL;
  return STATUS_OK;
}

static bool parse_register(const struct replay *replay, const char *reply, size_t length,
                           struct remote_register where, uint64_t *value) {
  uint8_t bytes[8];
  if (!where.size || where.size > sizeof bytes || 2 * (size_t)where.offset >= length ||
      link_unhex(reply + 2 * where.offset, bytes, where.size) != where.size)
    return false;
  *value = arch_integer(replay->target.arch, bytes, where.size);
  return true;
}

/* `when` comes first because it ends any diversion, in which registers are not the replay's. */
static void queue_whereabouts(struct replay *replay) {
  queue_command(replay, "when", NULL);
  link_queue(&replay->link, "Hgp%" PRIx32 ".%" PRIx32, replay->description.pid, replay->thread);
  if (replay->description.local) queue_command(replay, "when-tid", NULL);
}

static enum status read_whereabouts(struct replay *replay, uint64_t *event) {
  bool completed = false;
  TRY(command_number(replay, event, &completed));
  *event += completed; /* rr 5.8 on gives the last event done; earlier ones gave the next. */
  next_reply(replay);
  uint64_t process = 0;
  if (replay->description.local) TRY(command_number(replay, &process, NULL));
  replay->target.process = (int32_t)process;
  return STATUS_OK;
}

static enum status describe_stop(struct replay *replay, struct stop *stop) {
  queue_whereabouts(replay);
  queue_command(replay, "when-ticks", NULL);
  link_queue(&replay->link, "g");
  TRY(read_whereabouts(replay, &stop->event));
  TRY(command_number(replay, &stop->ticks, NULL));
  const char *reply = next_reply(replay);
  size_t length = reply ? strlen(reply) : 0;
  struct registers *registers = &stop->registers;
  *registers = (struct registers){0};
  if (!parse_register(replay, reply, length, replay->description.pc, &registers->pc))
    return fail(replay, "a request for registers", reply);
  for (unsigned i = 0; i < REGISTER_LIMIT; i++)
    if (parse_register(replay, reply, length, replay->description.registers[i],
                       &registers->value[i]))
      registers->known |= UINT32_C(1) << i;
  stop->thread = replay->thread;
  replay->pc = registers->pc;
  return STATUS_OK;
}

/* After a step that should have changed only the pc, spares rr sending all the registers. */
static enum status amend_stop(struct replay *replay, struct stop *stop) {
  const struct remote_register pc = {.size = replay->description.pc.size};
  uint64_t event;
  queue_whereabouts(replay);
  link_queue(&replay->link, "p%x", replay->description.pc.number);
  TRY(read_whereabouts(replay, &event));
  const char *reply = next_reply(replay);
  if (event != stop->event || replay->thread != stop->thread || !reply ||
      !parse_register(replay, reply, strlen(reply), pc, &replay->pc))
    return describe_stop(replay, stop);
  stop->registers.pc = replay->pc;
  return STATUS_OK;
}

/* Waits for the packet just queued to stop the target, and notes why and in which thread. */
static enum status await_stop(struct replay *replay, bool stepping, struct stop *stop) {
  /* A step or a jump is left to finish: rr would not heed an interrupt before that anyway. */
  struct interruption interruption = {&replay->target, .milliseconds = replay->target.patience,
                                      .forbidden = stepping};
  replay->target.process = 0;
  const char *reply = link_reply(&replay->link, &interruption);
  const char *thread = reply && reply[0] == 'T' ? strstr(reply, "thread:") : NULL;
  uint8_t signal;
  if (!thread || !link_unhex(reply + 1, &signal, 1)) return fail(replay, "a move", reply);
  thread += strlen("thread:");
  if (*thread == 'p') thread += strcspn(thread, ".;") + 1;
  replay->thread = (int32_t)strtol(thread, NULL, 16);

  replay->at_end = signal == SIGNAL_KILL;
  if (strstr(reply, "watch:"))
    stop->reason = STOP_WATCH;
  else if (signal == SIGNAL_NONE && (stepping || interruption.sent) && !strstr(reply, "replaylog"))
    stop->reason = STOP_ARRIVED;
  else if (replay->at_end || signal == SIGNAL_NONE)
    stop->reason = STOP_EDGE;
  else if (signal == SIGNAL_TRAP)
    stop->reason = stepping ? STOP_ARRIVED : STOP_BREAK;
  else
    stop->reason = STOP_SIGNAL;
  if (!interruption.sent) return STATUS_OK;

  /* If the interrupt crossed with a stop, rr answers it with a second one. Either comes before the
   * answer to a later question, and a thread list is answered in every state. */
  link_queue(&replay->link, "qfThreadInfo");
  do reply = next_reply(replay);
  while (reply && reply[0] == 'T');
  return interruption.cancelled ? STATUS_INTERRUPTED : STATUS_OK;
}

static void queue_trap(struct replay *replay, const struct trap *trap, bool adding) {
  /* An access watchpoint: rr's write watchpoints miss a store that changes nothing. */
  static const char types[] = {[TRAP_WATCH] = '4', [TRAP_BREAK] = '0', [TRAP_HARD_BREAK] = '1'};
  unsigned size = trap->kind == TRAP_WATCH ? trap->size : replay->description.convention.breakpoint;
  struct link *link = &replay->link;
  link_begin(link);
  link_print(link, "%c%c,%" PRIx64 ",%x", adding ? 'Z' : 'z', types[trap->kind], trap->address,
             size);
  if (adding) condition_append(link, replay->target.arch, &replay->description, &trap->filter);
  link_end(link);
}

static struct trap *find_trap(struct replay *replay, const struct trap *wanted) {
  for (size_t i = 0; i < replay->traps.count; i++) {
    struct trap *trap = &replay->traps.items[i];
    if (trap_is(trap, wanted)) return trap;
  }
  return NULL;
}

static enum status count_debug_registers(struct replay *replay);

static enum status add_trap(struct target *target, const struct trap *trap) {
  struct replay *replay = replay_of(target);
  if (find_trap(replay, trap)) return STATUS_OK;
  /* rr 5.9 lifts hardware breakpoints only in its loop over the software ones. With none of those,
   * they stay in its checkpoints for good. So set one, in the padding of rr's own page. */
  if (trap->kind == TRAP_HARD_BREAK)
    TRY(add_trap(target, &(struct trap){.kind = TRAP_BREAK, .address = RR_PAGE_PADDING}));
  unsigned taken = 0;
  for (size_t i = 0; i < replay->traps.count; i++)
    taken += replay->traps.items[i].kind != TRAP_BREAK;
  if (trap->kind != TRAP_BREAK && taken >= SURE_REGISTERS) {
    if (!replay->debug_registers) TRY(count_debug_registers(replay));
    if (taken >= replay->debug_registers) return STATUS_NO_REGISTERS;
  }
  if (!vector_reserve(&replay->traps, replay->traps.count + 1)) return STATUS_NO_MEMORY;
  queue_trap(replay, trap, true);
  const char *reply = next_reply(replay);
  if (!reply || (trap->kind == TRAP_BREAK && *reply != 'O'))
    return fail(replay, "a breakpoint", reply);
  if (*reply != 'O') return STATUS_NO_REGISTERS;
  replay->traps.items[replay->traps.count++] = *trap;
  return STATUS_OK;
}

static void remove_trap(struct target *target, const struct trap *trap) {
  struct replay *replay = replay_of(target);
  struct trap *found = find_trap(replay, trap);
  if (!found) return;
  queue_trap(replay, found, false);
  link_ignore_reply(&replay->link);
  *found = replay->traps.items[--replay->traps.count];
}

static void remove_traps(struct target *target) {
  struct replay *replay = replay_of(target);
  while (replay->traps.count) remove_trap(target, replay->traps.items);
}

static enum status lend(struct target *target) {
  struct replay *replay = replay_of(target);
  return link_drain(&replay->link) ? STATUS_OK : fail(replay, "clean-up", NULL);
}

static void queue_traps(struct replay *replay, size_t count, bool adding) {
  for (size_t i = 0; i < count; i++) {
    queue_trap(replay, &replay->traps.items[i], adding);
    link_ignore_reply(&replay->link);
  }
}

/* Queues the removal, or the return, of the breakpoints at `pc`. False if there are none. */
static bool queue_breakpoints_at(struct replay *replay, uint64_t pc, bool adding) {
  bool any = false;
  for (size_t i = 0; i < replay->traps.count; i++) {
    const struct trap *trap = &replay->traps.items[i];
    if (trap->kind == TRAP_WATCH || trap->address != pc) continue;
    queue_trap(replay, trap, adding);
    link_ignore_reply(&replay->link);
    any = true;
  }
  return any;
}

static enum status step_only(struct replay *replay, enum direction direction, struct stop *stop) {
  struct link *link = &replay->link;
  int32_t pid = replay->description.pid;
  if (direction == BACKWARD) {
    link_queue(link, "Hcp%" PRIx32 ".%" PRIx32, pid, replay->thread);
    link_ignore_reply(link);
    link_queue(link, "bs");
    return await_stop(replay, true, stop);
  }
  uint64_t pc = replay->pc;
  queue_breakpoints_at(replay, pc, false);
  link_queue(link, "vCont;s:p%" PRIx32 ".%" PRIx32, pid, replay->thread);
  enum status status = await_stop(replay, true, stop);
  queue_breakpoints_at(replay, pc, true);
  return status;
}

/* Where watchpoints stop early (AArch64), puts a hit on the side of the access that x86 has it. */
static enum status pass_access(struct replay *replay, enum direction direction, struct stop *stop) {
  size_t count = replay->traps.count;
  queue_traps(replay, count, false);
  replay->traps.count = 0;
  enum status status = step_only(replay, direction, stop);
  replay->traps.count = count;
  queue_traps(replay, count, true);
  stop->reason = STOP_WATCH;
  return status;
}

static enum status step(struct target *target, enum direction direction, struct stop *stop) {
  struct replay *replay = replay_of(target);
  if (direction == FORWARD && replay->at_end) return fail(replay, "a step", "end of recording");
  TRY(step_only(replay, direction, stop));
  if (direction == FORWARD && stop->reason == STOP_WATCH &&
      replay->description.convention.watch_stops_early)
    TRY(pass_access(replay, direction, stop));
  return target->only_stores ? amend_stop(replay, stop) : describe_stop(replay, stop);
}

static bool has_breakpoint_here(struct replay *replay) {
  return find_trap(replay, &(struct trap){.kind = TRAP_BREAK, .address = replay->pc}) ||
         find_trap(replay, &(struct trap){.kind = TRAP_HARD_BREAK, .address = replay->pc});
}

static enum status resume(struct target *target, enum direction direction, struct stop *stop) {
  struct replay *replay = replay_of(target);
  if (target_cancelled(target)) return STATUS_INTERRUPTED;
  stop->reason = direction == FORWARD && replay->at_end ? STOP_EDGE : STOP_ARRIVED;
  if (stop->reason == STOP_ARRIVED && direction == FORWARD && has_breakpoint_here(replay))
    TRY(step_only(replay, FORWARD, stop));
  if (stop->reason == STOP_ARRIVED) {
    if (direction == BACKWARD) {
      /* After a forward stop, rr would report that thread's hits alone. */
      link_queue(&replay->link, "Hc0");
      link_ignore_reply(&replay->link);
    }
    link_queue(&replay->link, direction == FORWARD ? "vCont;c" : "bc");
    TRY(await_stop(replay, false, stop));
  }
  if (stop->reason == STOP_WATCH && replay->description.convention.watch_stops_early)
    TRY(pass_access(replay, direction, stop));
  return describe_stop(replay, stop);
}

static enum status acquire(struct target *target, int32_t thread, struct stop *stop) {
  struct replay *replay = replay_of(target);
  replay->thread = thread;
  link_queue(&replay->link, "?");
  const char *reply = next_reply(replay);
  replay->at_end = reply && !strncmp(reply, "T09", 3);
  stop->reason = replay->at_end ? STOP_EDGE : STOP_ARRIVED;
  return describe_stop(replay, stop);
}

static enum status save(struct target *target, uint64_t *checkpoint) {
  struct replay *replay = replay_of(target);
  queue_command(replay, "checkpoint", "jitsrc");
  return command_number(replay, checkpoint, NULL);
}

static void discard(struct target *target, uint64_t checkpoint) {
  struct replay *replay = replay_of(target);
  char number[24];
  snprintf(number, sizeof number, "%" PRIu64, checkpoint);
  queue_command(replay, "delete checkpoint", number);
  link_ignore_reply(&replay->link);
}

/* With no number, to where the last restart went, or else to where the replay began. */
static enum status restart(struct replay *replay, const char *prefix, uint64_t number,
                           struct stop *stop) {
  char argument[24];
  int length = snprintf(argument, sizeof argument, "%s%" PRIu64, prefix, number);
  link_begin(&replay->link);
  link_print(&replay->link, number ? "vRun;;" : "vRun;");
  link_hex(&replay->link, argument, number ? length : 0);
  link_end(&replay->link);
  replay->traps.count = 0;
  TRY(await_stop(replay, true, stop));
  /* rr answers the next resume with a stop, and does not move: gdb's `run` expects that. */
  link_queue(&replay->link, "vCont;c");
  TRY(await_stop(replay, true, stop));
  stop->reason = STOP_ARRIVED;
  return describe_stop(replay, stop);
}

static enum status find_home(struct replay *replay, struct stop *stop) {
  if (replay->home) return STATUS_OK;
  TRY(restart(replay, "", 0, stop));
  return save(&replay->target, &replay->home);
}

static enum status restore(struct target *target, uint64_t checkpoint, struct stop *stop) {
  TRY(find_home(replay_of(target), stop));
  return restart(replay_of(target), "c", checkpoint, stop);
}

static enum status seek(struct target *target, uint64_t event, struct stop *stop) {
  struct replay *replay = replay_of(target);
  if (!event && replay->home) return restore(target, replay->home, stop);
  TRY(find_home(replay, stop));
  return event ? restart(replay, "", event, stop) : STATUS_OK;
}

/* Where rr counts ticks with debug registers, a process just made from a checkpoint has yet to take
 * them, and so has a thread that has not run. rr then grants a watchpoint too many, and dies. So
 * count them at the start of the replay, after a step. */
static enum status count_debug_registers(struct replay *replay) {
  struct target *target = &replay->target;
  uint64_t checkpoint = 0;
  if (!replay->at_end) TRY(save(target, &checkpoint));
  int32_t thread = replay->thread;
  size_t count = replay->traps.count;
  queue_traps(replay, count, false);
  replay->traps.count = 0;
  struct stop stop;
  if (checkpoint) TRY(seek(target, 0, &stop));
  /* The first steps may only finish an event. */
  const uint64_t pc = replay->pc;
  for (unsigned i = 0; checkpoint && !replay->at_end && replay->pc == pc && i < IDLE_STEPS; i++) {
    TRY(step_only(replay, FORWARD, &stop));
    TRY(describe_stop(replay, &stop));
  }

  struct trap probes[MOST_REGISTERS];
  unsigned granted = 0;
  for (; granted < MOST_REGISTERS; granted++) {
    probes[granted] = (struct trap){TRAP_WATCH, replay->pc + 64 * granted, .size = 1};
    queue_trap(replay, &probes[granted], true);
    const char *reply = next_reply(replay);
    if (!reply || *reply != 'O') break;
  }
  replay->debug_registers = granted > SURE_REGISTERS ? granted : SURE_REGISTERS;
  while (granted--) {
    queue_trap(replay, &probes[granted], false);
    link_ignore_reply(&replay->link);
  }

  if (checkpoint) {
    TRY(restore(target, checkpoint, &stop));
    discard(target, checkpoint);
    if (stop.thread != thread) TRY(acquire(target, thread, &stop));
  }
  replay->traps.count = count;
  queue_traps(replay, count, true);
  return STATUS_OK;
}

/* Many times faster than a packet, but it would show our breakpoints, and obeys page protection. */
static bool read_directly(struct replay *replay, uint64_t address, void *buffer, size_t size) {
  if (!replay->target.process || !link_drain(&replay->link)) return false;
  for (size_t i = 0; i < replay->traps.count; i++)
    if (replay->traps.items[i].kind == TRAP_BREAK &&
        replay->traps.items[i].address - address < size)
      return false;
  struct iovec ours = {buffer, size}, theirs = {(void *)(uintptr_t)address, size};
  return process_vm_readv(replay->target.process, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static enum read_status read_memory(void *context, uint64_t address, void *buffer, size_t size) {
  struct replay *replay = context;
  if (read_directly(replay, address, buffer, size)) return READ_OK;
  for (size_t done = 0; done < size;) {
    size_t part = size - done < MAX_READ ? size - done : MAX_READ;
    link_queue(&replay->link, "m%" PRIx64 ",%zx", address + done, part);
    const char *reply = next_reply(replay);
    if (!reply) return READ_CANCELLED;
    if (link_unhex(reply, (uint8_t *)buffer + done, part) != part) return READ_UNREADABLE;
    done += part;
  }
  return READ_OK;
}

static void destroy(struct target *target) {
  struct replay *replay = replay_of(target);
  link_deinit(&replay->link);
  vector_deinit(&replay->traps);
  free(replay);
}

struct target *replay_create(const struct arch *arch,
                             const struct replay_description *description) {
  static const struct target_operations operations = {acquire,      lend,    add_trap, remove_trap,
                                                      remove_traps, resume,  step,     save,
                                                      discard,      restore, seek,     destroy};
  struct replay *replay = calloc(1, sizeof *replay);
  if (!replay) return NULL;
  replay->target =
      (struct target){.operations = &operations, .arch = arch, .memory = {read_memory, replay}};
  replay->target.slow_backward = true;
  replay->description = *description;
  replay->link.socket = description->socket;
  return &replay->target;
}
