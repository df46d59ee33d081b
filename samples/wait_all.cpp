// Waits for a known number of jobs, as with Go's WaitGroup, and then reads what they wrote.

#include <array>
#include <cstddef>
#include <cstdio>
#include <jobpool/jobpool.hpp>

int main() {
  constexpr std::size_t kJobs = 10;
  std::array<std::size_t, kJobs> squares{};

  jobpool::Pool pool(4, 16);
  pool.WaitCount(kJobs);
  for (std::size_t i = 0; i < kJobs; ++i) {
    // The guard calls JobDone when the job is destroyed, even if it threw or never ran.
    pool.JobQueue().Push([&squares, i, done = pool.DeferJobDone()] { squares[i] = i * i; });
  }
  pool.WaitAll();

  for (std::size_t i = 0; i < kJobs; ++i) std::printf("%zu squared is %zu\n", i, squares[i]);
}
