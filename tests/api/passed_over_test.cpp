// A job that the busy workers keep passing over still gets a free worker (P4). The quick work goes
// on until it has started.
#include <atomic>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

// A tiny job that pushes itself again.
struct QuickStream {
  void operator()() const {
    if (!*stop) queue->Push(*this, {.priority = priority});
  }
  JobQueue* queue;
  int priority;
  const std::atomic<bool>* stop;
};

TEST_CASE("P4: a job starts beside free workers, though a stream of quick ones goes first") {
  std::atomic<bool> started = false;
  Pool pool(AvailableCpus() + 6);
  Lane urgent(pool, {.priority = 1});
  Lane heavy(pool, {.weight = 1'000'000'000});
  Lane light(pool);
  QuickStream stream{&pool.JobQueue(), 0, &started};
  JobQueue* queue = &pool.JobQueue();
  int priority = 0;
  std::size_t streams = AvailableCpus();
  SUBCASE("urgent jobs of its lane") { stream.priority = 1; }
  SUBCASE("the jobs of an urgent lane") { stream.queue = &urgent.JobQueue(); }
  SUBCASE("plain jobs") { priority = -1; }
  SUBCASE("the jobs of a lane to which its own owes time") {
    stream.queue = &heavy.JobQueue();
    queue = &light.JobQueue();
    streams *= 8;  // The debt is forgiven if the other lane runs out of jobs.
  }
  for (std::size_t i = 0; i < streams; ++i) stream();
  const std::uint64_t before = pool.Stats().succeeded;
  CHECK(PollUntil([&] { return pool.Stats().succeeded > before + 1000; }));
  // This is the turn for which the lane then owes.
  if (queue == &light.JobQueue()) light.Submit(Nothing{}).Wait();
  queue->Push(VoidJob([&] { started = true; }), {.priority = priority});
  // Once no worker is free, the lanes' weights may keep it waiting.
  CHECK(PollUntil([&] { return started.load() || pool.Free() == 0; }));
  started = true;
  CHECK(pool.WaitIdle() == Status::kOk);
}

}  // namespace
}  // namespace jobpool::test
