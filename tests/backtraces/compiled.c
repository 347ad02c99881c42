/* A compiler's own prologues and epilogues, to be built with no unwind data. Nothing here may refer
 * to anything outside the section. */
#include "shapes.h"

#define GENERATED __attribute__((noinline, section("generated")))
#define SHAPE(name)                                                                                \
  static GENERATED shape_function name;                                                            \
  static const struct shape name##_entry __attribute__((used, section("shapes"))) = {#name, name}; \
  static long name(long (*callee)(long) __attribute__((unused)), long number)

SHAPE(leaf) { return number * 7 + 1; }

SHAPE(tail_call) { return callee(number ^ 5); }

SHAPE(many_saved) {
  long a = callee(number), b = callee(a), c = callee(b), d = callee(c), e = callee(d);
  return callee(a ^ b) * c + d * e + a * b;
}

SHAPE(large_frame) {
  volatile long untouched[700];
  untouched[number] = callee(number);
  return untouched[number];
}

SHAPE(variable_frame) {
  volatile long untouched[number * 5];
  untouched[1] = callee(number);
  return untouched[1];
}

SHAPE(realigned) {
  volatile long aligned[4] __attribute__((aligned(128)));
  aligned[1] = callee(number);
  return aligned[1];
}

static GENERATED long spread(long (*callee)(long), long a, long b, long c, long d, long e, long f,
                             long g, long h, long i) {
  return callee(a + b + c + d) + e * f + g * h + i;
}

SHAPE(stack_arguments) {
  long n = number;
  return spread(callee, n, n + 1, n * 3, n ^ 9, n - 4, n * n, -n, ~n, n << 2) + 1;
}

SHAPE(recursive) { return number < 2 ? callee(number) : callee(recursive(callee, number - 1)) * 3; }

SHAPE(loop) {
  long sum = 0;
  while (number-- > 1) sum += sum & 1 ? leaf(callee, sum) : callee(sum);
  return sum;
}

SHAPE(stuck_forever) {
  volatile long untouched[20];
  for (;;) untouched[3] = number = callee(number);
  return untouched[3];
}
