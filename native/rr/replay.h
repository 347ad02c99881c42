/* An rr replay as a target. */
#ifndef JITSRC_RR_REPLAY_H
#define JITSRC_RR_REPLAY_H

#include "arch/insn.h"
#include "target.h"

/* Where the remote protocol has a register. */
struct remote_register {
  uint16_t number, offset;
  uint8_t size; /* 0 if it has none. */
};

struct replay_description {
  int socket; /* gdb's connection to rr. Borrowed. */
  int32_t pid;
  bool local;          /* rr runs on this machine, in our namespace of process ids. */
  bool plain_commands; /* rr 5.8 changed how its own commands are spelt. */
  struct convention convention;
  struct remote_register pc, registers[REGISTER_LIMIT];
};

/* NULL if out of memory. */
struct target *replay_create(const struct arch *arch, const struct replay_description *description);

#endif
