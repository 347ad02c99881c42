/* Memory for code, with each mapping noted in the ledger. */
#ifndef PAGES_H
#define PAGES_H

#include "ledger.h"

#include <sys/mman.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  RW = PROT_READ | PROT_WRITE,
  RX = PROT_READ | PROT_EXEC,
  RWX = PROT_READ | PROT_WRITE | PROT_EXEC,
};

u8 *new_pages(size_t size, int protection);
static inline u8 *code_page(void) { return new_pages(PAGE, RWX); }
void protect(u8 *pages, size_t size, int protection);
void unmap(u8 *pages, size_t size);

/* A new memfd. */
int shared_file(size_t size);
/* A new file on disk, already unlinked, with `name` in its name. */
int disk_file(const char *name, size_t size);
/* A shared mapping of part of a file. */
u8 *new_view(int fd, size_t offset, size_t size, int protection);

/* Notes the move, if there is one. */
u8 *grow(u8 *buffer, size_t used, size_t size);
/* Has the kernel move the pages elsewhere. */
u8 *remap(u8 *pages, size_t size);

#ifdef __cplusplus
}
#endif
#endif
