/* The target's code as one step of a walk sees it: decoded, classified, and read in blocks. */
#ifndef JITSRC_UNWIND_ANALYSIS_CODE_H
#define JITSRC_UNWIND_ANALYSIS_CODE_H

#include "arch/effects.h"
#include "unwind/block_cache.h"
#include "unwind/walk.h"

/* Decoded instructions. Each is checked against its bytes when used, so they outlast a stop. */
struct instruction_cache;

/* NULL if out of memory, or if the architecture has no decoder. */
struct instruction_cache *instruction_cache_create(const struct arch *arch);
void instruction_cache_destroy(struct instruction_cache *cache);

enum { CALLEES_REMEMBERED = 64 };

struct code {
  struct walk *walk;
  const struct arch *arch;
  struct instruction_cache *instructions;
  struct memory text, data;
  struct block_cache text_blocks, data_blocks;
  struct {
    uint64_t entry;
    unsigned popped;
  } callees[CALLEES_REMEMBERED];
  bool cancelled; /* Once set, every read fails. */
};

void code_init(struct code *code, struct walk *walk, struct instruction_cache *instructions);

/* Copies up to `size` bytes, as many as the executable map has, and returns the count. */
size_t code_bytes(struct code *code, uint64_t address, uint8_t *bytes, size_t size);
/* False if there is no instruction at `address`. */
bool code_decode(struct code *code, uint64_t address, struct effects *effects);
/* An integer of up to 8 bytes, from any readable address. */
bool code_read(struct code *code, uint64_t address, unsigned size, uint64_t *value);

/* A pointer to code, without its signature. */
uint64_t code_address(const struct code *code, uint64_t pointer);
bool code_is_executable(const struct code *code, uint64_t address);
/* Whether unwind data covers `address`, which is taken to mean that its code keeps to the ABI. */
bool code_is_described(struct code *code, uint64_t address);

/* Whether unwind data says that a function starts at `address`. */
bool code_is_entry(struct code *code, uint64_t address);

struct call_site {
  bool found, direct;
  uint64_t target; /* If direct. */
};

/* The call instruction that ends at `address`, if there is one. */
struct call_site code_call_before(struct code *code, uint64_t address);

/* The bytes of arguments that the function at `entry` removes as it returns, by its first return.
 */
unsigned code_popped_by(struct code *code, uint64_t entry);

/* A walk from `registers` that uses unwind data alone, and reads `memory`. */
void code_begin_walk(struct code *code, struct walk *walk, const struct memory *memory,
                     const struct registers *registers, bool interrupted);

/* Whether `address` is where a signal handler returns to, if the stack pointer is then `sp`. */
bool code_returns_from_signal(struct code *code, uint64_t address, uint64_t sp);

#endif
