/* As much of Cap'n Proto as an rr trace needs: packed messages of structs, lists and bytes.
 *
 * Whatever is missing reads as zero or empty, which is how the format adds fields. A pointer that
 * leaves its segment reads so too, and marks the message as damaged.
 */
#ifndef JITSRC_TRACE_CAPNP_H
#define JITSRC_TRACE_CAPNP_H

#include "trace/stream.h"

struct message {
  VECTOR(uint64_t) words;
  VECTOR(size_t) segment_ends;
  bool damaged;
};

/* These point into their message, and last until it is read again. */
struct record {
  struct message *message;
  const uint8_t *data;
  size_t data_size, segment, pointers /* as a word index */, pointer_count;
};

struct list {
  struct record first;
  size_t count;
};

/* False if the stream ends first, or the message is malformed or too large. */
bool message_read(struct message *message, struct stream *stream, struct record *root);
void message_deinit(struct message *message);

/* The number of `size` bytes at byte `offset` of the data section. */
static inline uint64_t record_number(const struct record *record, size_t offset, size_t size) {
  return offset + size <= record->data_size ? little_endian(record->data + offset, size) : 0;
}

struct record record_child(const struct record *record, size_t pointer);
/* A list of structs or of numbers; a number is an item with only a data section. */
struct list record_list(const struct record *record, size_t pointer);
/* A Data field, as a record whose data section it is. */
struct record record_bytes(const struct record *record, size_t pointer);

struct record list_item(const struct list *list, size_t index);

#endif
