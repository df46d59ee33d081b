#include <os/mutex.hpp>
#include <os/prefetch.hpp>
#include <os/spin.hpp>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <utility>

namespace jobpool::os {
namespace {

using namespace std::chrono_literals;

// Long enough to see a burst, though each look stalls it for a cache miss or two (up to 450 ns
// measured). 250 ns was no faster on any load.
constexpr Duration kFirstBackOff = 600ns;
constexpr Duration kLongestBackOff = 8us;
// Holds that come quicker than this are a burst. That includes a batch's, at up to 250 ns.
constexpr Duration kBurstHold = 400ns;
// What filling or emptying the default queue takes with jobs that allocate, at about 100 ns each.
constexpr Duration kLongestDeferral = 120us;
// A hold that lasts this long has lost its CPU.
constexpr Duration kStalledHold = 3us;

// The word's cache line, and those after it that each job writes.
constexpr std::size_t kHotLines = 3;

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

// `word` may have been freed, and even reused: every futex's sleeper allows for a stray wake-up.
void WakeOne(const void* word) { Futex(word, FUTEX_WAKE_PRIVATE, 1, nullptr); }

}  // namespace

void Mutex::LockContended() {
  if (SpinForLock()) return;
  // Having slept, it cannot tell whether others still do, and so leaves the flag set.
  for (Duration recheck = recheck_;; recheck = std::min(2 * recheck, 64 * recheck_)) {
    has_sleepers_.store(true);
    const std::uint32_t word = word_.fetch_or(kHeld);
    if ((word & kHeld) == 0) return;
    SleepWhileEqual(&word_, word, Now() + recheck);
  }
}

// Each look at the word stalls the holder, so the looks thin out.
bool Mutex::SpinForLock() {
  const Time began = Now();
  Time looked_at = began;
  Time changed_at = began;
  std::uint32_t before = word_.load(std::memory_order_relaxed);
  for (Duration pause = kFirstBackOff;; pause = std::min(2 * pause, kLongestBackOff)) {
    const auto stood_down = [this] { return !contended_.load(std::memory_order_relaxed); };
    if (stood_down()) contended_.store(true, std::memory_order_relaxed);
    Time now = looked_at;
    for (; now - looked_at < pause && !stood_down(); now = Now()) Pause();
    if (stood_down() && TryLock()) return true;
    const std::uint32_t word = word_.load(std::memory_order_relaxed);
    const bool overdue = now - began > kLongestDeferral;
    const bool in_burst = (word - before) / 2 * kBurstHold > now - looked_at;
    if ((!in_burst || overdue) && (word & kHeld) == 0 && TryLock()) return true;
    if (overdue) return SpinUntil([this] { return TryLockIfFree(); }, kStalledHold);
    if (word != before) changed_at = now;
    if (word == before && (now - changed_at >= kStalledHold || has_sleepers_.load())) return false;
    before = word;
    looked_at = now;
  }
}

void Mutex::UnlockAndWake() {
  const auto words = to_wake_;
  const std::size_t count = std::exchange(to_wake_count_, 0);
  const bool had_sleepers =
      has_sleepers_.load(std::memory_order_relaxed) && has_sleepers_.exchange(false);
  LetGo();
  if (had_sleepers) WakeOne(&word_);
  for (std::size_t i = 0; i < count; ++i) WakeOne(words[i]);
}

void Mutex::StandDown() NO_THREAD_SAFETY_ANALYSIS {
  if (contended_.load(std::memory_order_relaxed))
    contended_.store(false, std::memory_order_relaxed);
  Unlock();
}

void Mutex::Resume(Spin spin) NO_THREAD_SAFETY_ANALYSIS {
  // Another CPU has had the lock meanwhile, so fetch what it guards all at once.
  for (std::size_t line = 0; line < kHotLines; ++line) {
    PrefetchToWrite(reinterpret_cast<const char*>(&word_) + 64 * line);
  }
  // Whoever ended the wait is about to unlock.
  const auto taken = [this] { return TryLockIfFree(); };
  if (spin.defers || !(TryLock() || SpinUntil(taken, kFirstBackOff))) LockContended();
  NoteAcquire(this);
}

// A parker's state orders nothing: the woken thread takes the lock before it reads anything.
bool Mutex::Wait(Parker& parker, Time deadline, Spin spin) {
  Word& state = parker.state_;
  state.store(Parker::kSpinning, std::memory_order_relaxed);
  StandDown();
  const auto woken = [&] { return state.load(std::memory_order_relaxed) == Parker::kAwake; };
  std::uint32_t expected = Parker::kSpinning;
  const bool sleeps =
      !(spin.length > Duration::zero() && SpinUntil(woken, spin.length)) &&
      state.compare_exchange_strong(expected, Parker::kAsleep, std::memory_order_relaxed);
  if (sleeps) SleepWhileEqual(&state, Parker::kAsleep, deadline);
  Resume(spin);
  state.store(Parker::kAwake, std::memory_order_relaxed);
  return !sleeps;
}

bool Mutex::SpinForFlag(const Flag& flag, Spin spin) {
  StandDown();
  const bool rose = SpinUntil([&] { return flag.Peek(); }, spin.length);
  Resume(spin);
  return rose;
}

void Mutex::Wake(Parker& parker) {
  if (parker.state_.exchange(Parker::kAwake, std::memory_order_relaxed) != Parker::kAsleep) return;
  if (to_wake_count_ < to_wake_.size()) {
    to_wake_[to_wake_count_++] = &parker.state_;
  } else {
    WakeOne(&parker.state_);
  }
}

}  // namespace jobpool::os
