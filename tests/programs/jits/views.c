/* Code written through another mapping of its pages. */
#include "assembler.h"
#include "pages.h"

#include <sys/shm.h>

static Insn compile(Asm *a, u8 *buffer) {
  start(a, buffer);
  filler(a, 2);
  Insn insn = EMIT(a, emit(a, op_branch(4, 0)));
  filler(a, 2);
  return insn;
}

static void emit_through(u8 *writable, u8 *code) {
  Asm a;
  Insn insn = compile(&a, writable + 24);
  BIND(a.base, insn, 0x30);
  ask(code + 24, insn);
  finish(code + 24, &a);
}

static void two_views(int fd) {
  u8 *code = new_view(fd, 0, PAGE, RX);
  emit_through(new_view(fd, 0, PAGE, RW), code);
}

CASE(memfd_view) { two_views(shared_file(PAGE)); }
CASE(disk_file_view) { two_views(disk_file("views", PAGE)); }

CASE(views_at_other_offsets) {
  int fd = shared_file(4 * PAGE);
  u8 *writable = new_view(fd, PAGE, 3 * PAGE, RW);
  emit_through(writable + PAGE, new_view(fd, 2 * PAGE, PAGE, RX));
}

CASE(system_v_view) {
  int id = shmget(IPC_PRIVATE, PAGE, IPC_CREAT | 0700);
  u8 *writable = shmat(id, NULL, 0), *code = shmat(id, NULL, SHM_RDONLY);
  MUST(shmctl(id, IPC_RMID, NULL) == 0 && writable != MAP_FAILED && code != MAP_FAILED);
  fact("view", writable, 0, PAGE, "segment");
  fact("view", code, 0, PAGE, "segment");
  emit_through(writable, code);
}

/* As in .NET: each write gets a view of its own, which is then unmapped. */
CASE(views_unmapped) {
  Asm a;
  int fd = shared_file(2 * PAGE);
  u8 *code = new_view(fd, PAGE, PAGE, RX);
  Insn insn = compile(&a, malloc(64));
  u8 *first = install(&a, new_view(fd, PAGE, PAGE, RW));
  u8 *second = new_view(fd, 0, 2 * PAGE, RW);
  unmap(first, PAGE);
  BIND(second + PAGE, insn, 0x30);
  unmap(second, 2 * PAGE);
  ask(code, insn);
  finish(code, &a);
}

CASE(view_mapped_after_writing) {
  Asm a;
  int fd = shared_file(PAGE);
  Insn insn = compile(&a, new_view(fd, 0, PAGE, RW));
  unmap(a.base, PAGE);
  u8 *code = new_view(fd, 0, PAGE, RX);
  ask(code, insn);
  finish(code, &a);
}

/* The writable view's address goes on to show other pages, which get the same bytes. */
CASE(view_address_reused) {
  Asm a, other;
  int fd = shared_file(2 * PAGE);
  u8 *code = new_view(fd, 0, PAGE, RX);
  Insn insn = compile(&a, new_view(fd, 0, PAGE, RW));
  unmap(a.base, PAGE);
  u8 *again = new_view(fd, PAGE, PAGE, RW);
  MUST(again == a.base);
  compile(&other, again);
  ask(code, insn);
  finish(code, &a);
}

/* Two memfds of the same name are different pages. */
CASE(twin_files) {
  Asm a, other;
  int fd = shared_file(PAGE), twin = shared_file(PAGE);
  u8 *code = new_view(fd, 0, PAGE, RX);
  Insn insn = compile(&a, new_view(fd, 0, PAGE, RW));
  compile(&other, new_view(twin, 0, PAGE, RW));
  ask(code, insn);
  finish(code, &a);
}

/* A private mapping of the same file keeps its stores to itself. */
CASE(private_view) {
  Asm a, other;
  int fd = shared_file(PAGE);
  u8 *code = new_view(fd, 0, PAGE, RX);
  Insn insn = compile(&a, new_view(fd, 0, PAGE, RW));
  u8 *own = mmap(NULL, PAGE, RW, MAP_PRIVATE, fd, 0);
  MUST(own != MAP_FAILED);
  fact("fresh", own, 0, PAGE, "");
  compile(&other, own);
  ask(code, insn);
  finish(code, &a);
}

/* More writable views than debug registers; the last writer used one in the middle. */
CASE(many_views) {
  Asm a;
  int fd = shared_file(PAGE);
  u8 *code = new_view(fd, 0, PAGE, RX), *views[4];
  for (size_t i = 0; i < COUNT(views); i++) views[i] = new_view(fd, 0, PAGE, RW);
  compile(&a, views[0]);
  compile(&a, views[2]);
  Insn insn = compile(&a, views[3]);
  BIND(views[1], insn, 0x30);
  ask(code, insn);
  finish(code, &a);
}

CASE(copied_from_view) {
  Asm a;
  int fd = shared_file(PAGE);
  u8 *old = new_view(fd, 0, PAGE, RX), *code = code_page();
  Insn insn = compile(&a, new_view(fd, 0, PAGE, RW));
  COPY(code, old, used(&a), memcpy(code, old, used(&a)));
  ask(code, insn);
  finish(code, &a);
}
