/* Lets rr serve a gdb that was built without XML, as conda-forge's are.
 *
 * Such a gdb cannot learn that the target has AVX, and rejects a `g` reply that holds those
 * registers. They come last, so this library, preloaded into rr, cuts them off.
 */

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Hex digits in the reply that gdb expects for each. */
enum { X86_64_DIGITS = 2 * 560, X86_DIGITS = 2 * 312 };

static int connection = -1;
static bool asked;

ssize_t read(int fd, void *buffer, size_t size) {
  static ssize_t (*next)(int, void *, size_t);
  if (!next) next = dlsym(RTLD_NEXT, "read");
  ssize_t got = next(fd, buffer, size);
  if (got <= 0) return got;
  if (got < 1024 && memmem(buffer, got, "$qSupported:", 12))
    connection = memmem(buffer, got, "xmlRegisters=", 13) ? -1 : fd;
  if (fd == connection) asked = got == 5 && !memcmp(buffer, "$g#67", 5);
  return got;
}

ssize_t write(int fd, const void *buffer, size_t size) {
  static ssize_t (*next)(int, const void *, size_t);
  if (!next) next = dlsym(RTLD_NEXT, "write");
  const char *packet = buffer;
  if (fd != connection || !asked || size < X86_DIGITS + 4) return next(fd, buffer, size);
  int digits = size < X86_64_DIGITS + 4 ? X86_DIGITS : X86_64_DIGITS;
  unsigned char sum = 0;
  for (int i = 1; i <= digits; i++) sum += packet[i];
  char shorter[X86_64_DIGITS + 5];
  int length = snprintf(shorter, sizeof shorter, "$%.*s#%02x", digits, packet + 1, sum);
  return next(fd, shorter, length) == length ? (ssize_t)size : -1;
}
