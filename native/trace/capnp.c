#include "trace/capnp.h"

enum { MAX_SEGMENTS = 512, MAX_MESSAGE_WORDS = 8 << 20 };
enum { POINTER_STRUCT, POINTER_LIST, POINTER_FAR };
enum { ITEMS_BYTE = 2, ITEMS_WORD = 5, ITEMS_STRUCT = 7 };

static inline bool read_byte(struct stream *stream, uint8_t *byte) {
  if (stream->next == stream->end && !stream_has_more(stream)) return false;
  *byte = *stream->next++;
  return true;
}

/* Each word is a byte with a bit for each of its non-zero bytes, then those bytes. After a word of
 * none or of all comes a count of further words, which are zero or are given in full. */
static bool unpack(struct stream *stream, uint64_t *words, size_t count) {
  for (size_t done = 0; done < count;) {
    uint8_t tag, byte;
    if (!read_byte(stream, &tag)) return false;
    uint64_t word = 0;
    for (unsigned bits = tag; bits; bits &= bits - 1) {
      if (!read_byte(stream, &byte)) return false;
      word |= (uint64_t)byte << 8 * __builtin_ctz(bits);
    }
    words[done++] = word;
    if (tag != 0 && tag != 0xff) continue;
    if (!read_byte(stream, &byte) || byte > count - done) return false;
    if (tag == 0)
      memset(words + done, 0, byte * sizeof *words);
    else if (!stream_read(stream, words + done, byte * sizeof *words))
      return false;
    done += byte;
  }
  return true;
}

bool message_read(struct message *message, struct stream *stream, struct record *root) {
  uint64_t table[MAX_SEGMENTS / 2 + 1];
  if (!unpack(stream, table, 1)) return false;
  uint64_t segments = (table[0] & UINT32_MAX) + 1, total = 0;
  if (segments > MAX_SEGMENTS || !unpack(stream, table + 1, segments / 2)) return false;
  message->segment_ends.count = 0;
  for (size_t i = 1; i <= segments; i++) {
    total += little_endian((const uint8_t *)table + 4 * i, 4);
    if (total > MAX_MESSAGE_WORDS || !vector_push(&message->segment_ends, total)) return false;
  }
  if (!message->segment_ends.items[0] || !vector_reserve(&message->words, total) ||
      !unpack(stream, message->words.items, total))
    return false;
  message->damaged = false;
  *root = record_child(&(struct record){.message = message, .pointer_count = 1}, 0);
  return !message->damaged;
}

void message_deinit(struct message *message) {
  vector_deinit(&message->words);
  vector_deinit(&message->segment_ends);
}

/* Where a pointer leads, and the word that describes what is there. */
struct target {
  uint64_t tag;
  size_t segment, word;
};

static size_t segment_start(const struct message *message, size_t segment) {
  return segment && segment < message->segment_ends.count ? message->segment_ends.items[segment - 1]
                                                          : 0;
}

static bool holds(struct message *message, const struct target *target, uint64_t words) {
  if (target->segment < message->segment_ends.count) {
    size_t end = message->segment_ends.items[target->segment];
    if (target->word >= segment_start(message, target->segment) && target->word <= end &&
        words <= end - target->word)
      return true;
  }
  message->damaged = true;
  return false;
}

static struct target far_target(const struct message *message, uint64_t pointer) {
  size_t segment = pointer >> 32;
  return (struct target){0, segment, segment_start(message, segment) + ((uint32_t)pointer >> 3)};
}

static bool follow(const struct record *record, size_t pointer, unsigned kind,
                   struct target *target) {
  if (pointer >= record->pointer_count) return false;
  struct message *message = record->message;
  *target = (struct target){0, record->segment, record->pointers + pointer};
  uint64_t word = message->words.items[target->word];
  if (!word) return false;
  bool far = (word & 3) == POINTER_FAR, twice = far && word & 4;
  if (far) {
    *target = far_target(message, word);
    if (!holds(message, target, twice ? 2 : 1)) return false;
  }
  const uint64_t *pad = &message->words.items[target->word];
  if (twice)
    *target = far_target(message, pad[0]);
  else
    target->word += 1 + ((int32_t)pad[0] >> 2);
  target->tag = pad[twice];
  if ((target->tag & 3) != kind) message->damaged = true;
  return !message->damaged;
}

static struct record struct_at(struct message *message, const struct target *target) {
  size_t data_words = target->tag >> 32 & 0xffff;
  return (struct record){message,
                         (const uint8_t *)(message->words.items + target->word),
                         data_words * 8,
                         target->segment,
                         target->word + data_words,
                         target->tag >> 48};
}

static size_t struct_words(uint64_t tag) { return (tag >> 32 & 0xffff) + (tag >> 48); }

struct record record_child(const struct record *record, size_t pointer) {
  struct target target;
  if (follow(record, pointer, POINTER_STRUCT, &target) &&
      holds(record->message, &target, struct_words(target.tag)))
    return struct_at(record->message, &target);
  return (struct record){0};
}

struct list record_list(const struct record *record, size_t pointer) {
  struct target target;
  if (!follow(record, pointer, POINTER_LIST, &target)) return (struct list){0};
  struct message *message = record->message;
  unsigned items = target.tag >> 32 & 7;
  uint64_t count = target.tag >> 35;
  if (items >= ITEMS_BYTE && items <= ITEMS_WORD) {
    size_t size = (size_t)1 << (items - ITEMS_BYTE);
    if (holds(message, &target, (count * size + 7) / 8))
      return (struct list){
          {.data = (const uint8_t *)(message->words.items + target.word), .data_size = size},
          count};
  } else if (items == ITEMS_STRUCT && holds(message, &target, count + 1)) {
    /* `count` was of words. The first word gives the items' number and shape. */
    target.tag = message->words.items[target.word++];
    size_t structs = (uint32_t)target.tag >> 2;
    if (structs <= count && structs * struct_words(target.tag) <= count)
      return (struct list){struct_at(message, &target), structs};
  }
  message->damaged = true;
  return (struct list){0};
}

struct record record_bytes(const struct record *record, size_t pointer) {
  struct list list = record_list(record, pointer);
  return (struct record){.data = list.first.data,
                         .data_size = list.first.data_size == 1 ? list.count : 0};
}

struct record list_item(const struct list *list, size_t index) {
  struct record item = list->first;
  size_t offset = index * (item.data_size + item.pointer_count * 8);
  item.data += offset;
  item.pointers += offset / 8;
  return item;
}
