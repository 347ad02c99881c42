#include "named.h"

#include <string.h>

#define PUT(code, type, ...)                                                                       \
  (memcpy(code, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})),                             \
   sizeof((type[]){__VA_ARGS__}))

#if defined __x86_64__ || defined __i386__

enum { IS_64 = sizeof(void *) == 8 };

/* Inlined, its store would be merged with the body's, and take their line. */
__attribute__((noinline)) size_t emit_bump(uint8_t *code, int bump) {
  return bump ? PUT(code, uint8_t, 0xff, IS_64 ? 0xc7 : 0xc0) /* inc x */
              : PUT(code, uint8_t, 0x66, 0x90);               /* nop */
}

static size_t emit_body(uint8_t *code, int constant) {
  return PUT(code, uint8_t, 0x55,                        /* push bp */
             IS_64 ? 0x48 : 0x90, 0x89, 0xe5,            /* mov bp, sp */
             0xff, IS_64 ? 0xd6 : 0xd2,                  /* call callee */
             0x05, constant & 0xff, constant >> 8, 0, 0, /* add eax, constant */
             0x5d, 0xc3);                                /* pop bp; ret */
}

#elif defined __aarch64__

size_t emit_bump(uint8_t *code, int bump) {
  return PUT(code, uint32_t, bump ? 0x11000400 /* add w0, w0, 1 */ : 0xd503201f /* nop */);
}

static size_t emit_body(uint8_t *code, int constant) {
  return PUT(code, uint32_t, 0xa9bf7bfd,            /* stp x29, x30, [sp, -16]! */
             0x910003fd,                            /* mov x29, sp */
             0xd63f0020,                            /* blr x1 */
             0x11000000 | (constant & 0xfff) << 10, /* add w0, w0, constant */
             0xa8c17bfd, 0xd65f03c0);               /* ldp x29, x30, [sp], 16; ret */
}

#elif defined __mips64

size_t emit_bump(uint8_t *code, int bump) {
  return PUT(code, uint32_t, bump ? 0x24840001 /* addiu a0, a0, 1 */ : 0 /* nop */);
}

static size_t emit_body(uint8_t *code, int constant) {
  return PUT(code, uint32_t, 0x67bdfff0,      /* daddiu sp, sp, -16 */
             0xffbf0008,                      /* sd ra, 8(sp) */
             0x00a0c825,                      /* move t9, a1 */
             0x0320f809, 0,                   /* jalr t9 */
             0x24420000 | (constant & 0xfff), /* addiu v0, v0, constant */
             0xdfbf0008,                      /* ld ra, 8(sp) */
             0x03e00008, 0x67bd0010);         /* jr ra; daddiu sp, sp, 16 */
}

#endif

size_t emit_function(uint8_t *code, int bump, int constant) {
  size_t size = emit_bump(code, bump);
  return size + emit_body(code + size, constant);
}
