#include <os/stack.hpp>

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__FreeBSD__) || defined(__DragonFly__)
#include <pthread_np.h>
#endif

#include <cstddef>

// AddressSanitizer must be told of a change of stack. On ELF these symbols are null in a program
// without it. Elsewhere the library can tell it only if the library was built with it too.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#if defined(__ELF__) || defined(__SANITIZE_ADDRESS__)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __sanitizer_start_switch_fiber(
    void** saved, const void* bottom, std::size_t size);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __sanitizer_finish_switch_fiber(
    void* saved, const void** old_bottom, std::size_t* old_size);
#else
static void (*const __sanitizer_start_switch_fiber)(void**, const void*, std::size_t) = nullptr;
static void (*const __sanitizer_finish_switch_fiber)(void*, const void**, std::size_t*) = nullptr;
#endif
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// Calls `function(context)` with the stack pointer at `top`. The frame pointer keeps the old one,
// and the unwind information says so, which lets exceptions and debuggers cross.
extern "C" void JobpoolCallOnStack(void* context, void (*function)(void*), void* top);

#ifdef __APPLE__
#define JOBPOOL_CALL_ON_STACK(body)                                                          \
  asm(".text\n.p2align 4\n.globl _JobpoolCallOnStack\n.private_extern _JobpoolCallOnStack\n" \
      "_JobpoolCallOnStack:\n.cfi_startproc\n" body ".cfi_endproc")
#else
#define JOBPOOL_CALL_ON_STACK(body)                                       \
  asm(".pushsection .text\n.p2align 4\n.globl JobpoolCallOnStack\n"       \
      ".hidden JobpoolCallOnStack\n.type JobpoolCallOnStack, %function\n" \
      "JobpoolCallOnStack:\n.cfi_startproc\n" body                        \
      ".cfi_endproc\n.size JobpoolCallOnStack, . - JobpoolCallOnStack\n.popsection")
#endif

#if defined(__x86_64__)
JOBPOOL_CALL_ON_STACK(R"(
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
)");
#elif defined(__aarch64__)
JOBPOOL_CALL_ON_STACK(R"(
  stp x29, x30, [sp, #-16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], #16
  .cfi_def_cfa sp, 0
  ret
)");
#elif defined(__ARM_EABI__) && defined(__linux__)
// Here exceptions use ARM's own unwind tables. The code is valid as ARM and as Thumb.
asm(R"(
  .pushsection .text
  .syntax unified
  .p2align 2
  .globl JobpoolCallOnStack
  .hidden JobpoolCallOnStack
  .type JobpoolCallOnStack, %function
JobpoolCallOnStack:
  .fnstart
  push {r7, lr}
  .save {r7, lr}
  mov r7, sp
  .setfp r7, sp
  mov sp, r2
  blx r1
  mov sp, r7
  pop {r7, pc}
  .fnend
  .size JobpoolCallOnStack, . - JobpoolCallOnStack
  .popsection
)");
#else
#undef JOBPOOL_CALL_ON_STACK
#endif

namespace jobpool::os {

// It leaves an empty range if the system will not say.
void Stack::Measure() {
  low_ = high_ = 1;
#if defined(__APPLE__)
  high_ = reinterpret_cast<std::uintptr_t>(pthread_get_stackaddr_np(pthread_self()));
  low_ = high_ - pthread_get_stacksize_np(pthread_self());
#elif !defined(__OpenBSD__)
  pthread_attr_t attributes;
#if defined(__FreeBSD__) || defined(__DragonFly__)
  if (pthread_attr_init(&attributes) != 0) return;
  pthread_attr_get_np(pthread_self(), &attributes);
#else
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
#endif
  void* lowest = nullptr;
  std::size_t size = 0;
  if (pthread_attr_getstack(&attributes, &lowest, &size) == 0 && lowest != nullptr) {
    low_ = reinterpret_cast<std::uintptr_t>(lowest);
    high_ = low_ + size;
  }
  pthread_attr_destroy(&attributes);
#endif
}

#ifdef JOBPOOL_CALL_ON_STACK
namespace {

// On FreeBSD, MAP_STACK would ask for a stack that grows, with a guard of its own inside the
// mapping.
#if defined(__linux__)
constexpr int kStackMapping = MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK;
#else
constexpr int kStackMapping = MAP_PRIVATE | MAP_ANON;
#endif

// Memory for a stack, with a page below it that faults if the stack overflows.
class StackMemory {
 public:
  explicit StackMemory(std::size_t least)
      : page_(static_cast<std::size_t>(sysconf(_SC_PAGESIZE))),
        size_((least / page_ + 1) * page_),
        mapping_(mmap(nullptr, page_ + size_, PROT_NONE, kStackMapping, -1, 0)),
        usable_(mapping_ != MAP_FAILED && mprotect(low(), size_, PROT_READ | PROT_WRITE) == 0) {}
  ~StackMemory() {
    if (mapping_ != MAP_FAILED) munmap(mapping_, page_ + size_);
  }
  StackMemory(const StackMemory&) = delete;
  StackMemory& operator=(const StackMemory&) = delete;

  bool usable() const { return usable_; }
  char* low() const { return static_cast<char*>(mapping_) + page_; }
  std::size_t size() const { return size_; }

 private:
  std::size_t page_;
  std::size_t size_;
  void* mapping_;
  bool usable_;
};

// One visit to another stack. Its destructor runs back on the first, however the visit ends.
struct StackVisit {
  static void Enter(void* self) {
    auto& visit = *static_cast<StackVisit*>(self);
    if (__sanitizer_finish_switch_fiber != nullptr) {
      __sanitizer_finish_switch_fiber(visit.saved, &visit.first_bottom, &visit.first_size);
    }
    visit.function(visit.context);
  }

  ~StackVisit() {
    stack = before;
    if (__sanitizer_start_switch_fiber == nullptr) return;
    __sanitizer_start_switch_fiber(&saved, first_bottom, first_size);
    __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
  }

  Stack& stack;
  Stack before;
  void (*function)(void*);
  void* context;
  void* saved = nullptr;
  const void* first_bottom = nullptr;
  std::size_t first_size = 0;
};

}  // namespace

bool Stack::CallOnExtension(void (*function)(void*), void* context) {
  const StackMemory memory(ExtensionSize());
  if (!memory.usable()) return false;
  StackVisit visit{*this, *this, function, context};
  low_ = reinterpret_cast<std::uintptr_t>(memory.low());
  high_ = low_ + memory.size() - 1;
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(&visit.saved, memory.low(), memory.size());
  }
  JobpoolCallOnStack(&visit, &StackVisit::Enter, memory.low() + memory.size());
  return true;
}
#else
bool Stack::CallOnExtension(void (* /*function*/)(void*), void* /*context*/) { return false; }
#endif

}  // namespace jobpool::os
