/* What the unwinder's x86 decoder must forget, where capstone's own flags do not say so. */
#include "arch/effects.h"

#include "check.h"
#include "vector.h"

enum { RAX = 1 << 0, RDX = 1 << 1, RCX = 1 << 2, RBX = 1 << 3, R9 = 1 << 9 };

int main(void) {
  static const struct {
    const char *bytes;
    uint32_t forgotten;
    bool stores;
  } cases[] = {
      {"\x48\x0f\xcb", RBX, false},           /* bswap rbx */
      {"\xd7", RAX, false},                   /* xlat */
      {"\x48\xf7\xe3", RAX | RDX, false},     /* mul rbx */
      {"\xc4\x61\xfb\x93\xc9", R9, false},    /* kmovq r9, k1 */
      {"\xc4\xe1\xfb\x92\xcb", 0, false},     /* kmovq k1, rbx */
      {"\x48\x0f\xc1\xcb", RBX | RCX, false}, /* xadd rbx, rcx */
      {"\x0f\x92\x07", 0, true},              /* setb [rdi] */
      {"\xdd\x1f", 0, true},                  /* fstp [rdi] */
      {"\x0f\x11\x07", 0, true},              /* movups [rdi], xmm0 */
      {"\x0f\x18\x0f", 0, false},             /* prefetcht0 [rdi] */
  };
  struct effects_decoder *decoder = effects_decoder_create(arch_get(ARCH_X86_64));
  for (unsigned i = 0; i < COUNT_OF(cases); i++) {
    struct effects effects;
    size_t size = strlen(cases[i].bytes);
    CHECK(effects_decode(decoder, (const uint8_t *)cases[i].bytes, size, 0x1000, &effects));
    CHECK_EQ(effects.length, size);
    CHECK_EQ(effects.forgotten, cases[i].forgotten);
    bool stores = false;
    for (unsigned j = 0; j < effects.count; j++) stores |= effects.list[j].operation == OP_STORE;
    CHECK_EQ(stores, cases[i].stores);
  }
  effects_decoder_destroy(decoder);
}
