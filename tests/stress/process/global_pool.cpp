// A global pool takes jobs before main, and drains its queue when it is destroyed at exit.

#include <atomic>
#include <jobpool/jobpool.hpp>

#include "stress/expect.hpp"
#include "support/sync.hpp"

namespace {

constexpr int kJobs = 100;

std::atomic<int> ran{0};

// Made before the pool, so destroyed after it.
const struct AfterThePool {
  ~AfterThePool() {
    EXPECT(ran == kJobs);
    EXPECT(jobpool::Submit([] { return 2; }).Get() == 2);
  }
} after_the_pool;

jobpool::Pool pool(1, kJobs);

const int from_global_pool = pool.Submit([] { return 1; }).Get();
const int from_default_pool = jobpool::Submit([] { return 2; }).Get();

}  // namespace

int main() {
  EXPECT(from_global_pool == 1 && from_default_pool == 2);
  // Only the destructor closes the pool, so all the other jobs are still queued when it starts.
  pool.JobQueue().Push([] { EXPECT(jobpool::test::PollUntil([] { return pool.IsClosed(); })); });
  for (int i = 0; i < kJobs; ++i) pool.JobQueue().Push([] { ++ran; });
}
