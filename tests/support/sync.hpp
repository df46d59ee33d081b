// Ways to order the threads of a test without guessing at how long anything takes.
#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>

namespace jobpool::test {

// Opens once it has been counted down to zero, and stays open. Unlike std::latch it may be counted
// down too often, and destroyed as soon as its last Wait has returned.
class Latch {
 public:
  explicit Latch(std::size_t count) : count_(count) {}

  void CountDown() {
    const std::lock_guard lock(mutex_);
    if (count_ > 0 && --count_ == 0) opened_.notify_all();
  }

  void Wait() {
    std::unique_lock lock(mutex_);
    opened_.wait(lock, [this] { return count_ == 0; });
  }

  void ArriveAndWait() {
    CountDown();
    Wait();
  }

  bool IsOpen() {
    const std::lock_guard lock(mutex_);
    return count_ == 0;
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  std::size_t count_;
};

// A latch of one.
class Gate : public Latch {
 public:
  Gate() : Latch(1) {}
  void Open() { CountDown(); }
};

// Unlike MinGW's sleep_until, which rounds down to a millisecond, this never returns early.
inline void SleepUntil(std::chrono::steady_clock::time_point time) {
  while (std::chrono::steady_clock::now() < time) std::this_thread::sleep_until(time);
}

// MinGW's sleep_for does not sleep at all for less than a millisecond.
inline void SleepFor(std::chrono::steady_clock::duration length) {
  SleepUntil(std::chrono::steady_clock::now() + length);
}

// A std::stop_callback that another thread may destroy once its call has begun. The destructor of
// MinGW's can miss the end of that call and sleep for ever, so here the call itself destroys it.
template <std::invocable Function>
class OnStop {
 public:
  OnStop(const std::stop_token& token, Function function) : function_(std::move(function)) {
    const std::lock_guard lock(mutex_);
    callback_.emplace(token, Call{this});
    is_linked_ = true;
  }
  ~OnStop() {
    const std::lock_guard lock(mutex_);
    is_linked_ = false;
  }
  OnStop(const OnStop&) = delete;
  OnStop& operator=(const OnStop&) = delete;

 private:
  struct Call {
    void operator()() const { self->Run(); }
    OnStop* self;
  };

  void Run() {
    const std::lock_guard lock(mutex_);
    if (is_linked_) callback_.reset();
    function_();
  }

  Function function_;
  // The constructor itself makes the call if the token has fired already.
  std::recursive_mutex mutex_;
  bool is_linked_ = false;
  std::optional<std::stop_callback<Call>> callback_;
};

// Waits for a state that nothing signals, such as Pool::Waiting(). False only after so long that
// the state will never come, so that a hang shows as a failed CHECK with a line number.
template <std::predicate Condition>
[[nodiscard]] bool PollUntil(Condition condition) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > give_up) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

}  // namespace jobpool::test
