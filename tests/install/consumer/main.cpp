// An outside program: it runs jobs through each part of the API, and prints the version and a sum.

#include <jobpool/jobpool.hpp>

#include <atomic>
#include <cstdio>
#include <optional>
#include <vector>

int main() {
  std::atomic<int> sum = 0;
  const auto add = [&sum](int n) { sum += n; };

  jobpool::Pool pool(4, 16);
  pool.JobQueue().Push([&] { add(1); });
  add(pool.Submit([] { return 2; }).Get());

  jobpool::Batch<int> batch(pool);
  batch.Queue([] { return 4; });
  batch.QueueComplete();
  for (auto&& result : batch.Results()) add(result.Get());

  jobpool::ForEach(pool, std::vector{8, 16}, add);

  int items = 2;
  const auto source = [&items] { return items-- > 0 ? std::optional(4) : std::nullopt; };
  const auto square = [](int n) { return n * n; };
  jobpool::Pipeline(pool, source, square, add);
  pool.Release();

  jobpool::FuncPool<int> adders({.workers = 2}, add);
  adders.Invoke(64);
  adders.pool().Release();

  std::printf("%s %d.%d.%d %d\n", JOBPOOL_VERSION, JOBPOOL_VERSION_MAJOR, JOBPOOL_VERSION_MINOR,
              JOBPOOL_VERSION_PATCH, sum.load());
}
