// The functions that g++ calls from code built with -fsanitize=thread. They take the place of the
// sanitizer's runtime. Only one fiber runs at a time, so plain accesses serve as the atomic ones.
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "machine/costs.hpp"
#include "machine/memory.hpp"
#include "machine/scheduler.hpp"

namespace cores {
namespace {

template <class T>
T AtomicLoad(const T* word) {
  LetEarlierRun();
  Read(word);
  return *word;
}

template <class T>
void AtomicStore(T* word, T value, int order) {
  if (order == __ATOMIC_SEQ_CST) {
    Update(word);
  } else {
    if (order != __ATOMIC_RELAXED) Drain();
    Write(word);
  }
  *word = value;
}

template <class T>
T Exchange(T* word, T value) {
  Update(word);
  return std::exchange(*word, value);
}

template <class T>
T Combine(T* word, T value, auto operation) {
  Update(word);
  return std::exchange(*word, static_cast<T>(operation(*word, value)));
}

template <class T>
bool CompareExchange(T* word, T* expected, T value) {
  Update(word);
  if (*word != *expected) {
    *expected = *word;
    return false;
  }
  *word = value;
  return true;
}

using Word8 = std::uint8_t;
using Word16 = std::uint16_t;
using Word32 = std::uint32_t;
using Word64 = std::uint64_t;

}  // namespace

#define PLAIN_HOOKS(bytes)                                  \
  void __tsan_read##bytes(void* address) { Read(address); } \
  void __tsan_write##bytes(void* address) { Write(address); }

#define COMBINING_HOOK(bits, name, operation)                                              \
  Word##bits __tsan_atomic##bits##_fetch_##name(Word##bits* word, Word##bits value, int) { \
    return Combine(word, value, operation);                                                \
  }

#define COMPARING_HOOK(bits, strength)                                                          \
  int __tsan_atomic##bits##_compare_exchange_##strength(Word##bits* word, Word##bits* expected, \
                                                        Word##bits value, int, int) {           \
    return CompareExchange(word, expected, value) ? 1 : 0;                                      \
  }

#define ATOMIC_HOOKS(bits)                                                                  \
  Word##bits __tsan_atomic##bits##_load(Word##bits* word, int) { return AtomicLoad(word); } \
  void __tsan_atomic##bits##_store(Word##bits* word, Word##bits value, int order) {         \
    AtomicStore(word, value, order);                                                        \
  }                                                                                         \
  Word##bits __tsan_atomic##bits##_exchange(Word##bits* word, Word##bits value, int) {      \
    return Exchange(word, value);                                                           \
  }                                                                                         \
  COMBINING_HOOK(bits, add, std::plus())                                                    \
  COMBINING_HOOK(bits, sub, std::minus())                                                   \
  COMBINING_HOOK(bits, and, std::bit_and())                                                 \
  COMBINING_HOOK(bits, or, std::bit_or())                                                   \
  COMBINING_HOOK(bits, xor, std::bit_xor())                                                 \
  COMPARING_HOOK(bits, strong)                                                              \
  COMPARING_HOOK(bits, weak)

extern "C" {

void __tsan_init() {}

void __tsan_vptr_update(void** address, void* /*table*/) { Write(address); }

// A range pays only for its first line.
void __tsan_read_range(void* address, std::size_t /*bytes*/) { Read(address); }
void __tsan_write_range(void* address, std::size_t /*bytes*/) { Write(address); }

// On x86 only a full fence is an instruction.
void __tsan_atomic_thread_fence(int order) {
  if (order != __ATOMIC_SEQ_CST) return;
  Drain();
  me->now += kAtomicNs;
}

void __tsan_atomic_signal_fence(int /*order*/) {}

PLAIN_HOOKS(1)
PLAIN_HOOKS(2)
PLAIN_HOOKS(4)
PLAIN_HOOKS(8)
PLAIN_HOOKS(16)

ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

}  // extern "C"

}  // namespace cores
