#include "pages.h"

#include <stdio.h>
#include <sys/stat.h>

u8 *new_pages(size_t size, int protection) {
  u8 *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MUST(pages != MAP_FAILED);
  fact("fresh", pages, 0, size, "");
  return pages;
}

void protect(u8 *pages, size_t size, int protection) {
  MUST(mprotect(pages, size, protection) == 0);
}

void unmap(u8 *pages, size_t size) {
  MUST(munmap(pages, size) == 0);
  fact("unmapped", pages, 0, size, "");
}

static int sized(int fd, size_t size) {
  MUST(fd >= 0 && ftruncate(fd, (off_t)size) == 0);
  return fd;
}

int shared_file(size_t size) { return sized(memfd_create("code", 0), size); }

int disk_file(const char *name, size_t size) {
  char path[64];
  snprintf(path, sizeof path, "/tmp/%s-XXXXXX", name);
  int fd = sized(mkstemp(path), size);
  unlink(path);
  return fd;
}

u8 *new_view(int fd, size_t offset, size_t size, int protection) {
  struct stat status;
  char *object;
  u8 *view = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);
  MUST(view != MAP_FAILED && fstat(fd, &status) == 0);
  MUST(asprintf(&object, "%lu", (unsigned long)status.st_ino) > 0);
  fact("view", view, offset, size, object);
  return view;
}

u8 *grow(u8 *buffer, size_t used, size_t size) {
  u8 *old = (u8 *)unknown((uintptr_t)buffer);
  COPY(buffer, old, buffer == old ? 0 : used, MUST(buffer = realloc(buffer, size)));
  return buffer;
}

u8 *remap(u8 *pages, size_t size) {
  u8 *to = new_pages(size, PROT_NONE);
  COPY(to, pages, size, MUST(mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to));
  return to;
}
