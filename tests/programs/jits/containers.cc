// Code kept in the standard library's containers.
#include "assembler.h"
#include "pages.h"

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <string>
#include <vector>

namespace {
using Bytes = std::vector<u8>;

template <typename Container> void push_mov(Container &out, unsigned reg, uint32_t value) {
  out.push_back(0xb8 + reg);
  for (int i = 0; i < 4; i++) out.push_back(value >> 8 * i);
}

// Five bytes each. The caller has reserved room for them.
template <typename Container> void add_movs(Container &out, int count) {
  for (int i = 0; i < count; i++) WRITE(&out.back() - 4, 5, push_mov(out, i % 4, 0x1020304 * i));
}

Bytes some_code() {
  Bytes bytes;
  bytes.reserve(100);
  add_movs(bytes, 20);
  return bytes;
}

void ask_about(const u8 *code) {
  ask_at(code + 35, 5);
  for (size_t i = 0; i < 20; i++) fact("listed", code + 5 * i, 0, 5, "");
  stop_here();
}

template <typename Container> void install_and_ask(const Container &c) {
  u8 *code = code_page();
  COPY(code, &c[0], c.size(), std::copy(c.begin(), c.end(), code));
  ask_about(code);
}
} // namespace

CASE(vector_grows) {
  Bytes bytes = some_code();
  const u8 *old = bytes.data();
  COPY(bytes.data(), old, 100, bytes.push_back(0xc3));
  install_and_ask(bytes);
}

CASE(vector_insert) {
  Bytes bytes;
  bytes.reserve(200);
  add_movs(bytes, 20);
  const u8 *old = bytes.data();
  COPY(old + 3, old, 100, bytes.insert(bytes.begin(), 3, 0x90));
  ask_about(old + 3);
}

CASE(back_inserter) {
  Bytes bytes = some_code(), out;
  out.reserve(100);
  COPY(out.data(), bytes.data(), 100, std::copy_n(bytes.begin(), 100, std::back_inserter(out)));
  install_and_ask(out);
}

CASE(range_for) {
  Bytes bytes = some_code(), out;
  out.reserve(100);
  COPY(out.data(), bytes.data(), 100, for (u8 byte : bytes) out.push_back(byte));
  install_and_ask(out);
}

CASE(string_buffer) {
  std::string text;
  text.reserve(100);
  add_movs(text, 20);
  install_and_ask(text);
}

CASE(deque_buffer) {
  std::deque<u8> bytes;
  add_movs(bytes, 20);
  install_and_ask(bytes);
}

CASE(array_by_value) {
  Bytes bytes = some_code();
  auto *first = new std::array<u8, 100>, *second = new std::array<u8, 100>;
  COPY(first, bytes.data(), 100, std::copy(bytes.rbegin(), bytes.rend(), first->rbegin()));
  COPY(second, first, 100, *second = *first);
  install_and_ask(*second);
  delete first;
  delete second;
}

CASE(initializer_list) {
  Bytes bytes;
  bytes.reserve(16);
  u8 reg = unknown(1);
  WRITE(bytes.data(), 2, loosely(), bytes.insert(bytes.end(), {0x31, u8(0xc0 + reg)}));
  ask_at(bytes.data(), 2);
  stop_here();
}
