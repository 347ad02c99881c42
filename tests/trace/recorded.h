/* What the programs that are recorded for the index's tests share. */
#ifndef JITSRC_TESTS_TRACE_RECORDED_H
#define JITSRC_TESTS_TRACE_RECORDED_H

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../unit/check.h"

enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE, RX = PROT_READ | PROT_EXEC };

/* A system call that nothing else makes and rr never buffers, for `rr dump` to find. */
static inline void mark(void) { syscall(SYS_getsid, 0); }

/* rr cannot buffer the calls that glibc 2.41's own wrappers make. It can buffer syscall()'s. */
#define read(...) syscall(SYS_read, __VA_ARGS__)
#define write(...) syscall(SYS_write, __VA_ARGS__)
#if __SIZEOF_POINTER__ == 8
#define pwrite(fd, bytes, size, offset) syscall(SYS_pwrite64, fd, bytes, size, (off_t)(offset))
#endif

static inline char *map(void *at, size_t size, int prot, int flags, int fd, off_t offset) {
  flags |= (at ? MAP_FIXED : 0) | (fd < 0 ? MAP_ANONYMOUS : 0);
  char *mapped = mmap(at, size, prot, flags, fd, offset);
  CHECK(mapped != MAP_FAILED);
  return mapped;
}

static inline void read_into(char *target) {
  int fd = open("/dev/zero", O_RDONLY);
  CHECK(read(fd, target, 1) == 1);
  close(fd);
}

#endif
