// What the layers and adapters need of a pool beyond its public face.
#pragma once

#include <jobpool/detail/attachment.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/future.hpp>
#include <jobpool/pool.hpp>
#include <jobpool/where.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace jobpool::detail {

struct JOBPOOL_HOLDS_STRING NamedLane {
  std::string name;
  std::size_t queue_capacity = 0;
  PoolStats stats;
};

// A reference to a pool or a lane that may outlive it. That is then closed, and keeps its counts.
class JOBPOOL_API PoolHandle {
 public:
  explicit PoolHandle(Where where) : PoolHandle(where.target()) {}
  explicit PoolHandle(Target target) noexcept;
  PoolHandle(const PoolHandle& other) noexcept : PoolHandle(other.target_) {}
  PoolHandle& operator=(PoolHandle other) noexcept {
    std::swap(target_, other.target_);
    return *this;
  }
  ~PoolHandle();

  bool operator==(const PoolHandle&) const = default;

  Target target() const { return target_; }
  PoolStats Stats() const;
  // Those of the pool's lanes that have names.
  JOBPOOL_RETURNS_CONTAINER std::vector<NamedLane> NamedLanes() const;

  // Never blocks and ignores the bound. A draining pool accepts it only from inside.
  template <Job F>
  Status PushPastBound(F&& job) const {
    return Send(target_, std::forward<F>(job), WhenFull::kOverflow);
  }

 private:
  Target target_;
};

struct PoolAccess {
  static Engine& EngineOf(Pool& pool) { return pool.engine(); }

  // Only once, before the first push.
  JOBPOOL_API static void Attach(Pool& pool, std::unique_ptr<Attachment> attachment);

  template <class T>
  static Receipt& ReceiptOf(Future<T>& future) {
    return future.receipt_;
  }
  template <class T>
  static Future<T> MakeFuture(Receipt receipt) {
    return Future<T>(std::move(receipt));
  }
  template <class T>
  static SharedFuture<T> MakeShared(Receipt receipt) {
    return SharedFuture<T>(std::move(receipt));
  }

  // False if the job has ended. Otherwise `callback` is called once
  // the future is ready, on the thread that ended the job, as a part of that job: inside the pool,
  // and while its worker is still busy. After a promise or a shared future it is a job of its own.
  // A second call while one is pending is a std::logic_error.
  template <class T>
  static bool OnEnd(const Future<T>& future, const Callback& callback) {
    return future.receipt_.OnEnd(callback);
  }
};

}  // namespace jobpool::detail
