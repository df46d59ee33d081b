// A pool used from inside itself (P7).
#include <algorithm>
#include <atomic>
#include <random>
#include <span>
#include <stdexcept>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

struct Shape {
  std::size_t workers;
  std::size_t capacity;
};
constexpr std::initializer_list<Shape> kTightShapes = {{1, 1}, {2, 0}};

void Walk(Pool& pool, int depth, std::atomic<int>& visited) {
  ++visited;
  for (int child = 0; child < 3 && depth > 0; ++child) {
    pool.JobQueue().Push([&pool, depth, &visited] { Walk(pool, depth - 1, visited); });
  }
}

int Fibonacci(Pool& pool, int n) {
  if (n < 2) return n;
  auto first = pool.Submit(IntJob([&pool, n] { return Fibonacci(pool, n - 1); }));
  auto second = pool.Submit(IntJob([&pool, n] { return Fibonacci(pool, n - 2); }));
  return first.Get() + second.Get();
}

void Quicksort(Pool& pool, std::span<int> numbers) {
  if (numbers.size() < 2) return;
  const int pivot = numbers.back();
  const auto middle =
      std::partition(numbers.begin(), numbers.end() - 1, [pivot](int n) { return n < pivot; });
  std::iter_swap(middle, numbers.end() - 1);
  Batch<> halves(pool);
  halves.Queue(VoidJob([&] { Quicksort(pool, {numbers.begin(), middle}); }));
  halves.Queue(VoidJob([&] { Quicksort(pool, {middle + 1, numbers.end()}); }));
  halves.WaitAll();
}

VoidJob Holding(std::shared_ptr<void> capture) {
  return [capture = std::move(capture)] {};
}

struct PushWhenDropped {
  void operator()() const {}
  void OnDropped(Status /*why*/) const noexcept {
    for (int i = 0; i < 3; ++i) CHECK(pool->JobQueue().Push(Nothing{}) == Status::kOk);
    CHECK_THROWS_AS(pool->WaitIdle(), std::logic_error);
    CHECK(pool->Release() == Status::kClosed);
  }
  Pool* pool;
};

TEST_CASE("P7: a job walks a tree by pushing one job for each child") {
  for (const auto [workers, capacity] : kTightShapes) {
    std::atomic<int> visited = 0;
    Pool pool(workers, capacity);
    RunInside(pool, [&] { Walk(pool, 6, visited); });
    pool.Release();
    CHECK(visited == 1093);
    CheckBooks(pool);
  }
}

TEST_CASE("P7: recursive Fibonacci with futures") {
  for (const auto [workers, capacity] : kTightShapes) {
    Pool pool(workers, capacity);
    CHECK(Fibonacci(pool, 18) == 2584);
    CheckBooks(pool);
  }
}

TEST_CASE("P7: quicksort with batches") {
  for (const auto [workers, capacity] : kTightShapes) {
    std::vector<int> numbers = Iota(3000);
    std::shuffle(numbers.begin(), numbers.end(), std::minstd_rand(1));
    Pool pool(workers, capacity);
    Quicksort(pool, numbers);
    CHECK(numbers == Iota(3000));
    CheckBooks(pool);
  }
}

TEST_CASE("P7: from inside, only a push with no deadline passes the bound") {
  Pool pool({.workers = 1, .queue_capacity = 1, .max_waiting = 0});
  RunInside(pool, [&] {
    JobQueue& queue = pool.JobQueue();
    CHECK(queue.Push(Nothing{}) == Status::kOk);
    CHECK(pool.Stats().overflowed == 0);
    CHECK(queue.TryPush(Nothing{}) == Status::kFull);
    CHECK(queue.Push(Nothing{}, {.wait = kSoon}) == Status::kFull);
    CHECK(queue.Push(Nothing{}) == Status::kOk);
    CHECK(queue.PushMany(std::vector<Nothing>(3)).accepted == 3);
    CHECK(queue.Size() == 5);
  });
  CHECK(pool.Stats().overflowed == 4);
}

TEST_CASE("P7: follow-up work runs while the pool drains, and is refused after Cancel") {
  Pool pool(1, 4);
  RunInside(pool, [&] {
    pool.Close();
    CHECK(pool.JobQueue().TryPush(Nothing{}) == Status::kClosed);
    CHECK(pool.JobQueue().Push(Nothing{}, {.wait = kDistant}) == Status::kClosed);
    CHECK(pool.Submit(Return{1}).Get() == 1);
    pool.Cancel();
    CHECK(pool.JobQueue().Push(Nothing{}) == Status::kClosed);
  });
}

TEST_CASE("P7: follow-up work has every worker while the pool drains") {
  Options options{.workers = 4};
  SUBCASE("fixed") {}
  SUBCASE("lazy") { options.min_workers = 0; }
  Latch barrier(4);
  Pool pool(options);
  RunInside(pool, [&] {
    pool.Close();
    for (int i = 0; i < 3; ++i) pool.JobQueue().Push(VoidJob([&] { barrier.ArriveAndWait(); }));
    barrier.ArriveAndWait();
  });
  CHECK(pool.Release() == Status::kOk);
  CHECK(pool.Stats().succeeded == 4);
}

