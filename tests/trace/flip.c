/* flip ROUNDS: the system calls of a busy JIT with write-protected code, four to a round. */
#include "recorded.h"

enum { PAGES = 4096 };

int main(int argc, char **argv) {
  CHECK(argc == 2);
  char *code = map(NULL, PAGES * PAGE, RX, MAP_PRIVATE, -1, 0);
  int zeros = open("/dev/zero", O_RDONLY);
  for (int round = atoi(argv[1]); round > 0; round--) {
    char *page = code + random() % PAGES * PAGE;
    CHECK(mprotect(page, PAGE, RW) == 0);
    for (int i = 0; i < 2; i++) CHECK(read(zeros, page + random() % (PAGE - 16), 16) == 16);
    CHECK(mprotect(page, PAGE, RX) == 0);
  }
  printf("%d %zu\n", getpid(), (size_t)code);
}
