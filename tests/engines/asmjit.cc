// Usage: asmjit single|dual BLOCKS
// Assembles one function that calls callee(), installs it (`dual`: through a second view of the
// pages) and runs it. Logs "emit OFFSET LINE" for each instruction and "patch OFFSET LINE" for each
// that a later label completes, with the line of this file that asked for it.
#include "driver.h"
#include <asmjit/x86.h>
#include <cstring>
#include <vector>

using namespace asmjit;
using namespace asmjit::x86;

namespace {

struct Entry {
  const char *kind;
  size_t offset;
  int line;
};
std::vector<Entry> entries;

struct Forward {
  Label label;
  std::vector<size_t> users;
};

#define EMIT(instruction) (entries.push_back({"emit", a.offset(), __LINE__}), a.instruction)
#define EMIT_USING(forward, instruction) ((forward).users.push_back(a.offset()), EMIT(instruction))
#define BIND(forward) (log_patches(forward, __LINE__), a.bind((forward).label))

void log_patches(const Forward &forward, int line) {
  for (size_t offset : forward.users) entries.push_back({"patch", offset, line});
}

LANDMARK void emit_prologue(Assembler &a) {
  EMIT(push(rbx));
  EMIT(push(r12));
  EMIT(sub(rsp, 40));
  EMIT(mov(ebx, edi));
  EMIT(xor_(r12d, r12d));
  EMIT(mov(qword_ptr(rsp, 8), 0));
}

LANDMARK void emit_block(Assembler &a, int number, Forward &done) {
  Forward skip{a.newLabel(), {}};
  Label again = a.newLabel();
  EMIT(mov(ecx, 2));
  a.bind(again);
  EMIT(add(r12, 0x1000 + number));
  EMIT(imul(eax, ebx, number + 3));
  EMIT(lea(rdx, ptr(r12, rax, 2, number)));
  EMIT(dec(ecx));
  EMIT(jnz(again));
  EMIT(test(dl, 1));
  EMIT_USING(skip, short_().jz(skip.label));
  EMIT(cvtsi2sd(xmm1, edx));
  EMIT(movsd(qword_ptr(rsp, 16), xmm1));
  EMIT(shl(edx, 3));
  EMIT(add(word_ptr(rsp, 8), dx));
  BIND(skip);
  EMIT(movzx(eax, byte_ptr(rsp, 8)));
  EMIT(nop());
  EMIT(cmp(ebx, -1 - number));
  EMIT_USING(done, je(done.label));
}

LANDMARK void emit_epilogue(Assembler &a, Forward &done) {
  EMIT_USING(done, lea(rsi, ptr(done.label)));
  BIND(done);
  EMIT(mov(edi, r12d));
  EMIT(mov(rax, imm(reinterpret_cast<uintptr_t>(callee))));
  EMIT(call(rax));
  EMIT(add(rsp, 40));
  EMIT(pop(r12));
  EMIT(pop(rbx));
  EMIT(ret());
  asm volatile(""); // A tail call would leave no frame for this function.
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  warm_up();
  JitAllocator::CreateParams params{};
  if (!strcmp(argv[1], "dual")) params.options = JitAllocatorOptions::kUseDualMapping;
  JitRuntime runtime(&params);

  CodeHolder code;
  code.init(runtime.environment());
  // Small, so that even a short function outgrows its first buffer.
  code.reserveBuffer(&code.textSection()->buffer(), 96);
  Assembler a(&code);
  Forward done{a.newLabel(), {}};
  emit_prologue(a);
  for (long i = 0, blocks = strtol(argv[2], nullptr, 10); i < blocks; i++) emit_block(a, i, done);
  emit_epilogue(a, done);

  int (*function)(int);
  if (runtime.add(&function, &code)) return 1;
  for (const Entry &entry : entries) printf("%s %zu %d\n", entry.kind, entry.offset, entry.line);
  code_ready(reinterpret_cast<void *>(function), code.codeSize());
  printf("returned %d\n", function(7));
  idle_and_finish();
  return 0;
}
