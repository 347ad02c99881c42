/* A process's maps, and the module behind each. */
#ifndef JITSRC_UNWIND_ADDRESS_SPACE_H
#define JITSRC_UNWIND_ADDRESS_SPACE_H

#include "unwind/module.h"

struct region {
  struct unwind_map map; /* Owns its path. */
  /* These two hold while `epoch` is the address space's. */
  struct module *module;
  uint64_t bias; /* The target's address less the linked one. */
  uint64_t epoch;
  uint64_t origin; /* Where a symfile's map began, before any of it was unmapped. */
};

/* A module, and where it came from. */
struct loaded_module {
  struct module *module;
  char *path;
  uint64_t offset;      /* Of its header in the file. */
  uint64_t copied_from; /* Its header's address in the target, or 0 if the file was opened. */
};

/* Set `arch`, and zero the rest. */
struct address_space {
  const struct arch *arch;
  VECTOR(struct region) regions; /* In order, and disjoint. */
  VECTOR(struct loaded_module) modules;
  uint64_t epoch; /* Rises with every change. */
};

void address_space_deinit(struct address_space *space);

/* As their namesakes in unwinder.h. */
bool address_space_map(struct address_space *space, const struct unwind_map *map);
bool address_space_sync(struct address_space *space, const struct unwind_map *maps, size_t count);

struct region *address_space_find(const struct address_space *space, uint64_t address);

/* Opens the region's module if need be, and sets its bias. NULL if it has none. */
struct module *region_module(struct address_space *space, struct region *region,
                             const struct memory *memory);

/* Visits each module with code once. Start with NULL; it ends with NULL. */
struct region *address_space_next_module(struct address_space *space, const struct memory *memory,
                                         struct region *previous);

#endif
