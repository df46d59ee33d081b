#pragma once

#include <jobpool/jobpool.hpp>

#include "support/sync.hpp"

namespace jobpool::test {

// Holds a pool's only worker until Finish, so that later jobs stay queued. Declare it after the
// pool.
class BusyWorker {
 public:
  explicit BusyWorker(Pool& pool)
      : job_(pool.Submit([this] {
          started_.Open();
          finish_.Wait();
        })) {
    started_.Wait();
  }
  ~BusyWorker() { Finish(); }

  void Finish() {
    finish_.Open();
    job_.Wait();
  }

 private:
  Gate started_;
  Gate finish_;
  Future<void> job_;
};

}  // namespace jobpool::test
