// A parallel loop is a batch of a few jobs, each of which takes chunks until none is left.
#include <jobpool/batch.hpp>
#include <jobpool/for_each.hpp>
#include <os/atomic.hpp>

#include <algorithm>
#include <stop_token>

namespace jobpool::detail {
namespace {

// The loop can end this small a part of a worker's share late, however uneven the work is.
constexpr std::size_t kChunksPerWorker = 64;
constexpr std::size_t kMostJobs = 4096;

}  // namespace

Status RunChunks(Pool& pool, std::size_t count,
                 const std::function<void(std::size_t, std::size_t)>& chunk) {
  if (count == 0) return Status::kOk;
  const std::size_t jobs = std::clamp<std::size_t>(std::min(pool.Cap(), count), 1, kMostJobs);
  const std::size_t size = std::max<std::size_t>(count / (jobs * kChunksPerWorker), 1);
  os::Atomic<std::size_t> next;
  os::Atomic<bool> began;
  Batch<> batch(pool, {.cancel_on_error = true});
  const auto take_chunks = [&, size, count](const std::stop_token& token) {
    began.Store(true);
    while (!token.stop_requested()) {
      const std::size_t first = next.Add(size);
      // Jobs that have yet to start would find nothing, and may be behind other callers' long ones.
      if (first >= count) return batch.Cancel();
      chunk(first, std::min(first + size, count));
    }
  };

  Status refusal = Status::kOk;
  for (std::size_t i = 0; i < jobs && refusal == Status::kOk && next.Load() < count; ++i) {
    refusal = batch.Queue(take_chunks);
  }
  const Status dropped = batch.WaitAll();
  if (next.Load() >= count) return Status::kOk;
  if (dropped != Status::kOk) return dropped;
  // One job is enough to finish, so one that began and did not was told to stop.
  return began.Load() ? Status::kCancelled : refusal;
}

}  // namespace jobpool::detail
