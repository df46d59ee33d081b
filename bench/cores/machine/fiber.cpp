#include "machine/fiber.hpp"

#include <dlfcn.h>
#include <immintrin.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>

// Leaves the callee-saved registers on this stack, and takes them from the other.
extern "C" void SwitchStacks(void** from, void* to);
asm(R"(
  .pushsection .text
SwitchStacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace cores {
namespace {

constexpr std::size_t kStackBytes = 8 << 20;
constexpr std::size_t kSavedRegisters = 6;

// The machine replaces the C library's ways to make a system call.
void CallRealKernel(long number) { asm volatile("syscall" : "+a"(number) : : "rcx", "r11"); }

[[noreturn]] void Refused(const char* what) {
  std::fprintf(stderr, "the host refused the simulated machine %s\n", what);
  std::_Exit(1);
}

}  // namespace

void Fiber::AdoptCaller() { storage_ = _readfsbase_u64(); }

// A real thread, which sleeps for ever, lends the fiber its thread-local storage.
void* Fiber::LendStorage(void* fiber) {
  static_cast<Fiber*>(fiber)->AdoptCaller();
  while (true) CallRealKernel(SYS_pause);
}

pthread_t Fiber::Prepare(void (*main)()) {
  const auto start_real_thread =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  pthread_t lender{};
  if (start_real_thread(&lender, nullptr, &LendStorage, this) != 0) Refused("a thread");
  while (storage_ == 0) CallRealKernel(SYS_sched_yield);

  void* const memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) Refused("a stack");
  // SwitchStacks returns into `main`. The empty word above that aligns the stack as a call would.
  void** const return_address = static_cast<void**>(memory) + kStackBytes / sizeof(void*) - 2;
  *return_address = reinterpret_cast<void*>(main);
  stack_ = return_address - kSavedRegisters;
  return lender;
}

void Fiber::SwitchTo(Fiber& next) {
  _writefsbase_u64(next.storage_);
  SwitchStacks(&stack_, next.stack_);
}

}  // namespace cores
