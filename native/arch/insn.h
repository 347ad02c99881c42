/* An instruction, reduced to what following a byte needs: where control goes, which memory it
 * touches, and where each byte of its result came from. The same for every architecture. */
#ifndef JITSRC_ARCH_INSN_H
#define JITSRC_ARCH_INSN_H

#include "arch/arch.h"

enum { INSN_MAX_SIZE = 15, INSN_MAX_LANES = 8, INSN_MAX_ACCESS = 256 };

/* Where a value can be. General registers come first, by DWARF number. */
enum {
  PLACE_VECTOR = REGISTER_LIMIT, /* The first of 32. */
  PLACE_MEMORY = 64,             /* The instruction's load or store. */
  PLACE_NONE = REGISTER_NONE,
};

/* x86 keeps two more values in `struct registers`, above its general registers. */
enum { X86_FLAGS = 30, X86_THREAD_BASE = 31, X86_DIRECTION_FLAG = 1 << 10 };

enum flow {
  FLOW_NEXT,
  FLOW_BRANCH, /* To `target`, or on. */
  FLOW_JUMP,   /* To `target`; to anywhere if that is 0. */
  FLOW_CALL,   /* Likewise. */
  FLOW_RETURN,
  FLOW_SYSCALL,
  FLOW_TRAP,
};

/* An address: base + index * scale + displacement, by the registers before the instruction. */
struct operand {
  int64_t displacement;
  uint16_t size; /* In bytes; 0 if there is no such access. */
  uint8_t base, index, scale;
  bool index_is_32, index_is_signed; /* The index is the register's low half, extended. */
  bool thread_local;                 /* Add X86_THREAD_BASE. */
  bool unknowable;                   /* Such as a gather: no one address. */
  bool aligned;                      /* Round down to a multiple of the size. */
  bool masked;                       /* A register says which of the bytes are touched. */
};

enum lane_kind {
  LANE_MOVE,    /* The bytes of `from`, unchanged. */
  LANE_ZERO,    /* Zero. */
  LANE_EITHER,  /* Those of `from` or of `other`, by a condition. */
  LANE_MERGE,   /* Bits of both (or, and, insertion). `other` may be a constant. */
  LANE_ALTER,   /* Arithmetic on both, which a second step could undo. */
  LANE_SHIFT,   /* Those of `from`, shifted down by the number of bits in `other`. */
  LANE_SHUFFLE, /* Some bytes of either, in an order that we do not work out. */
};

/* A run of result bytes. A byte that is written but lies in no lane is computed. */
struct lane {
  uint8_t kind;
  uint8_t to, from, other; /* Places. */
  uint16_t to_byte, from_byte, other_byte, size;
};

/* reg += amount, or reg += amount * by. It can be undone, given the registers afterwards. */
struct adjustment {
  int64_t amount;
  uint8_t reg, by;
};

struct insn {
  uint64_t address, target;
  uint64_t written; /* Bit N: place N is written, in whole or in part. */
  struct operand load, store;
  struct operand computed_address; /* What it leaves in a register without touching (lea). */
  struct adjustment adjustments[2];
  struct lane lanes[INSN_MAX_LANES];
  uint16_t operation; /* Equal for two encodings of one operation; 0 if it is not known. */
  uint8_t size, flow, lane_count, adjustment_count;
  bool string;     /* Its addresses advance by themselves, in the direction that X86_FLAGS gives. */
  uint8_t counter; /* The register that repeats it (rep), or REGISTER_NONE. */
  bool masks;      /* Its merge is a plain `and`. */
  bool padding;    /* It does nothing. */
};

/* The registers that the calling convention and the kernel use, as far as we need them. */
struct convention {
  uint64_t results;       /* Bit N: place N can hold a returned value. */
  uint8_t alignment;      /* Of instructions. */
  uint8_t breakpoint;     /* The size of one, as the remote protocol wants it. */
  bool watch_stops_early; /* A watchpoint stops before the access, whichever way it runs. */
};

struct decoder;

/* NULL if memory runs out, or if we cannot follow bytes on this architecture. */
struct decoder *decoder_create(const struct arch *arch);
void decoder_destroy(struct decoder *decoder);
/* The bytes in an SVE register. Until it is given, SVE's accesses are unknowable. */
void decoder_set_vector_size(struct decoder *decoder, unsigned size);
const struct convention *decoder_convention(const struct decoder *decoder);

/* False if not even its size is known. Else `operation` may still be 0, and the rest a safe guess.
 */
bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct insn *insn);

/* False if a register that it needs is unknown. */
bool operand_address(const struct arch *arch, const struct operand *operand,
                     const struct registers *registers, uint64_t *address);

/* Turns the registers after an instruction into those before it, as far as they can be known. */
void insn_undo(const struct arch *arch, const struct insn *insn, struct registers *registers);

/* The lane that gives `byte` of place `to`, or NULL if that byte is computed. */
const struct lane *insn_lane(const struct insn *insn, unsigned to, unsigned byte);

static inline uint64_t place_bit(unsigned place) {
  return place < PLACE_MEMORY ? UINT64_C(1) << place : 0;
}

#endif
