/* What is known about one address space's code: its maps, their modules and their unwind rules.
 * Files are opened, and rules summarised, only as addresses are asked about. walk.h steps with it.
 *
 * `memory` is the target's, and is used only during the call that is given it. */
#ifndef JITSRC_UNWIND_UNWINDER_H
#define JITSRC_UNWIND_UNWINDER_H

#include "arch/arch.h"

/* A line of /proc/PID/maps. Give them all: a module's header and data lie in maps of their own. */
struct unwind_map {
  uint64_t start, end, offset;
  const char *path; /* NULL or "" if anonymous. If it cannot be opened, memory is read instead. */
  bool executable;
  bool symfile; /* `path` is a JIT symfile, which describes this range by absolute addresses. */
};

struct unwinder;

/* NULL if out of memory. */
struct unwinder *unwinder_create(const struct arch *arch);
void unwinder_destroy(struct unwinder *unwinder);
const struct arch *unwinder_arch(const struct unwinder *unwinder);

/* As mmap: whatever was in the range goes, and the rest of a split map stays. Paths are
 * copied. Both are false if out of memory. */
bool unwinder_map(struct unwinder *unwinder, const struct unwind_map *map);
/* Makes `maps`, in any order, the whole address space. Modules that stay keep their tables, unless
 * their file has changed. Implies unwinder_target_moved. */
bool unwinder_sync(struct unwinder *unwinder, const struct unwind_map *maps, size_t count);

/* The target has run, either way. What JITs have registered (GDB JIT interface, __register_frame)
 * is read again when next needed. Costs nothing. */
void unwinder_target_moved(struct unwinder *unwinder);

/* The map that holds `address`, or NULL. Valid until the maps change; its path is NULL if none. */
const struct unwind_map *unwinder_map_at(const struct unwinder *unwinder, uint64_t address);

enum rule_source {
  RULES_NONE,
  RULES_MODULE,     /* A mapped ELF's own. gdb has these too. */
  RULES_SYMFILE,    /* From the GDB JIT interface, or a flagged map. */
  RULES_REGISTERED, /* Given to __register_frame. gdb does not know of them. */
};

/* The range [start, end) of the FDE or .ARM.exidx entry that covers `address`, and whose it is. */
enum rule_source unwinder_function(struct unwinder *unwinder, const struct memory *memory,
                                   uint64_t address, uint64_t *start, uint64_t *end);

/* The rules for an instruction, as "cfa=rsp+16 ra=[cfa-8] rbp=[cfa-16]", or why there are none. */
enum { RULES_TEXT_SIZE = 1024 };
void unwinder_describe_rules(struct unwinder *unwinder, const struct memory *memory,
                             uint64_t address, char text[RULES_TEXT_SIZE]);

/* Strings belong to the unwinder, and last until it is next used. */
struct unwind_place {
  const char *module;   /* The map's path, or NULL. */
  uint64_t relative;    /* The ELF virtual address; else the offset in the map; else `address`. */
  const char *function; /* The ELF or symfile symbol, still mangled, or NULL. */
  uint64_t function_start; /* In the target. */
  uint64_t function_size;
};

void unwinder_place(struct unwinder *unwinder, const struct memory *memory, uint64_t address,
                    struct unwind_place *place);

/* The address in the target of the symbol `name` in each module that defines it, such as
 * __jit_debug_descriptor. Returns how many it stored. */
size_t unwinder_symbol_addresses(struct unwinder *unwinder, const struct memory *memory,
                                 const char *name, uint64_t *addresses, size_t limit);

/* Tells `visit` the path of each file that has been opened as a module. */
void unwinder_visit_files(const struct unwinder *unwinder, void (*visit)(void *, const char *),
                          void *context);

/* Reads code from the target, or from the module's file where a snapshot has no copy. */
enum read_status unwinder_read_code(struct unwinder *unwinder, const struct memory *memory,
                                    uint64_t address, void *buffer, size_t size);

/* How a frame was found. */
enum unwind_method {
  METHOD_CONTEXT,
  METHOD_CFI,
  METHOD_EXIDX,
  METHOD_SIGNAL,
  METHOD_ANALYSIS,
  METHOD_FRAME_POINTER,
  METHOD_HISTORY,
  METHOD_SCAN,
  METHOD_COUNT
};

struct unwind_stats {
  size_t modules, rows;
  size_t table_bytes;   /* All that is allocated for rules, rows and indexes. */
  size_t section_bytes; /* The unwind sections of the modules opened. */
  uint64_t frames[METHOD_COUNT];
};

void unwinder_stats(const struct unwinder *unwinder, struct unwind_stats *stats);

#endif
