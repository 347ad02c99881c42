// The names and call depths that the bundled SpiderMonkey patterns expect.
#include "assembler.h"
#include "pages.h"

#include <new>

// Keeps a variable where a debugger can find it.
#define ALIVE(variable) __asm__ volatile("" : : "r"(variable) : "memory")

namespace mozilla {
namespace detail {
template <typename T, size_t N> struct VectorImpl {
  template <typename U> static void new_(T *place, U &&value) { new (place) T(value); }

  template <typename U> static void copyConstruct(T *to, const U *first, const U *last) {
    for (; first < last; ++first, ++to) new_(to, *first);
  }

  template <typename U> static void moveConstruct(T *to, U *first, U *last) {
    copyConstruct(to, first, last);
  }
};
} // namespace detail

template <typename T, size_t N> struct Vector {
  T inlineStorage[N];
  T *mBegin = inlineStorage;
  size_t mLength = 0;

  // gdb calls this to evaluate the pattern, so it needs a body of its own.
  __attribute__((used)) T *beginNoCheck() { return mBegin; }

  OPAQUE void convertToHeapStorage(size_t capacity) {
    using Impl = detail::VectorImpl<T, N>;
    T *newBuf = static_cast<T *>(malloc(capacity));
    COPY(newBuf, mBegin, mLength, Impl::moveConstruct(newBuf, mBegin, mBegin + mLength));
    ALIVE(newBuf);
    mBegin = newBuf;
  }
};
} // namespace mozilla

namespace js::jit::X86Encoding {
struct BaseAssembler {
  mozilla::Vector<unsigned char, 128> buffer;

  OPAQUE void executableCopy(void *dst) {
    const unsigned char *src = buffer.mBegin;
    COPY(dst, src, buffer.mLength, memcpy(dst, src, buffer.mLength));
    ALIVE(dst);
    ALIVE(src);
  }
};
} // namespace js::jit::X86Encoding

CASE(spidermonkey) {
  js::jit::X86Encoding::BaseAssembler masm;
  Asm a;
  start(&a, masm.buffer.mBegin);
  filler(&a, 12);
  masm.buffer.mLength = used(&a);
  masm.buffer.convertToHeapStorage(512);
  u8 *code = code_page();
  masm.executableCopy(code);
  ask(code, a.list[5]);
  finish(code, &a);
}
