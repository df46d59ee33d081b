// Where work is to run.
#pragma once

#include <jobpool/job_queue.hpp>
#include <jobpool/pool.hpp>

#include <concepts>
#include <utility>

namespace jobpool {

// A parameter that takes a Pool or its JobQueue, or a std::ref to either. It owns nothing.
class Where {
 public:
  template <std::convertible_to<JobQueue&> Queue>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint rules out a Where.
  Where(Queue&& queue) : engine_(static_cast<JobQueue&>(std::forward<Queue>(queue)).engine_) {}

  template <std::convertible_to<Pool&> APool>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload)
  Where(APool&& pool) : Where(static_cast<Pool&>(std::forward<APool>(pool)).JobQueue()) {}

  // For the library's own use.
  detail::Engine& engine() const { return *engine_; }

 private:
  detail::Engine* engine_;
};

}  // namespace jobpool
