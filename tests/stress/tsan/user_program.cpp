// A user's program, built with ThreadSanitizer against a library that was built without it (P12).
//
// With no argument it is correct, and hands plain data over in every way that the API orders. With
// any argument two of its jobs race.
//
// Where the order of threads matters it is set with relaxed atomics, which the sanitizer does not
// count as synchronisation: all that it sees must come from the library.

#include <array>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <exception>
#include <jobpool/jobpool.hpp>
#include <memory>
#include <numeric>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "stress/expect.hpp"
#include "stress/tsan/payloads.hpp"
#include "support/sync.hpp"

namespace jobpool::test {
namespace {

constexpr std::size_t kJobs = 40;

class UnorderedFlag {
 public:
  void Set() { set_.store(true, std::memory_order_relaxed); }
  void Await() const {
    EXPECT(PollUntil([this] { return set_.load(std::memory_order_relaxed); }));
  }

 private:
  std::atomic<bool> set_{false};
};

// Written by the caller, then by one job each, then read by the caller.
struct Cells {
  std::vector<long> values = std::vector<long>(kJobs, 1);
  ~Cells() {
    for (const long value : values) EXPECT(value == 2);
  }
};

void PushAndWaitIdle(Pool& pool) {
  Cells small;
  Cells large;
  Cells nested;
  for (std::size_t i = 0; i < kJobs; ++i) {
    pool.JobQueue().Push([&small, i, text = Text()] { small.values[i] += text == Text(); });
    pool.JobQueue().Push(
        [&large, i, ones = std::array<long, 20>{1}] { large.values[i] += ones[0]; });
    pool.JobQueue().Push([&, i] { pool.JobQueue().Push([&nested, i] { ++nested.values[i]; }); });
  }
  pool.WaitIdle();
}

void PushAndWaitAll(Pool& pool) {
  Cells cells;
  pool.WaitCount(kJobs);
  for (long& value : cells.values) {
    pool.JobQueue().Push([&] {
      ++value;
      pool.JobDone();
    });
  }
  pool.WaitAll();
}

void PushManyAndReboot(Pool& pool) {
  struct Increment {
    long* value;
    void operator()() const { ++*value; }
  };
  Cells cells;
  std::vector<Increment> jobs;
  for (long& value : cells.values) jobs.push_back({&value});
  EXPECT(pool.JobQueue().PushMany(jobs).accepted == kJobs);
  pool.Close();
  pool.Reboot();
}

void Futures(Pool& pool) {
  long value = 0;
  for (std::size_t i = 0; i < kJobs; ++i) {
    EXPECT(pool.Submit([&] { return pool.Submit([&] { return ++value, Text(); }).Get(); }).Get() ==
           Text());
    // Whichever of the worker and the caller lets go last destroys the value.
    pool.Submit(Text);
  }
  Future<void> polled = pool.Submit([&] { ++value; });
  EXPECT(PollUntil([&] { return polled.Ready(); }));
  EXPECT(value == kJobs + 1);
  EXPECT(Submit([&] { return --value; }).Get() == kJobs);
}

void Batches(Pool& pool) {
  {
    Cells cells;
    Batch<> batch(pool, {.window = 3});
    for (long& value : cells.values) batch.Queue([&value] { ++value; });
  }
  for (const Order order : {Order::kCompletion, Order::kInput}) {
    Batch<std::string> batch(pool, {.order = order});
    for (std::size_t i = 0; i < kJobs; ++i) batch.Queue(Text);
    batch.QueueComplete();
    for (auto&& result : batch.Results()) EXPECT(result.Get() == Text());
  }
}

void Loops(Pool& pool) {
  Cells cells;
  ForEach(pool, cells.values, [](long& value) { ++value; });
  for (const Order order : {Order::kCompletion, Order::kInput}) {
    std::size_t read = 0;
    Pipeline(
        pool, [&] { return read++ < kJobs ? std::optional(Text()) : std::nullopt; },
        [](const std::string& text) { return text + "y"; },
        [](const std::string& text) { EXPECT(text.back() == 'y'); }, {.order = order});
  }
}

void Exceptions(Pool& pool) {
  const auto fail = [] { throw Failure(); };
  for (int i = 0; i < 10; ++i) {
    pool.JobQueue().Push(fail);
    pool.Submit(fail);
    ExpectFailure([&] { pool.Submit(fail).Get(); });
    ExpectFailure([&] {
      Batch<> batch(pool, {.cancel_on_error = true});
      batch.Queue(fail);
      batch.Queue(fail);
      batch.WaitAll();
    });
    ExpectFailure([&] { ForEach(pool, std::array<int, 4>{}, [&](int) { fail(); }); });
  }
  pool.WaitIdle();
}

// What the canceller wrote before is visible to a job that sees its token fire, and what the job
// wrote before registering a callback is visible to that callback.
struct StopHandshake {
  long reason = 0;
  UnorderedFlag listening;

  auto Job() {
    return [this](const std::stop_token& stop) {
      std::string written_by_job = Text();
      {
        const std::stop_callback callback(stop, [&] { written_by_job += "y"; });
        listening.Set();
        EXPECT(PollUntil([&] { return stop.stop_requested(); }));
        EXPECT(reason == 1);
      }
      written_by_job.clear();
    };
  }