TEST_CASE("A worker of one pool is outside every other") {
  Pool home(1, 0);
  Pool other(1, 0);
  Blocker blocker(other);
  auto push = home.Submit(VoidJob([&] {
    CHECK(other.JobQueue().Push(Nothing{}) == Status::kOk);
    CHECK(other.WaitIdle() == Status::kOk);
    CHECK(other.Release() == Status::kOk);
  }));
  CHECK(AwaitBlockedPushers(other, 1));
  blocker.Open();
  CHECK(push.Wait() == Status::kOk);
  CHECK(other.Stats().overflowed == 0);
}

TEST_CASE("P7: OnDropped is inside the pool, on whichever thread it runs") {
  Pool pool(1, 1);
  const Blocker blocker(pool);
  CHECK(pool.Submit(PushWhenDropped{&pool}).Cancel());
  CHECK(pool.JobQueue().Size() == 3);
}

TEST_CASE("P7: a hook's push passes the bound") {
  Pool pool({.workers = 1, .queue_capacity = 0, .on_error = [&](const std::exception_ptr&) {
               CHECK(pool.JobQueue().Push(Nothing{}) == Status::kOk);
             }});
  pool.JobQueue().Push(Throw{"failed"});
  pool.WaitIdle();
  CHECK(pool.Stats().overflowed == 1);
}

TEST_CASE("P7: a waiting worker runs the jobs that it waits for, and only those") {
  constexpr std::size_t kWorkers = 3;
  std::atomic<int> unrelated = 0;
  Latch all_started(kWorkers);
  Latch all_finished(kWorkers);
  Pool pool(kWorkers, 0);
  const VoidJob outer = [&] {
    all_started.ArriveAndWait();
    pool.JobQueue().Push(VoidJob([&] { ++unrelated; }));
    Batch<int> batch(pool);
    batch.Queue(Return{1});
    CHECK(pool.Submit(Return{2}).Get() == 2);
    batch.QueueComplete();
    for (auto&& result : batch.Results()) CHECK(result.Get() == 1);
    Batch<> unwaited(pool, {.window = 1});
    for (int i = 0; i < 3; ++i) unwaited.Queue(Nothing{});
    unwaited.WaitAll();
    CHECK(unrelated == 0);
    all_finished.ArriveAndWait();
  };
  for (std::size_t i = 0; i < kWorkers; ++i) pool.JobQueue().Push(outer);
  pool.WaitIdle();
  CHECK(unrelated == kWorkers);
}

TEST_CASE("A job run by its waiter borrows that worker") {
  Pool pool(1, 1);
  RunInside(pool, [&] {
    const auto waiter = std::this_thread::get_id();
    RunInside(pool, [&] {
      CHECK(std::this_thread::get_id() == waiter);
      CHECK(WorkerIndex() == 0U);
      CHECK(pool.Running() == 1);
      CHECK(pool.JobQueue().Size() == 0);
    });
    CHECK(pool.Running() == 1);
  });
}

TEST_CASE("A waiter drops an expired job instead of running it") {
  Pool pool(1, 1);
  RunInside(pool,
            [&] { CHECK(pool.Submit(Nothing{}, {.start_by = -1s}).Wait() == Status::kExpired); });
}

TEST_CASE("A timed wait from inside runs nothing") {
  Pool pool(1, 4);
  RunInside(pool, [&] {
    Batch<> batch(pool);
    batch.Queue(Nothing{});
    CHECK(batch.WaitAll(kSoon) == Status::kTimeout);
    CHECK(pool.Submit(Nothing{}).Wait(kSoon) == Status::kTimeout);
    CHECK(pool.JobQueue().Size() == 2);
  });
}

TEST_CASE("P7: a worker that is already waiting on a batch runs what is queued on it later") {
  Pool pool(1, 4);
  Batch<int> batch(pool);
  std::atomic<int> sum = 0;
  auto reader = pool.Submit(VoidJob([&] {
    for (auto&& result : batch.Results()) sum += result.Get();
  }));
  for (int i = 1; i <= 20; ++i) {
    batch.Queue(Return{1});
    CHECK(PollUntil([&] { return sum == i; }));
  }
  batch.QueueComplete();
  CHECK(reader.Wait() == Status::kOk);
}

TEST_CASE("P7: from inside, Release only closes, and WaitIdle and Reboot are logic_errors") {
  Pool pool(2, 2);
  RunInside(pool, [&] {
    CHECK_THROWS_AS(pool.WaitIdle(), std::logic_error);
    CHECK(pool.Release() == Status::kClosed);
    CHECK(pool.IsClosed());
    CHECK_THROWS_AS(pool.Reboot(), std::logic_error);
  });
  CHECK(pool.Release() == Status::kOk);
}

