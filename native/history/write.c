#include "history/write.h"

#include <stdlib.h>
#include <string.h>

struct write *write_create(enum write_kind kind, uint64_t address, uint64_t offset, uint32_t size) {
  size_t detail = kind >= WRITE_KERNEL ? sizeof(struct kernel_detail) : 0;
  struct write *write = calloc(1, sizeof *write + detail + 2 * ((size_t)size + MARGIN));
  if (write) *write = (struct write){.address = address, .offset = offset, size, kind};
  return write;
}

void write_destroy(struct write *write) {
  for (struct write_note *note = write ? write->notes : NULL, *next; note; note = next) {
    next = note->next;
    free(note);
  }
  free(write);
}

void write_bytes(const struct write *write, bool after, uint64_t offset, uint8_t *bytes,
                 size_t size) {
  for (size_t i = 0; i < size; i++) {
    uint64_t at = offset + i - write->offset;
    if (after && at < write->size)
      bytes[i] = write_after(write)[at];
    else
      bytes[i] = at + MARGIN < write->size + 2 * MARGIN ? write_before(write)[at + MARGIN] : 0;
  }
}

void read_loosely(const struct memory *memory, uint64_t address, uint8_t *bytes, size_t size) {
  if (memory_read(memory, address, bytes, size) == READ_OK) return;
  for (size_t done = 0, part; done < size; done += part) {
    part = SMALLEST_PAGE - (address + done) % SMALLEST_PAGE;
    if (part > size - done) part = size - done;
    if (memory_read(memory, address + done, bytes + done, part) != READ_OK)
      memset(bytes + done, 0, part);
  }
}
