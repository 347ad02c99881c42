/* The records of a jitdump, as Linux's tools/perf/Documentation/jitdump-specification.txt lays them
 * out. They are the same for 32-bit and 64-bit engines, in the engine's byte order. */
#ifndef JITSRC_SYMBOLS_JITDUMP_H
#define JITSRC_SYMBOLS_JITDUMP_H

#include "symbols/function_history.h"

/* The first `size` bytes of a record, or of the file's header. */
struct jitdump_record {
  const char *bytes;
  size_t size;
  bool big_endian, is_file_header;
};

/* Its whole size or, while too little of it is in to tell, the least that a record can be.
 * 0 if it is impossible. */
uint32_t jitdump_record_size(const struct jitdump_record *record);

/* Whether enough of it is in to tell that it neither names nor moves code. */
bool jitdump_record_is_idle(const struct jitdump_record *record);

/* Applies a complete record. False if it should have named or moved code and makes no sense. */
bool jitdump_read_record(struct function_history *history, uint64_t time,
                         const struct jitdump_record *record);

#endif
