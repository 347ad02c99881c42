/* Linked into a short program, this puts ticks between the dynamic loader and main. Softticks must
 * single-step through the loader to reach any moment within about 100 ticks of it. */

enum { CALLS = 500 };

static __attribute__((noinline)) void tick(void) { __asm__ volatile(""); }

static __attribute__((constructor)) void warm_up(void) {
  for (int i = 0; i < CALLS; i++) tick();
}
