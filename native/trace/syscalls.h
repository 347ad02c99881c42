/* Linux's system calls by number, on each architecture that rr records. */
#ifndef JITSRC_TRACE_SYSCALLS_H
#define JITSRC_TRACE_SYSCALLS_H

#include <stdint.h>

/* Numbered as in a trace. */
enum trace_arch { TRACE_X86, TRACE_X86_64, TRACE_AARCH64, TRACE_ARCH_COUNT };

/* Calls of one kind have the same effect on the index, and the same arguments as far as it looks.
 */
enum call_kind {
  CALL_OTHER,
  CALL_READ,
  CALL_WRITE,
  CALL_PWRITE,
  CALL_PWRITEV2,
  CALL_SEEK,
  CALL_MOVE_POSITION, /* To where its result does not say. */
  CALL_OPEN,
  CALL_OPENAT,
  CALL_OPEN_OTHER,
  CALL_MEMFD,
  CALL_CLOSE,
  CALL_CLOSE_RANGE,
  CALL_DUP,
  CALL_FCNTL,
  CALL_TRUNCATE,
  CALL_TRUNCATE64,
  CALL_FALLOCATE,
  CALL_WRITE_OTHER,
  CALL_MMAP,
  CALL_MREMAP,
  CALL_MUNMAP,
  CALL_MPROTECT,
  CALL_MADVISE,
  CALL_SHMGET,
  CALL_SHMDT,
  CALL_IPC,
  CALL_RESTART,
  CALL_UNSHARE,
};

struct system_call {
  const char *name;
  int16_t numbers[TRACE_ARCH_COUNT]; /* -1 where there is none. */
  enum call_kind kind;
};

/* Never NULL: a call that is not listed is named "syscall". */
const struct system_call *system_call_find(enum trace_arch arch, int32_t number);

#endif
