/* A small JIT that announces its functions in each of the ways that engines do. */
#ifndef JITSRC_TESTS_NAMED_H
#define JITSRC_TESTS_NAMED_H

#include <stddef.h>
#include <stdint.h>

/* code.c. A function returns callee(x + bump) + constant, and `bump` is in its first instruction.
 */

enum { MAX_CODE = 64 };

#ifdef __i386__
#define IN_REGISTERS __attribute__((regparm(2)))
#else
#define IN_REGISTERS
#endif

typedef IN_REGISTERS int callback(int x);
typedef IN_REGISTERS int generated(int x, callback *callee);

size_t emit_function(uint8_t *code, int bump, int constant);
/* Rewrites only the first instruction. */
size_t emit_bump(uint8_t *code, int bump);

/* announce.c */

void feed_open(const char *kind);
void announce(const char *name, const void *code, size_t size);
void announce_move(const char *name, const void *from, const void *to, size_t size);
void announce_free(const void *code);
/* Writes to the feed's file as it is. */
void announce_raw(const char *text);

#endif
