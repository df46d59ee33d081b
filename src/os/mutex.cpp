#include <os/mutex.hpp>
#include <os/spin.hpp>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <utility>

namespace jobpool::os {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstBackOff = 200ns;
constexpr Duration kLastBackOff = 8us;

// Leaves errno as it was: a push must not disturb its caller's.
void Futex(const void* word, int operation, std::uint32_t value, const timespec* until) {
  const int saved = errno;
  syscall(SYS_futex, word, operation, value, until, nullptr, FUTEX_BITSET_MATCH_ANY);
  errno = saved;
}

// May return early for any reason, a signal among them.
void SleepWhileEqual(const void* word, std::uint32_t value, Time deadline) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline.time_since_epoch());
  const timespec until{seconds.count(), (deadline.time_since_epoch() - seconds).count()};
  Futex(word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline == kNever ? nullptr : &until);
}

}  // namespace

// `word` may have been freed, and even reused: every futex's sleeper allows for a stray wake-up.
void Mutex::WakeOne(Word* word) { Futex(word, FUTEX_WAKE_PRIVATE, 1, nullptr); }

void Mutex::LockContended() {
  for (Duration pause = kFirstBackOff; pause <= kLastBackOff; pause *= 2) {
    for (const Time end = Now() + pause; Now() < end;) Pause();
    if (word_.load(std::memory_order_relaxed) == kFree && TryLock()) return;
  }
  while (word_.exchange(kHeldWithSleepers, std::memory_order_acquire) != kFree) {
    SleepWhileEqual(&word_, kHeldWithSleepers, kNever);
  }
}

void Mutex::UnlockAndWake() {
  const auto words = to_wake_;
  const std::uint32_t count = std::exchange(sleepers_to_wake_, 0);
  LetGo();
  for (std::uint32_t i = 0; i < count; ++i) WakeOne(words[i]);
}

// A parker's state orders nothing: the woken thread takes the lock before it reads anything.
bool Mutex::Wait(Parker& parker, Time deadline, Duration spin) {
  Word& state = parker.state_;
  state.store(Parker::kSpinning, std::memory_order_relaxed);
  Unlock();
  const auto woken = [&] { return state.load(std::memory_order_relaxed) == Parker::kAwake; };
  std::uint32_t expected = Parker::kSpinning;
  const bool sleeps =
      !(spin > Duration::zero() && SpinUntil(woken, spin)) &&
      state.compare_exchange_strong(expected, Parker::kAsleep, std::memory_order_relaxed);
  if (sleeps) SleepWhileEqual(&state, Parker::kAsleep, deadline);
  Lock();
  state.store(Parker::kAwake, std::memory_order_relaxed);
  return !sleeps;
}

void Mutex::Wake(Parker& parker) {
  if (parker.state_.exchange(Parker::kAwake, std::memory_order_relaxed) != Parker::kAsleep) return;
  if (sleepers_to_wake_ < to_wake_.size()) {
    to_wake_[sleepers_to_wake_++] = &parker.state_;
  } else {
    WakeOne(&parker.state_);
  }
}

}  // namespace jobpool::os
