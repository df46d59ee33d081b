#include <os/clock.hpp>
#include <os/spin.hpp>
#include <os/thread.hpp>

#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <exception>
#include <span>
#include <system_error>
#include <thread>

namespace jobpool::os {
namespace {

// Puts off a pthread_cancel of the calling thread, for a step that must not be left half done.
struct Uncancellable {
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before); }
  ~Uncancellable() { pthread_setcancelstate(before, nullptr); }
  int before = 0;
};

using namespace std::chrono_literals;

// The options that the calling thread was started with. They are only compared, never read.
thread_local const ThreadOptions* own_options = nullptr;

// The longest start of `text` that fits in `size` bytes without splitting a UTF-8 character.
std::string_view Shorten(std::string_view text, std::size_t size) {
  if (text.size() <= size) return text;
  while (size > 0 && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80U) --size;
  return text.substr(0, size);
}

// The room that glibc is told to keep in each thread for libraries that are loaded later.
std::size_t TunedThreadLocalRoom() {
  constexpr std::string_view kName = "glibc.rtld.optional_static_tls=";
  const char* const tunables = std::getenv("GLIBC_TUNABLES");
  const std::size_t at = std::string_view(tunables != nullptr ? tunables : "").rfind(kName);
  if (at == std::string_view::npos) return 0;
  return std::strtoul(tunables + at + kName.size(), nullptr, 0);
}

// At least as much as is gone from a thread's stack when a job begins. glibc takes the thread-local
// data of the program and its libraries out of the size that it is asked for.
std::size_t StackOverhead() {
  static const std::size_t overhead = [] {
    // This covers the C library's record of the thread, and the pool's own frames.
    std::size_t total = std::size_t{16} * 1024 + TunedThreadLocalRoom();
    const auto add = [](dl_phdr_info* module, std::size_t /*size*/, void* sum) {
      for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
        if (segment.p_type != PT_TLS) continue;
        // The segment, the whole block, its place and the stack's size are each aligned.
        *static_cast<std::size_t*>(sum) += segment.p_memsz + 4 * segment.p_align;
      }
      return 0;
    };
    dl_iterate_phdr(add, &total);
    // A stack that ended within a page would cost each thread one more page of memory.
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    return (total + page - 1) / page * page;
  }();
  return overhead;
}

// The overhead is fixed when the process starts. Finding it takes a lock of the loader, which a
// fork could leave locked, so that is done at load.
[[gnu::constructor(101)]] void RecordStackOverhead() { StackOverhead(); }

// Every signal but those that are meant for the running thread. No other thread can take one of
// those, so blocking it would skip the program's crash handler or hide the job from its profiler.
sigset_t SignalsForOtherThreads() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int own :
       {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF, SIGVTALRM}) {
    sigdelset(&signals, own);
  }
  // A failed write raises these, and by default they kill the process. So they stay blocked unless
  // the program has chosen another action, and the job learns of the failure from errno.
  for (const int failed_write : {SIGPIPE, SIGXFSZ}) {
    struct sigaction action {};
    sigaction(failed_write, nullptr, &action);
    if (action.sa_handler != SIG_DFL) sigdelset(&signals, failed_write);
  }
  return signals;
}

}  // namespace

ThreadOptions ThreadOptions::Capture(std::size_t stack_size, bool block_signals) {
  ThreadOptions options{.stack_size = stack_size, .scheduling = Scheduling::OfCaller()};
  std::fegetenv(&options.floating_point);
  if (block_signals) {
    options.signal_mask = SignalsForOtherThreads();
  } else {
    pthread_sigmask(SIG_SETMASK, nullptr, &options.signal_mask);
  }
  return options;
}

void Thread::Start(const ThreadOptions& options, std::string_view name, std::string_view suffix,
                   void (*main)(void*), void* context) {
  main_ = main;
  context_ = context;
  options_ = &options;
  started_from_outside_ = own_options != &options;
  name = Shorten(name, name_.size() - suffix.size() - 2);
  char* end = std::copy(name.begin(), name.end(), name_.data());
  *end++ = '-';
  *std::copy(suffix.begin(), suffix.end(), end) = '\0';

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  std::size_t stack_size = options.stack_size;
  if (stack_size == 0) pthread_attr_getstacksize(&attributes, &stack_size);
  int error = pthread_attr_setstacksize(&attributes, stack_size + StackOverhead());
  if (error == 0) {
    // The thread is born with everything blocked, so no signal reaches it before its own mask.
    sigset_t all;
    sigset_t mine;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mine);
    error = pthread_create(&handle_, &attributes, &Enter, this);
    pthread_sigmask(SIG_SETMASK, &mine, nullptr);
  }
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "jobpool: cannot start a thread");
  }
}

void* Thread::Enter(void* self) {
  auto& thread = *static_cast<Thread*>(self);
  thread.kernel_id_ = static_cast<pid_t>(syscall(SYS_gettid));
  pthread_setname_np(pthread_self(), thread.name_.data());
  own_options = thread.options_;
  if (thread.started_from_outside_) thread.options_->scheduling.Adopt();
  std::fesetenv(&thread.options_->floating_point);
  pthread_sigmask(SIG_SETMASK, &thread.options_->signal_mask, nullptr);
  thread.main_(thread.context_);
  return nullptr;
}

void Yield() { sched_yield(); }

void Thread::Join() {
  const Uncancellable uncancellable;
  pthread_join(handle_, nullptr);
  // pthread_join returns a few microseconds before the thread leaves /proc and the process's
  // limits. The wait is bounded because a debugger can hold a dead thread for as long as it likes.
  const int saved = errno;
  const auto gone = [this, process = getpid()] {
    return syscall(SYS_tgkill, process, kernel_id_, 0) != 0;
  };
  if (!SpinUntil(gone, 10us)) {
    for (const Time end = Now() + 100ms; !gone() && Now() < end;) std::this_thread::sleep_for(1us);
  }
  errno = saved;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the thread.
void Thread::Detach() { pthread_detach(handle_); }

void CallWithProcessSettings(void (*function)(void*), void* context) {
  struct Call {
    static void Make(void* self) noexcept {
      Call& call = *static_cast<Call*>(self);
      std::fenv_t before;
      std::fegetenv(&before);
      std::fesetenv(FE_DFL_ENV);
      try {
        call.function(call.context);
      } catch (...) {
        call.error = std::current_exception();
      }
      std::fesetenv(&before);
    }
    void (*function)(void*);
    void* context;
    std::exception_ptr error;
  } call{function, context, nullptr};

  // A cancellation must not unwind the caller while another thread uses its frame.
  const Uncancellable uncancellable;

  if (const Scheduling process = Scheduling::OfProcess(); process == Scheduling::OfCaller()) {
    Call::Make(&call);
  } else {
    // The caller cannot borrow the settings, since it might not be allowed to get its own back.
    ThreadOptions options = ThreadOptions::Capture(0, true);
    options.scheduling = process;
    Thread thread;
    thread.Start(options, "jobpool", "init", &Call::Make, &call);
    thread.Join();
  }
  if (call.error != nullptr) std::rethrow_exception(call.error);
}

}  // namespace jobpool::os
