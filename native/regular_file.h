/* Opens files whose paths come from a target or a trace. */
#ifndef JITSRC_REGULAR_FILE_H
#define JITSRC_REGULAR_FILE_H

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* As openat, for reading; but -1 for anything else than a regular file. Opening a pipe can block,
 * and opening a device can have effects. */
static inline int open_regular(int directory, const char *name) {
  struct stat status;
  if (fstatat(directory, name, &status, 0) < 0) return -1;
  errno = EINVAL;
  return S_ISREG(status.st_mode) ? openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

#endif
