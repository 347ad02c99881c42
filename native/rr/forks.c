#include "rr/forks.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

/* From the kernel's pagemap.rst. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_NOT_PRIVATE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

enum { MAX_AGREED = 64, STATUS_SIZE = 1024 };

static int open_file(pid_t pid, const char *name, int flags) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  return open(path, flags | O_CLOEXEC);
}

struct task {
  char state; /* 0 if there is no such task. */
  pid_t group, tracer;
};

static struct task task_of(pid_t pid) {
  struct task task = {0};
  char text[STATUS_SIZE] = "";
  int file = open_file(pid, "status", O_RDONLY);
  if (file < 0) return task;
  ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  const char *state = strstr(text, "\nState:\t"), *group = strstr(text, "\nTgid:");
  const char *tracer = strstr(text, "\nTracerPid:");
  if (size <= 0 || !state || !group || !tracer) return task;
  return (struct task){*(strchr(state, '\t') + 1), (pid_t)strtol(strchr(group, ':') + 1, NULL, 10),
                       (pid_t)strtol(strchr(tracer, ':') + 1, NULL, 10)};
}

static bool list_traced(pid_t tracer, uint64_t event, fork_list *traced) {
  DIR *processes = tracer ? opendir("/proc") : NULL;
  if (!processes) return false;
  bool whole = true;
  for (const struct dirent *entry; whole && (entry = readdir(processes));) {
    pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
    if (pid && task_of(pid).tracer == tracer)
      whole = vector_push(traced, (struct fork){pid, event});
  }
  closedir(processes);
  return whole;
}

static bool has(const fork_list *forks, pid_t pid) {
  for (size_t i = 0; i < forks->count; i++)
    if (forks->items[i].pid == pid) return true;
  return false;
}

bool forks_update(fork_list *forks, pid_t process, uint64_t event) {
  fork_list now = {0};
  bool whole = list_traced(task_of(process).tracer, event, &now);
  size_t kept = 0;
  for (size_t i = 0; i < forks->count; i++)
    if (has(&now, forks->items[i].pid)) forks->items[kept++] = forks->items[i];
  forks->count = kept;
  for (size_t i = 0; whole && i < now.count; i++)
    whole = has(forks, now.items[i].pid) || vector_push(forks, now.items[i]);
  vector_deinit(&now);
  return whole;
}

bool forks_agree(pid_t process, uint64_t address, size_t size) {
  fork_list forks = {0};
  uint8_t bytes[2][MAX_AGREED];
  bool agree = size <= MAX_AGREED && forks_update(&forks, process, 0), any = false;
  for (size_t i = 0; agree && i < forks.count; i++) {
    struct iovec ours = {bytes[any], size}, theirs = {(void *)(uintptr_t)address, size};
    if (process_vm_readv(forks.items[i].pid, &ours, 1, &theirs, 1, 0) != (ssize_t)size) continue;
    agree = !any || !memcmp(bytes[0], bytes[1], size);
    any = true;
  }
  vector_deinit(&forks);
  return agree && any;
}

struct pages {
  int pagemap;
  uint64_t address;
  size_t count;
  uint64_t flags[FORK_MAX_PAGES]; /* In the replayed process. */
};

static bool read_flags(struct pages *pages) {
  size_t size = pages->count * sizeof *pages->flags;
  off_t offset = (off_t)(pages->address / SMALLEST_PAGE * sizeof *pages->flags);
  return pread(pages->pagemap, pages->flags, size, offset) == (ssize_t)size;
}

static bool is(uint64_t flags, uint64_t wanted) {
  return (flags & (PAGE_PRESENT | PAGE_NOT_PRIVATE | PAGE_EXCLUSIVE)) == wanted;
}

/* Gives a fork its own copy of each page that is still shared, by writing a byte back as it is. If
 * the process then has a page to itself, the two had shared it. Only root may ask that directly. */
static bool part_with(struct pages *pages, const struct fork *fork, uint64_t *events) {
  int memory = open_file(fork->pid, "mem", O_RDWR);
  if (memory < 0) return true;
  bool parted[FORK_MAX_PAGES] = {0};
  for (size_t i = 0; i < pages->count; i++) {
    off_t at = (off_t)(pages->address + i * SMALLEST_PAGE);
    uint8_t byte;
    parted[i] = is(pages->flags[i], PAGE_PRESENT) && pread(memory, &byte, 1, at) == 1 &&
                pwrite(memory, &byte, 1, at) == 1;
  }
  close(memory);
  if (!read_flags(pages)) return false;
  for (size_t i = 0; i < pages->count; i++)
    if (parted[i] && is(pages->flags[i], PAGE_PRESENT | PAGE_EXCLUSIVE)) events[i] = fork->event;
  return true;
}

void forks_untouched_since(const fork_list *forks, pid_t process, uint64_t address, size_t count,
                           uint64_t *events) {
  memset(events, 0, count * sizeof *events);
  /* One that is dying would give up its pages at a time of its own. */
  for (size_t i = 0; i < forks->count; i++)
    if (!strchr("tZ", task_of(forks->items[i].pid).state)) return;
  if (sysconf(_SC_PAGESIZE) != SMALLEST_PAGE || count > FORK_MAX_PAGES) return;
  struct pages pages = {open_file(process, "pagemap", O_RDONLY), address, .count = count};
  if (pages.pagemap < 0) return;
  const pid_t itself = task_of(process).group;
  bool readable = read_flags(&pages);
  /* The last to part with a page gets the credit. So those of unknown age go first, and then the
   * rest from the newest to the oldest. */
  for (int known = 0; known < 2; known++)
    for (size_t i = forks->count; readable && i--;)
      if (forks->items[i].pid != itself && (forks->items[i].event != 0) == known)
        readable = part_with(&pages, &forks->items[i], events);
  close(pages.pagemap);
}
