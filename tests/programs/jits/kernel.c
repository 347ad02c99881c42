/* Code that a system call wrote, or that was mapped from a file. */
#include "assembler.h"
#include "pages.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/uio.h>

static Insn compile(Asm *a) {
  start(a, malloc(64));
  filler(a, 2);
  Insn insn = EMIT(a, emit(a, op_branch(4, 0x20)));
  filler(a, 2);
  return insn;
}

/* A file with the code at `offset`. */
static int saved(const Asm *a, size_t offset) {
  int fd = disk_file("code-cache", 2 * PAGE);
  MUST(pwrite(fd, a->base, used(a), offset) == (ssize_t)used(a));
  return fd;
}

CASE(by_read) {
  Asm a;
  Insn insn = compile(&a);
  int fd = saved(&a, 0);
  u8 *code = code_page();
  KERNEL("read", code, used(&a), MUST(read(fd, code, used(&a)) > 0));
  ask(code, insn);
  finish(code, &a);
}

CASE(by_pread_then_copied) {
  Asm a;
  Insn insn = compile(&a);
  int fd = saved(&a, 16);
  size_t size = used(&a);
  u8 *loaded = malloc(size), *code = code_page();
  KERNEL("pread", loaded, size, MUST(pread(fd, loaded, size, 16) > 0));
  COPY(code, loaded, size, memcpy(code, loaded, size));
  BIND(code, insn, 0x4000);
  ask(code, insn);
  finish(code, &a);
}

CASE(by_readv) {
  Asm a;
  Insn insn = compile(&a);
  int ends[2];
  u8 *code = code_page();
  struct iovec parts[] = {{code, 4}, {code + 4, used(&a) - 4}};
  MUST(pipe(ends) == 0 && write(ends[1], a.base, used(&a)) > 0);
  KERNEL("readv", code, used(&a), MUST(readv(ends[0], parts, 2) > 0));
  ask(code, insn);
  finish(code, &a);
}

CASE(by_recv) {
  Asm a;
  Insn insn = compile(&a);
  int ends[2];
  u8 *code = code_page();
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], a.base, used(&a)) > 0);
  KERNEL("recv", code, used(&a), MUST(recv(ends[0], code, used(&a), 0) > 0));
  ask(code, insn);
  finish(code, &a);
}

CASE(by_read_of_same_bytes) {
  Asm a;
  Insn insn = compile(&a);
  int fd = saved(&a, 0);
  u8 *code = install(&a, code_page());
  KERNEL("read", code, used(&a), MUST(read(fd, code, used(&a)) > 0));
  ask(code, insn);
  finish(code, &a);
}

/* The buffer given to `read` covers the code, but the bytes that arrive stop short of it. */
CASE(short_read) {
  Asm a;
  Insn insn = compile(&a);
  int ends[2];
  u8 *page = code_page(), *code = install(&a, page + 64);
  MUST(pipe(ends) == 0 && write(ends[1], a.base, 8) == 8);
  KERNEL("read", page, 8, MUST(read(ends[0], page, PAGE) == 8));
  ask(code, insn);
  finish(code, &a);
}

/* A system call that only reads the code. */
CASE(written_out) {
  Asm a;
  Insn insn = compile(&a);
  u8 *code = install(&a, code_page());
  MUST(write(disk_file("dump", 0), code, used(&a)) > 0);
  ask(code, insn);
  finish(code, &a);
}

CASE(by_proc_self_mem) {
  Asm a;
  Insn insn = compile(&a);
  u8 *code = new_pages(PAGE, RX);
  int fd = open("/proc/self/mem", O_RDWR);
  KERNEL("pwrite", code, used(&a), MUST(pwrite64(fd, a.base, used(&a), (uintptr_t)code) > 0));
  ask(code, insn);
  finish(code, &a);
}

CASE(by_pwrite_to_backing_file) {
  Asm a;
  Insn insn = compile(&a);
  int fd = shared_file(PAGE);
  u8 *code = new_view(fd, 0, PAGE, RX) + 32;
  KERNEL("pwrite", code, used(&a), MUST(pwrite(fd, a.base, used(&a), 32) > 0));
  ask(code, insn);
  finish(code, &a);
}

static u8 *map_saved(const Asm *a, int protection) {
  u8 *page = mmap(NULL, PAGE, protection, MAP_PRIVATE, saved(a, PAGE + 48), PAGE);
  MUST(page != MAP_FAILED);
  fact("file", page, PAGE, PAGE, "code-cache");
  return page + 48;
}

CASE(mapped_file) {
  Asm a;
  Insn insn = compile(&a);
  u8 *code = map_saved(&a, RX);
  ask(code, insn);
  finish(code, &a);
}

CASE(mapped_file_relocated) {
  Asm a;
  Insn insn = compile(&a);
  u8 *code = map_saved(&a, RWX);
  BIND(code, insn, 0x4000);
  ask(code, insn);
  finish(code, &a);
}

/* A code cache is no module, so this is not a template. */
CASE(mapped_file_copied) {
  Asm a;
  Insn insn = compile(&a);
  u8 *cached = map_saved(&a, PROT_READ), *code = code_page();
  COPY(code, cached, used(&a), memcpy(code, cached, used(&a)));
  ask(code, insn);
  finish(code, &a);
}

/* The kernel zeroes the page, so the store of the same zeros no longer counts. */
CASE(discarded) {
  Asm a;
  start(&a, code_page());
  Insn zero = EMIT(&a, emit(&a, op_zero()));
  KERNEL("madvise", a.base, PAGE, MUST(madvise(a.base, PAGE, MADV_DONTNEED) == 0));
  ask(a.base, zero);
  stop_here();
}
