/* Stands in for what the small JITs call and gdb 13 cannot record: memfd_create, and the clock that
 * mkstemp reads with rdtscp. They get files that were made beforehand. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPARE_COUNT = 32 };

static int memfds[SPARE_COUNT], files[SPARE_COUNT], used;

__attribute__((constructor)) static void make_spares(void) {
  for (int i = 0; i < SPARE_COUNT; i++) {
    char path[] = "/tmp/code-cache-XXXXXX";
    memfds[i] = (int)syscall(SYS_memfd_create, "code", 0);
    files[i] = mkstemps(path, 0);
    unlink(path);
  }
}

int memfd_create(const char *name, unsigned flags) {
  (void)name, (void)flags;
  return used < SPARE_COUNT ? memfds[used++] : -1;
}

int mkstemp(char *path) {
  (void)path;
  return used < SPARE_COUNT ? files[used++] : -1;
}
