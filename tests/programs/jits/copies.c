/* Code that moves between its emitter and the question. */
#include "assembler.h"
#include "movers.h"
#include "pages.h"

/* About a hundred bytes. Returns an instruction from the middle. */
static Insn compile(Asm *a, u8 *buffer) {
  start(a, buffer);
  filler(a, 9);
  Insn middle = EMIT(a, emit(a, op_store(0x11223344)));
  filler(a, 9);
  EMIT(a, emit(a, op_ret()));
  return middle;
}

/* The last instruction is the last byte, which a word loop leaves to its tail. */
CASE(copy) {
  const Mover *mover = CHOSEN(movers, mover_count);
  Asm a;
  Insn middle = compile(&a, malloc(256));
  u8 *code = code_page() + 3;
  COPY(code, a.base, used(&a), mover->move(code, a.base, used(&a)));
  ask(code, middle);
  ask(code, a.list[a.count - 1]);
  ask(code, a.list[0]);
  finish(code, &a);
}

static void slide(int distance) {
  const Mover *mover = CHOSEN(movers, mover_count);
  Asm a;
  Insn middle = compile(&a, code_page() + 64);
  u8 *code = a.base + distance;
  COPY(code, a.base, used(&a), mover->move(code, a.base, used(&a)));
  ask(code, middle);
  ask(code, a.list[0]);
  finish(code, &a);
}

CASE(slide_down) { slide(-3); }
CASE(slide_up) { slide(5); }

CASE(one_byte_memcpy) {
  Asm a;
  start(&a, malloc(16));
  Insn ret = EMIT(&a, emit(&a, op_ret()));
  u8 *code = install(&a, code_page());
  ask(code, ret);
  finish(code, &a);
}

CASE(fixed_size_memcpy) {
  Asm a;
  Insn middle = compile(&a, calloc(1, 512));
  u8 *small = malloc(128), *code = code_page();
  COPY(small, a.base, 128, memcpy(small, a.base, 128));
  COPY(a.base + 256, small, 112, memcpy(a.base + 256, small, 112));
  COPY(code, a.base + 256, 256, memcpy(code, a.base + 256, 256));
  ask(code, middle);
  finish(code, &a);
}

static void grow_to(Asm *a, size_t size) {
  size_t length = used(a);
  a->base = grow(a->base, length, size);
  a->p = a->base + length;
}

/* Takes the memory after the buffer, so that realloc has to move it. */
static void force_move(Asm *a, size_t size) {
  for (u8 *old = a->base; a->base == old; size *= 2) {
    unknown((uintptr_t)malloc(size / 2));
    grow_to(a, size);
  }
}

CASE(realloc_moves) {
  Asm a;
  Insn middle = compile(&a, malloc(200));
  force_move(&a, 1000);
  filler(&a, 4);
  force_move(&a, 9000);
  u8 *code = install(&a, code_page());
  ask(code, middle);
  finish(code, &a);
}

/* Above its threshold malloc maps each block, and realloc moves the pages with mremap. */
CASE(realloc_remaps) {
  Asm a;
  Insn middle = compile(&a, malloc(40 << 20));
  force_move(&a, 80 << 20);
  u8 *code = install(&a, code_page());
  ask(code, middle);
  finish(code, &a);
}

CASE(mremap_moves) {
  Asm a;
  Insn middle = compile(&a, new_pages(2 * PAGE, RWX) + PAGE + 7);
  u8 *code = remap(a.base - PAGE - 7, 2 * PAGE) + PAGE + 7;
  ask(code, middle);
  finish(code, &a);
}

CASE(stack_storage) {
  u8 storage[256];
  Asm a;
  Insn middle = compile(&a, storage);
  u8 *code = install(&a, code_page());
  ask(code, middle);
  finish(code, &a);
}

CASE(stack_storage_by_loop) {
  u8 storage[256], *code = code_page();
  Asm a;
  Insn middle = compile(&a, storage);
  size_t size = used(&a);
  COPY(code, storage, size, for (size_t i = 0; i < size; i++, TICK()) code[i] = storage[i]);
  ask(code, middle);
  finish(code, &a);
}

/* A stub that the engine generated earlier is a real source, unlike a read-only template. */
CASE(writable_template) {
  static u8 stub[256];
  Asm a;
  Insn middle = compile(&a, stub);
  u8 *code = install(&a, code_page());
  ask(code, middle);
  finish(code, &a);
}

CASE(source_destroyed) {
  Asm a;
  Insn middle = compile(&a, new_pages(PAGE, RW));
  u8 *code = install(&a, code_page());
  WRITE(a.base, used(&a), memset(a.base, 0xcc, used(&a)));
  unmap(a.base, PAGE);
  ask(code, middle);
  finish(code, &a);
}

/* As in sljit: records of a length and that many bytes, some of them of one byte. */
CASE(length_prefixed) {
  Asm a, out;
  start(&a, malloc(256));
  for (int i = 0; i < 6; i++) {
    Op op = i == 3 ? op_push(1) : op_add(i % 4, 0x5000 + i);
    put8(&a, op_size(op));
    EMIT(&a, emit(&a, op));
  }
  start(&out, code_page());
  for (const u8 *in = a.base; in < a.p; in += *in + 1) {
    size_t size = *in;
    COPY(out.p, in + 1, size, for (size_t i = 0; i < size; i++, TICK()) out.p[i] = in[i + 1]);
    out.list[out.count++] = (Insn){(int)used(&out), (int)size};
    out.p += size;
  }
  ask(out.base, out.list[2]);
  ask(out.base, out.list[3]);
  finish(out.base, &out);
}

/* Chunks that were emitted apart are joined in the middle of an instruction. */
CASE(joined_chunks) {
  Asm a;
  Insn middle = compile(&a, malloc(256));
  size_t cut = middle.offset + 2, rest = used(&a) - cut;
  u8 *code = code_page();
  COPY(code, a.base, cut, memcpy(code, a.base, cut));
  COPY(code + cut, a.base + cut, rest, memcpy(code + cut, a.base + cut, rest));
  ask(code, middle);
  finish(code, &a);
}

/* A collector moves code to another space and back over its first home. */
CASE(collected) {
  Asm a;
  Insn middle = compile(&a, code_page());
  u8 *other = install(&a, code_page() + 32);
  BIND(other, middle, 0x400);
  COPY(a.base, other, used(&a), memmove(a.base, other, used(&a)));
  ask(a.base, middle);
  finish(a.base, &a);
}
