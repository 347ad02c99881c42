/* Files are known only as they are at the end, so the log is read backwards. */
#include "record/calls.h"

#include <limits.h>

enum { MAX_ERRNO = 4095, MAP_FLAG_ANONYMOUS = 0x20 };
enum { FCNTL_DUP = 0, FCNTL_DUP_CLOEXEC = 1030 };

struct finder {
  struct calls *calls;
  const struct log *log;
  struct past *past;
  const struct final_state *final;
  VECTOR(struct span) replaced; /* What later calls have unmapped, or mapped over. */
  bool full;
};

void calls_deinit(struct calls *calls) {
  for (size_t i = 0; i < calls->openings.count; i++) free(calls->openings.items[i].path);
  vector_deinit(&calls->all);
  vector_deinit(&calls->openings);
  vector_deinit(&calls->descriptors);
}

enum trace_arch calls_arch(const struct arch *arch) {
  return arch->id == ARCH_AARCH64 ? TRACE_AARCH64 : arch->word_size == 8 ? TRACE_X86_64 : TRACE_X86;
}

static size_t new_opening(struct finder *finder) {
  finder->full |= !vector_push(&finder->calls->openings, (struct opening){0});
  return finder->calls->openings.count;
}

static void name_opening(struct finder *finder, size_t number, struct file_name file) {
  struct opening *opening = number ? &finder->calls->openings.items[number - 1] : NULL;
  if (!opening || opening->path) return;
  *opening = (struct opening){file.identity, strdup(file.path)};
  finder->full |= !opening->path;
}

/* Sets a descriptor's opening, and gives the one that it had. */
static size_t exchange(struct finder *finder, uint64_t fd, size_t opening) {
  struct calls *calls = finder->calls;
  for (size_t i = 0; i < calls->descriptors.count; i++) {
    struct held_descriptor *held = &calls->descriptors.items[i];
    if (held->fd != (int32_t)fd) continue;
    size_t old = held->opening;
    held->opening = opening;
    return old;
  }
  finder->full |= !vector_push(&calls->descriptors, (struct held_descriptor){(int32_t)fd, opening});
  return 0;
}

static size_t opening_of(struct finder *finder, uint64_t fd) {
  size_t opening = exchange(finder, fd, 0);
  if (!opening) opening = new_opening(finder);
  exchange(finder, fd, opening);
  return opening;
}

/* A file that is gone by the end goes by the name that it was opened with, if that is still there.
 */
static void name_by_argument(struct finder *finder, size_t opening, uint64_t address) {
  char path[PATH_MAX] = "";
  for (size_t i = 0; i + 1 < sizeof path && (!i || path[i - 1]); i++)
    past_read(finder->past, 0, address + i, (uint8_t *)path + i, 1, NULL);
  if (*path) name_opening(finder, opening, (struct file_name){0, path});
}

static const struct final_map *survivor(const struct finder *finder, uint64_t address) {
  for (size_t i = 0; i < finder->replaced.count; i++)
    if (span_holds(finder->replaced.items[i], address)) return NULL;
  for (size_t i = 0; i < finder->final->map_count; i++)
    if (span_holds(finder->final->maps[i].span, address)) return &finder->final->maps[i];
  return NULL;
}

static void replace(struct finder *finder, uint64_t start, uint64_t size) {
  finder->full |= !vector_push(&finder->replaced, span_of(start, size));
}

static void follow_mmap(struct finder *finder, struct call *call) {
  const uint64_t *arguments = call->arguments;
  call->mapped = span_of(call->result, arguments[1]);
  call->offset = arguments[5] * (strcmp(call->call->name, "mmap2") ? 1 : SMALLEST_PAGE);
  bool anonymous = arguments[3] & MAP_FLAG_ANONYMOUS;
  if (anonymous) call->offset = 0;
  call->opening = anonymous ? 0 : opening_of(finder, arguments[4]);
  const struct final_map *map = survivor(finder, call->result);
  if (map) name_opening(finder, call->opening, map->file);
}

/* The call does not say how large a segment is, so only one that stays attached is seen. */
static void follow_shmat(struct finder *finder, struct call *call) {
  const struct final_map *map = survivor(finder, call->result);
  if (!map) return;
  call->mapped = map->span;
  name_opening(finder, call->opening = new_opening(finder), map->file);
}

