// Ties up the workers of a pool.
#pragma once

#include <cstddef>
#include <jobpool/jobpool.hpp>

#include "stress/expect.hpp"
#include "support/sync.hpp"

namespace jobpool::test {

// Keeps as many workers busy as the pool may have, from construction until Free or destruction. So
// constructing one also shows that the pool can run that many jobs at once.
class BusyWorkers {
 public:
  explicit BusyWorkers(Pool& pool) : started_(pool.Cap()), finished_(pool.Cap()) {
    for (std::size_t left = pool.Cap(); left > 0; --left) {
      const Status status = pool.JobQueue().Push([this] {
        started_.CountDown();
        freed_.Wait();
        finished_.CountDown();
      });
      EXPECT(status == Status::kOk);
    }
    started_.Wait();
  }
  ~BusyWorkers() { Free(); }

  void Free() {
    freed_.Open();
    finished_.Wait();
  }

 private:
  Latch started_;
  Gate freed_;
  Latch finished_;
};

inline void ExpectEveryWorkerWorks(Pool& pool) { BusyWorkers(pool).Free(); }

}  // namespace jobpool::test
