/* Copies the log of `record full` out of the memory of the gdb that we are loaded in.
 *
 * No command gives it at a useful speed. `record save` runs the whole log backwards and forwards
 * and dumps a core, which takes about as long as recording did, and `maint print
 * record-instruction` is missing from gdb 13 and takes quadratic time until gdb 18. */
#ifndef JITSRC_RECORD_GDB_LOG_H
#define JITSRC_RECORD_GDB_LOG_H

#include "record/log.h"
#include "target.h"

/* What gdb says of its log, by which that is told from all else. */
struct log_query {
  uint32_t lowest, count;
  const struct slot *slots; /* By gdb's numbers for registers. */
  size_t slot_count;
};

/* Fills in the steps and effects of an empty log. STATUS_FAILED if nothing in gdb's memory fits. */
enum status gdb_log_copy(const struct log_query *query, struct log *log);

#endif
