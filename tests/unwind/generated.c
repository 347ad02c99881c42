/* Stands for a JIT's output: shapes.c copies it into anonymous memory. */
int generated(int (*next)(int), int depth) {
  volatile char buffer[200];
  buffer[depth] = 1;
  return next(depth) + buffer[depth];
}
