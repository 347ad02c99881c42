/* Write-protected code, which a search may skip past only while nothing can change it. */
#include "assembler.h"
#include "pages.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>

/* Lets events and ticks go by. */
static void age(void) {
  for (int i = 0; i < 100; i++) {
    for (int n = 0; n < 50; n++) tick();
    syscall(SYS_sched_yield);
  }
}

static Asm a;
static Insn branch;

static u8 *sealed(u8 *page) {
  start(&a, malloc(64));
  filler(&a, 2);
  branch = EMIT(&a, emit(&a, op_branch(4, 0)));
  filler(&a, 2);
  protect(install(&a, page), PAGE, RX);
  age();
  return page;
}

static void ask_later(u8 *code) {
  age();
  ask(code, branch);
  finish(code, &a);
}

CASE(sealed_once) { ask_later(sealed(new_pages(PAGE, RW))); }

/* The patch is in the middle one of several windows. */
CASE(opened_again) {
  u8 *code = sealed(new_pages(PAGE, RW));
  for (int window = 0; window < 3; window++) {
    protect(code, PAGE, RW);
    if (window == 1) BIND(code, branch, 0x30);
    protect(code, PAGE, RX);
    age();
  }
  ask_later(code);
}

CASE(opened_with_its_neighbours) {
  u8 *pages = new_pages(3 * PAGE, RW), *code = sealed(pages + PAGE);
  protect(pages, 2 * PAGE + 1, RW);
  BIND(code, branch, 0x30);
  protect(code, 1, RX);
  ask_later(code);
}

CASE(opened_by_pkey_mprotect) {
  u8 *code = sealed(new_pages(PAGE, RW));
  MUST(syscall(SYS_pkey_mprotect, code, PAGE, RW, -1) == 0);
  BIND(code, branch, 0x30);
  MUST(syscall(SYS_pkey_mprotect, code, PAGE, RX, -1) == 0);
  ask_later(code);
}

static void *open_page(void *code) {
  protect(code, PAGE, RW);
  return NULL;
}

CASE(opened_by_another_thread) {
  pthread_t thread;
  u8 *code = sealed(new_pages(PAGE, RW));
  MUST(pthread_create(&thread, NULL, open_page, code) == 0 && pthread_join(thread, NULL) == 0);
  BIND(code, branch, 0x30);
  protect(code, PAGE, RX);
  ask_later(code);
}

/* The call that would have closed the window is refused. */
CASE(left_open_by_a_failed_call) {
  u8 *code = sealed(new_pages(PAGE, RW));
  protect(code, PAGE, RW);
  MUST(mprotect(code + 1, PAGE - 1, RX) != 0);
  age();
  BIND(code, branch, 0x30);
  ask_later(code);
}

CASE(patched_through_a_brief_view) {
  int fd = shared_file(PAGE);
  u8 *code = sealed(new_view(fd, 0, PAGE, RW)), *view = new_view(fd, 0, PAGE, PROT_READ);
  protect(view, PAGE, RW);
  BIND(view, branch, 0x30);
  unmap(view, PAGE);
  ask_later(code);
}

CASE(replaced_by_the_kernel) {
  u8 *code = sealed(new_pages(PAGE, RW));
  int fd = open("/proc/self/mem", O_RDWR);
  MUST(lseek64(fd, (uintptr_t)code, SEEK_SET) != -1);
  KERNEL("write", code, used(&a), MUST(write(fd, a.base, used(&a)) > 0));
  ask_later(code);
}

CASE(moved_while_sealed) { ask_later(remap(sealed(new_pages(PAGE, RW)), PAGE)); }