static void follow(struct finder *finder, struct call *call) {
  const uint64_t *arguments = call->arguments;
  enum call_kind kind = call->call->kind;
  if (kind == CALL_FCNTL && (arguments[1] == FCNTL_DUP || arguments[1] == FCNTL_DUP_CLOEXEC))
    kind = CALL_DUP;
  switch (kind) {
  case CALL_OPEN:
  case CALL_OPENAT:
  case CALL_OPEN_OTHER:
  case CALL_MEMFD:
    call->opening = opening_of(finder, call->result);
    exchange(finder, call->result, 0);
    if (kind != CALL_OPEN_OTHER)
      name_by_argument(finder, call->opening, arguments[kind == CALL_OPENAT]);
    break;
  case CALL_CLOSE: exchange(finder, arguments[0], 0); break;
  case CALL_DUP: {
    size_t copy = exchange(finder, call->result, 0), own = exchange(finder, arguments[0], copy);
    if (own) exchange(finder, arguments[0], own);
    break;
  }
  case CALL_MMAP: follow_mmap(finder, call); break;
  case CALL_MREMAP:
    if ((uint64_t)call->result != arguments[0]) replace(finder, call->result, arguments[2]);
    break;
  case CALL_MUNMAP: replace(finder, arguments[0], arguments[1]); break;
  default:
    if (!strcmp(call->call->name, "shmat")) follow_shmat(finder, call);
  }
  if (span_size(call->mapped)) replace(finder, call->mapped.start, span_size(call->mapped));
}

/* How many steps before it the arguments are in their registers, or -1 if it is no system call. */
static int system_call_at(struct finder *finder, size_t position) {
  const struct step *step = &finder->log->steps.items[position];
  enum arch_id id = finder->log->arch->id;
  uint8_t code[4] = {0};
  if (!step->runs || !past_read(finder->past, 0, step->pc, code, id == ARCH_AARCH64 ? 4 : 2, NULL))
    return -1;
  if (id == ARCH_AARCH64) return memcmp(code, "\x01\0\0\xd4", 4) ? -1 : 0;
  if (!memcmp(code, id == ARCH_X86 ? "\xcd\x80" : "\x0f\x05", 2)) return 0;
  /* In the vDSO, sysenter and syscall both come after a move to ebp. */
  return id == ARCH_X86 && position && code[0] == 0x0f && (code[1] == 0x34 || code[1] == 5) ? 1
                                                                                            : -1;
}

static void add_call(struct finder *finder, size_t position, const struct registers *before,
                     uint64_t result) {
  /* By DWARF number: the call's own number, and then its arguments. */
  static const uint8_t registers[][7] = {[TRACE_X86] = {0, 3, 1, 2, 6, 7, 5},
                                         [TRACE_X86_64] = {0, 5, 4, 1, 10, 8, 9},
                                         [TRACE_AARCH64] = {8, 0, 1, 2, 3, 4, 5}};
  enum trace_arch arch = calls_arch(finder->log->arch);
  struct call call = {position, system_call_find(arch, (int32_t)before->value[registers[arch][0]]),
                      .result = (int64_t)result};
  for (unsigned i = 0; i < COUNT_OF(call.arguments); i++)
    call.arguments[i] = before->value[registers[arch][i + 1]];
  if (arch == TRACE_X86 && result >= (uint32_t)-MAX_ERRNO) call.result = (int32_t)result;
  if (call.result >= 0) follow(finder, &call);
  finder->full |= !vector_push(&finder->calls->all, call);
}

bool calls_find(struct calls *calls, const struct log *log, struct past *past,
                const struct final_state *final) {
  struct finder finder = {calls, log, past, final, .full = false};
  for (size_t i = 0; i < final->descriptor_count; i++)
    name_opening(&finder, opening_of(&finder, final->descriptors[i].fd),
                 final->descriptors[i].file);
  struct registers registers = log->last.general;
  for (size_t position = log_end(log); !finder.full && position--;) {
    uint64_t result = registers.value[0];
    log_undo(log, position, &registers, sizeof registers);
    int earlier = system_call_at(&finder, position);
    if (earlier < 0) continue;
    struct registers before = registers;
    if (earlier) log_undo(log, position - 1, &before, sizeof before);
    /* The number and the result share a register, so the number is known only if it was noted. */
    if (!(log_places(log, position) & 1)) before.value[0] = UINT64_MAX;
    add_call(&finder, position, &before, result);
  }
  vector_deinit(&finder.replaced);
  return !finder.full;
}
