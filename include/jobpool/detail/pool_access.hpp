// What the layers and adapters need of a pool beyond its public face.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/future.hpp>
#include <jobpool/pool.hpp>

#include <memory>
#include <utility>

namespace jobpool::detail {

// Something that a pool's jobs use, and that so must live as long as its hooks do.
class Attachment {
 public:
  virtual ~Attachment() = default;
};

struct PoolAccess {
  static Core& CoreOf(Pool& pool) { return *pool.queue_.core_; }

  // Only once, before the first push.
  static void Attach(Pool& pool, std::unique_ptr<Attachment> attachment);

  static Status Admit(Pool& pool, const Offer& offer, const PushOptions& options,
                      WhenFull when_full) {
    return pool.queue_.Admit(offer, options, when_full);
  }

  // Never blocks and ignores the bound. A draining pool accepts it only from inside.
  template <Job F>
  static Status PushPastBound(Pool& pool, F&& job) {
    return pool.queue_.Send(std::forward<F>(job), {}, WhenFull::kOverflow);
  }

  // False if the job has ended. Otherwise `function(context)` is called once the future is ready,
  // on the thread that ended the job, as a part of that job: inside the pool, and before its slot
  // is freed. A second call while one is pending is a std::logic_error.
  template <class T>
  static bool OnEnd(const Future<T>& future, void (*function)(void*), void* context) {
    return future.receipt_.OnEnd(function, context);
  }
};

}  // namespace jobpool::detail