TEST_CASE("P7: a pool destroyed on its own worker finishes its queue, and ends by itself") {
  for (int round = 0; round < 20; ++round) {
    std::vector<Fate> fates(5);
    std::atomic<int> ends = 0;
    const auto hooks_gone = std::make_shared<Gate>();
    Gate disowned;
    auto pool =
        std::make_shared<Pool>(Options{.workers = 1U + static_cast<std::size_t>(round % 2),
                                       .name = "orphan",
                                       .on_job_end = [&ends, life = OnDestruction([hooks_gone] {
                                                               hooks_gone->Open();
                                                             })](const JobEnd&) { ++ends; }});
    pool->JobQueue().Push(VoidJob([pool, &disowned] { disowned.Wait(); }));
    for (Fate& fate : fates) pool->JobQueue().Push(Probe(fate));
    pool.reset();
    disowned.Open();
    hooks_gone->Wait();
    CHECK(ends == 6);
    CHECK(std::ranges::all_of(fates, &Fate::RanOnce));
    CHECK(AwaitThreadsNamed("orphan", 0));
  }
}

TEST_CASE("P7: a pool may be destroyed by dropping the job that owns it") {
  auto pool = std::make_shared<Pool>(Options{.workers = 1, .name = "disowned"});
  Blocker blocker(*pool);
  auto future = pool->Submit(Holding(pool));
  Pool* const borrowed = pool.get();
  pool.reset();
  SUBCASE("Future::Cancel") { CHECK(future.Cancel()); }
  SUBCASE("Pool::Cancel") { borrowed->Cancel(); }
  CHECK(future.Wait() == Status::kCancelled);
  blocker.Open();
  CHECK(AwaitThreadsNamed("disowned", 0));
}

TEST_CASE("A job that waits for its own future gets a logic_error") {
  Pool pool(1, 1);
  Future<void> future;
  Blocker blocker(pool);
  future = pool.Submit(VoidJob([&] { future.Wait(); }));
  blocker.Open();
  CHECK_THROWS_AS(future.Get(), std::logic_error);
}

TEST_CASE("P7: during Cancel, a dropped job's destructor may wait for a job queued behind it") {
  Pool pool(1, 2);
  Future<void> behind;
  const Blocker blocker(pool);
  pool.JobQueue().Push(Holding(OnDestruction([&] { CHECK(behind.Wait() == Status::kCancelled); })));
  behind = pool.Submit(Nothing{});
  pool.Cancel();
  CHECK(pool.Stats().dropped == 2);
}

// As when it holds the last reference to a Batch, whose destructor waits.
TEST_CASE("P7: during Cancel, a dropped job's destructor may wait for a running job to stop") {
  Gate started;
  Pool pool(1, 1);
  Batch<> batch(pool);
  batch.Queue(RunUntilStopped{&started});
  started.Wait();
  batch.Queue(
      Holding(OnDestruction([&] { CHECK(PollUntil([&] { return pool.Running() == 0; })); })));
  SUBCASE("Pool::Cancel") { pool.Cancel(); }
  SUBCASE("Batch::Cancel") { batch.Cancel(); }
  CHECK(batch.WaitAll() == Status::kCancelled);
}

TEST_CASE("P7: a batch destroyed by its own job lets its other jobs end") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  {
    const Blocker blocker(pool);
    const auto batch = std::make_shared<Batch<>>(pool);
    batch->Queue(Holding(batch));
    batch->Queue(Throw{"unread"});
  }
  pool.WaitIdle();
  CHECK(errors.Items() == Strings{"unread"});
}

TEST_CASE("P7: on_worker_stop of a retiring worker may push, and wait for the job") {
  std::atomic<int> result = 0;
  Pool pool(
      {.workers = 2, .min_workers = 0, .idle_timeout = kSoon, .on_worker_stop = [&](std::size_t) {
         if (result != 0) return;
         auto future = pool.Submit(Return{7});
         CHECK(future.Wait(kDistant) == Status::kOk);
         result = future.Get();
       }});
  pool.JobQueue().Push(Nothing{});
  CHECK(PollUntil([&] { return result == 7; }));
}

TEST_CASE("P7: a pool destroyed from inside lets go of its hooks, though a future outlives it") {
  auto capture = std::make_shared<int>();
  const std::weak_ptr<int> watched = capture;
  auto pool = std::make_unique<Pool>(Options{
      .workers = 1, .on_worker_stop = [capture = std::move(capture)](std::size_t /*index*/) {}});
  Gate submitted;
  Future<void> future = pool->Submit(VoidJob([&] {
    submitted.Wait();
    pool = nullptr;
  }));
  submitted.Open();
  CHECK(future.Wait() == Status::kOk);
  CHECK(PollUntil([&] { return watched.expired(); }));
}

}  // namespace
}  // namespace jobpool::test
