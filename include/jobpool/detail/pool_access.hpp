// What the layers and adapters need of a pool beyond its public face.
#pragma once

#include <jobpool/detail/attachment.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/future.hpp>
#include <jobpool/pool.hpp>

#include <memory>
#include <utility>

namespace jobpool::detail {

// A reference to a pool that may outlive it. The pool is then closed, and keeps its last counts.
class PoolHandle {
 public:
  explicit PoolHandle(Pool& pool);
  PoolHandle(const PoolHandle& other) noexcept;
  PoolHandle& operator=(PoolHandle other) noexcept {
    std::swap(engine_, other.engine_);
    return *this;
  }
  ~PoolHandle();

  bool operator==(const PoolHandle&) const = default;

  PoolStats Stats() const;

  // Never blocks and ignores the bound. A draining pool accepts it only from inside.
  template <Job F>
  Status PushPastBound(F&& job) const {
    return Send(*engine_, std::forward<F>(job), {}, WhenFull::kOverflow);
  }

 private:
  Engine* engine_;
};

struct PoolAccess {
  static Engine& EngineOf(Pool& pool) { return *pool.queue_.engine_; }

  // Only once, before the first push.
  static void Attach(Pool& pool, std::unique_ptr<Attachment> attachment);

  // False if the job has ended. Otherwise `callback`, which must last until then, is called once
  // the future is ready, on the thread that ended the job, as a part of that job: inside the pool,
  // and while its worker is still busy. A second call while one is pending is a std::logic_error.
  template <class T>
  static bool OnEnd(const Future<T>& future, const Callback& callback) {
    return future.receipt_.OnEnd(callback);
  }
};

}  // namespace jobpool::detail
