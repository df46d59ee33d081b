// A bound on work that holds no worker, such as requests in flight.
#pragma once

#include <jobpool/future.hpp>
#include <jobpool/where.hpp>

#include <cstddef>
#include <utility>

namespace jobpool {
namespace detail {
class SemaphoreState;
}  // namespace detail

// Hands out a fixed number of permits through futures, so that waiting for one takes no thread. Any
// thread may call it.
//
//   Semaphore connections(pool, 8);
//   Future<int> reading = connections.Acquire().Then([](Semaphore::Permit) { return Measure(); });
//
// An Acquire that has to wait is like a Promise. Cancelling its future, or closing the pool or
// lane, ends it, and no permit is lost. A worker that blocks on it has nothing to run.
class JOBPOOL_API Semaphore {
 public:
  // Some of a semaphore's permits, which its destructor gives back. It may outlive the semaphore
  // and the pool, and may be destroyed wherever Promise::Set may be called.
  class JOBPOOL_API Permit {
   public:
    // Makes one that holds none, like one that was moved from.
    Permit() = default;
    Permit(Permit&& other) noexcept
        : state_(std::exchange(other.state_, nullptr)), count_(std::exchange(other.count_, 0)) {}
    // Gives back what this one held.
    Permit& operator=(Permit other) noexcept {
      std::swap(state_, other.state_);
      std::swap(count_, other.count_);
      return *this;
    }
    ~Permit();

    // How many permits it holds.
    std::size_t Count() const { return count_; }

   private:
    friend class detail::SemaphoreState;

    Permit(detail::SemaphoreState* state, std::size_t count) : state_(state), count_(count) {}

    detail::SemaphoreState* state_ = nullptr;
    std::size_t count_ = 0;
  };

  // The continuations of its futures go to `where` by default. Throws std::invalid_argument if
  // `permits` is 0.
  Semaphore(Where where, std::size_t permits);
  // Ends each Acquire that still waits as kCancelled.
  ~Semaphore();
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  // Returns a future for `count` permits. Calls are served by priority and then by age, so small
  // ones do not starve a large one; a count of 0 never waits. Continuations inherit the priority.
  // Throws std::invalid_argument if `count` is more than the semaphore was made with.
  //
  // Once the pool or lane has closed, the future is kClosed unless the call is from inside.
  Future<Permit> Acquire(std::size_t count = 1, int priority = 0);

  // How many permits nobody holds just now.
  std::size_t Available() const;

 private:
  detail::SemaphoreState* state_;
};

}  // namespace jobpool