  void StopWith(std::invocable auto cancel) {
    listening.Await();
    reason = 1;
    cancel();
  }
};

void StopsReachJobs(Pool& pool) {
  std::array<StopHandshake, 4> handshakes;

  Future<void> future = pool.Submit(handshakes[0].Job());
  handshakes[0].StopWith([&] { future.Cancel(); });

  std::stop_source source;
  pool.JobQueue().Push(handshakes[1].Job(), {.stop = source.get_token()});
  handshakes[1].StopWith([&] { source.request_stop(); });

  Batch<> batch(pool);
  batch.Queue(handshakes[2].Job());
  handshakes[2].StopWith([&] { batch.Cancel(); });

  pool.JobQueue().Push(handshakes[3].Job());
  handshakes[3].StopWith([&] { pool.Cancel(); });
  pool.Reboot();
}

// The other direction: the user's request_stop runs the library's callbacks, on the user's thread,
// while the library registers and removes them on its own.
void StopsReachTheLibrary(Pool& pool) {
  struct Droppable {
    long* value;
    void operator()() const { ++*value; }
    void OnDropped(Status) const noexcept { ++*value; }
  };
  Cells cells;
  std::stop_source source;
  UnorderedFlag half_pushed;
  std::jthread stopper([&half_pushed, source]() mutable {
    half_pushed.Await();
    source.request_stop();
  });
  {
    Batch<> batch(pool, {.stop = source.get_token()});
    for (std::size_t i = 0; i < kJobs; ++i) {
      if (i == kJobs / 2) half_pushed.Set();
      const Droppable job{&cells.values[i]};
      const Status status =
          i % 2 == 0 ? batch.Queue(job) : pool.JobQueue().Push(job, {.stop = source.get_token()});
      if (status != Status::kOk) job();
      // The pool is left with the last reference to this source's state.
      pool.JobQueue().Push([](const std::stop_token&) {}, {.stop = std::stop_source().get_token()});
    }
  }
  pool.WaitIdle();
}

void DestroyFromInside() {
  auto owner = std::make_unique<Pool>(2, 2);
  UnorderedFlag pushed;
  Pool& pool = *owner;
  Future<void> future = pool.Submit([&pushed, owner = std::move(owner)] { pushed.Await(); });
  pushed.Set();
  future.Get();
}

// The pusher and the worker let go of a large job's node at about the same time. Whichever is first
// must not name it to the sanitizer afterwards, which crashes on an object that is being freed.
void LetGoTogether() {
  Pool pool(2, 0);
  for (int i = 0; i < 20'000; ++i) {
    pool.JobQueue().Push([ballast = std::array<char, 100>{}] { return ballast[0]; });
  }
  pool.Release();
  EXPECT(pool.Stats().succeeded == 20'000);
}

void UseWholeApi(Options options) {
  // Each worker has a slot that its hooks share, and that passes to the next with its index.
  std::vector<long> events(options.workers + 1);
  options.on_worker_start = [&](std::size_t index) { ++events[index]; };
  options.on_worker_stop = options.on_worker_start;
  options.on_job_end = [&](const JobEnd&) {
    if (const auto index = WorkerIndex()) ++events[*index];
  };
  options.on_error = [](const std::exception_ptr& error) {
    ExpectFailure([&] { std::rethrow_exception(error); });
  };

  Cells cells;
  FuncPool<long*> func_pool(options, [](long* value) { ++*value; });
  Pool& pool = func_pool.pool();
  for (const auto use : {PushAndWaitIdle, PushAndWaitAll, PushManyAndReboot, Futures, Batches,
                         Loops, Exceptions, StopsReachJobs, StopsReachTheLibrary}) {
    use(pool);
  }
  pool.Tune(options.workers + 1);
  for (long& value : cells.values) func_pool.Invoke(&value);
  pool.Release();
  EXPECT(std::accumulate(events.begin(), events.end(), 0L) > 0);
}

long raced_on = 0;

// Both jobs are running before either writes, and neither ends before both have written.
void RaceTwoJobs() {
  Pool pool(2, 2);
  std::array<UnorderedFlag, 3> steps;
  pool.JobQueue().Push([&] {
    steps[0].Await();
    ++raced_on;
    steps[1].Set();
    steps[2].Await();
  });
  pool.JobQueue().Push([&] {
    steps[0].Set();
    steps[1].Await();
    ++raced_on;
    steps[2].Set();
  });
  pool.Release();
}

}  // namespace
}  // namespace jobpool::test

int main(int argc, char** /*argv*/) {
  using namespace std::chrono_literals;
  if (argc > 1) {
    jobpool::test::RaceTwoJobs();
    return 0;
  }
  jobpool::test::LetGoTogether();
  for (int round = 0; round < 5; ++round) {
    jobpool::test::UseWholeApi({.workers = 1, .queue_capacity = 64});
    jobpool::test::UseWholeApi({.workers = 4, .queue_capacity = 2});
    jobpool::test::UseWholeApi(
        {.workers = 4, .min_workers = 0, .queue_capacity = 0, .idle_timeout = 50us});
    jobpool::test::DestroyFromInside();
  }
}
