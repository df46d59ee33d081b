// Every kind of job, and how a job ends (P5, P9).
#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <stdexcept>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

template <class F>
concept Pushable = requires(JobQueue& queue, F&& job) {
  queue.Push(std::forward<F>(job));
};
template <class F>
concept Submittable = requires(Pool& pool, F&& job) {
  pool.Submit(std::forward<F>(job));
};

static_assert(Pushable<Probe> && Pushable<const Nothing&> && Pushable<RunUntilStopped>);
static_assert(!Pushable<int> && !Pushable<void (*)(int)> && !Pushable<Probe&>);
static_assert(Submittable<Probe> && !Submittable<int> && !Submittable<void (*)(int)>);

// Checks its bytes and its alignment after the journey through the queue.
template <std::size_t kSize, std::size_t kAlignment>
struct alignas(kAlignment) Payload {
  Payload() { bytes.fill(0x5a); }
  void operator()() const {
    const volatile auto address = reinterpret_cast<std::uintptr_t>(this);
    CHECK(address % kAlignment == 0);
    CHECK(static_cast<std::size_t>(std::ranges::count(bytes, 0x5a)) == kSize);
  }
  std::array<unsigned char, kSize> bytes;
};

// Its copies and moves run `on_transfer`, which may throw or block.
struct Fragile {
  explicit Fragile(const VoidJob& action) : on_transfer(&action) {}
  Fragile(const Fragile& other) : on_transfer(other.on_transfer) { (*on_transfer)(); }
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  Fragile(Fragile&& other) : on_transfer(other.on_transfer) { (*on_transfer)(); }
  void operator()() const {}
  const VoidJob* on_transfer;
};

struct SelfPointing {
  SelfPointing() = default;
  SelfPointing(SelfPointing&& /*other*/) noexcept {}
  void operator()() const { CHECK(self == this); }
  const SelfPointing* self = this;
};

struct WithOnDropped {
  void operator()() const { run(); }
  void OnDropped(Status /*why*/) const noexcept { dropped(); }
  VoidJob run;
  VoidJob dropped;
  std::shared_ptr<void> capture;
};

int Seven() { return 7; }

template <std::default_initializable F>
void CheckSurvivesTheQueue() {
  Pool pool(1, 100);
  Blocker blocker(pool);
  for (int i = 0; i < 40; ++i) pool.JobQueue().Push(F());
  auto future = pool.Submit(F());
  blocker.Open();
  CHECK(future.Wait() == Status::kOk);
  CHECK(pool.Stats().succeeded == 42);
}

TEST_CASE("Jobs of any size and alignment arrive whole") {
  CheckSurvivesTheQueue<Payload<48, 8>>();
  CheckSurvivesTheQueue<Payload<57, 1>>();
  CheckSurvivesTheQueue<Payload<16, 16>>();
  CheckSurvivesTheQueue<Payload<32, 32>>();
  CheckSurvivesTheQueue<Payload<4096, 256>>();
}

TEST_CASE("A job is moved by its move constructor") { CheckSurvivesTheQueue<SelfPointing>(); }

TEST_CASE("A job may be a function, a pointer to one, a std::function or a mutable lambda") {
  Pool pool(1, 8);
  CHECK(pool.JobQueue().Push(Seven) == Status::kOk);
  CHECK(pool.JobQueue().Push(&Seven) == Status::kOk);
  CHECK(pool.Submit(Seven).Get() == 7);
  CHECK(pool.Submit(IntJob(Seven)).Get() == 7);
  CHECK(pool.Submit([owned = std::make_unique<int>(6)]() mutable { return ++*owned; }).Get() == 7);
  CHECK(pool.Stats().succeeded == 5);
}

TEST_CASE("An lvalue job is copied, and std::ref shares it") {
  Pool pool(1, 8);
  auto count = [calls = std::make_shared<int>(0), own = 0]() mutable { return ++own + *calls; };
  pool.JobQueue().Push(count);
  CHECK(pool.Submit(count).Get() == 1);
  CHECK(pool.Submit(std::ref(count)).Get() == 1);
  CHECK(count() == 2);
}

TEST_CASE("An empty std::function or a null pointer is an invalid_argument") {
  Pool pool(1, 1);
  Batch<> batch(pool);
  void (*const null)() = nullptr;
  CHECK_THROWS_AS(pool.JobQueue().Push(VoidJob()), std::invalid_argument);
  CHECK_THROWS_AS(pool.JobQueue().Push(null), std::invalid_argument);
  CHECK_THROWS_AS(pool.JobQueue().Push(std::function<void(std::stop_token)>()),
                  std::invalid_argument);
  CHECK_THROWS_AS(static_cast<void>(pool.JobQueue().TryPush(VoidJob())), std::invalid_argument);
  CHECK_THROWS_AS(static_cast<void>(pool.Submit(VoidJob())), std::invalid_argument);
  CHECK_THROWS_AS(batch.Queue(VoidJob()), std::invalid_argument);
  CHECK(pool.Stats().accepted == 0);
}

TEST_CASE("P11: a job that cannot be copied or moved in throws, and gives its slot back") {
  const VoidJob out_of_memory = [] { throw std::bad_alloc(); };
  const Fragile job(out_of_memory);
  Pool pool(1, 0);
  Batch<> batch(pool, {.window = 1});
  CHECK_THROWS_AS(pool.JobQueue().Push(job), std::bad_alloc);
  CHECK_THROWS_AS(pool.JobQueue().Push(Fragile(out_of_memory)), std::bad_alloc);
  CHECK_THROWS_AS(pool.JobQueue().Push(job, {.start_by = kDistant}), std::bad_alloc);
  CHECK_THROWS_AS(static_cast<void>(pool.Submit(job)), std::bad_alloc);
  CHECK_THROWS_AS(batch.Queue(job), std::bad_alloc);
  CHECK(pool.Stats().accepted == 0);
  CHECK(batch.Queue(Nothing{}, {.wait = 0s}) == Status::kOk);
  CHECK(batch.WaitAll() == Status::kOk);
}

TEST_CASE("A job whose move may throw is moved once, and not at all if refused") {
  int moves = 0;
  const VoidJob count = [&] { ++moves; };
  Pool pool(1, 1);
  Blocker blocker(pool);
  CHECK(pool.JobQueue().Push(Fragile(count)) == Status::kOk);
  CHECK(pool.JobQueue().TryPush(Fragile(count)) == Status::kFull);
  blocker.Open();
  pool.WaitIdle();
  CHECK(moves == 1);
}

TEST_CASE("A job that is still being copied in holds its slot, and is not lost at shutdown") {
  Gate copying;
  Gate may_finish;
  const VoidJob slow = [&] {
    copying.Open();
    may_finish.Wait();
  };
  Pool pool(1, 0);
  Background pusher([&] { return pool.JobQueue().Push(Fragile(slow)); });
  copying.Wait();
  CHECK(pool.JobQueue().TryPush(Nothing{}) == Status::kFull);
  std::uint64_t runs = 0;
  SUBCASE("Close") {
    pool.Close();
    runs = 1;
  }
  SUBCASE("Cancel") { pool.Cancel(); }
  CHECK(pool.Release(kSoon) == Status::kTimeout);
  may_finish.Open();
  CHECK(pusher.Join() == Status::kOk);
  CHECK(pool.Release() == Status::kOk);
  CHECK(pool.Stats().succeeded == runs);
  CHECK(pool.Stats().dropped == 1 - runs);
}

TEST_CASE("A job's token fires when its pool, batch, future or stop option is cancelled") {
  Latch started(3);
  const RunUntilStopped job{&started};
  Pool pool(3, 0);
  Batch<> batch(pool);
  std::stop_source stop;
  pool.JobQueue().Push(job, {.stop = stop.get_token()});
  batch.Queue(job, {.stop = stop.get_token()});
  auto future = pool.Submit(job, {.stop = stop.get_token()});
  started.Wait();
  SUBCASE("pool") { pool.Cancel(); }
  SUBCASE("stop option") { stop.request_stop(); }
  SUBCASE("each by itself, and not by Close") {
    pool.Close();
    batch.Cancel();
    CHECK(batch.WaitAll() == Status::kCancelled);
    CHECK(future.Wait(kSoon) == Status::kTimeout);
    CHECK_FALSE(future.Cancel());
    CHECK(future.Wait() == Status::kOk);
    CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
    stop.request_stop();
  }
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(pool.Stats().succeeded == 3);
}

TEST_CASE("A job ends in order: run or OnDropped, captures, on_error, on_job_end, slot, waiters") {
  Log<std::string> events;
  Pool pool({.workers = 1,
             .on_error = [&](const std::exception_ptr&) { events.Add("on_error"); },
             .on_job_end =
                 [&](const JobEnd& end) {
                   events.Add(std::string(ToString(end.status)));
                   const PoolStats stats = pool.Stats();
                   CHECK(stats.failed + stats.dropped == 0);
                 }});
  WithOnDropped job{[&] {
                      events.Add("run");
                      Throw{"failed"}();
                    },
                    [&] { events.Add("OnDropped"); },
                    OnDestruction([&] { events.Add("captures"); })};
  Strings expected{"run", "captures", "on_error", std::string(ToString(Status::kFailed))};
  PushOptions options;
  SUBCASE("run") {}
  SUBCASE("dropped") {
    options.start_by = -1s;
    expected = {"OnDropped", "captures", std::string(ToString(Status::kExpired))};
  }
  CHECK(pool.JobQueue().Push(std::move(job), options) == Status::kOk);
  pool.WaitIdle();
  CHECK(events.Items() == expected);
  CheckBooks(pool);
}

TEST_CASE("on_job_end tells the time in the queue from the time running") {
  Log<JobEnd> ends;
  Pool pool({.workers = 1, .on_job_end = [&](const JobEnd& end) { ends.Add(end); }});
  Blocker blocker(pool);
  pool.JobQueue().Push(Nothing{});
  auto cancelled = pool.Submit(Nothing{});
  CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
  cancelled.Cancel();
  blocker.Open();
  pool.WaitIdle();
  const std::vector<JobEnd> seen = ends.Items();
  REQUIRE(seen.size() == 3);
  CHECK(seen[0].status == Status::kCancelled);
  CHECK(seen[0].queued_for >= kSoon);
  CHECK(seen[0].ran_for == 0ns);
  CHECK(seen[1].ran_for >= kSoon);
  CHECK(seen[2].status == Status::kOk);
  CHECK(seen[2].queued_for >= kSoon);
}

TEST_CASE("P5: when a wait ends, captures are gone, the slot is free and writes are visible") {
  Pool pool(1, 0);
  std::function<void(Probe)> run_and_wait;
  SUBCASE("WaitIdle") {
    run_and_wait = [&](Probe job) {
      CHECK(pool.JobQueue().TryPush(std::move(job)) == Status::kOk);
      pool.WaitIdle();
    };
  }
  SUBCASE("Future") {
    run_and_wait = [&](Probe job) { pool.Submit(std::move(job), {.wait = 0s}).Get(); };
  }
  SUBCASE("Batch") {
    run_and_wait = [&](Probe job) {
      CHECK(std::make_unique<Batch<>>(pool)->Queue(std::move(job), {.wait = 0s}) == Status::kOk);
    };
  }
  for (std::uint64_t round = 1; round <= 500; ++round) {
    const auto fate = std::make_unique<Fate>();
    run_and_wait(Probe(*fate));
    REQUIRE(fate->RanOnce());
    REQUIRE(pool.Stats().succeeded == round);
  }
}

TEST_CASE("P5 P9: a capture's destructor may push, and has run when the wait returns") {
  Fate follow_up;
  Pool pool(1, 0);
  auto capture = OnDestruction([&] { pool.JobQueue().Push(Probe(follow_up)); });
  const std::weak_ptr<void> watcher = capture;
  pool.JobQueue().Push([capture = std::move(capture)] {});
  pool.WaitIdle();
  CHECK(watcher.expired());
  CHECK(follow_up.RanOnce());
}

TEST_CASE("WaitIdle and Release wait for a drop in progress on another thread") {
  Gate dropping;
  Gate may_finish;
  Pool pool(1, 1);
  Blocker blocker(pool);
  auto future = pool.Submit(WithOnDropped{Nothing{},
                                          [&] {
                                            dropping.Open();
                                            may_finish.Wait();
                                          },
                                          nullptr});
  VoidJob cancel = [&] { pool.Cancel(); };
  SUBCASE("Pool::Cancel") {}
  SUBCASE("Future::Cancel") {
    cancel = [&] { future.Cancel(); };
  }
  const std::jthread canceller(cancel);
  dropping.Wait();
  blocker.Open();
  CHECK(PollUntil([&] { return pool.Stats().succeeded == 1; }));
  CHECK_FALSE(future.Ready());
  CHECK(pool.WaitIdle(kSoon) == Status::kTimeout);
  CHECK(pool.Release(kSoon) == Status::kTimeout);
  may_finish.Open();
  CHECK(pool.Release() == Status::kOk);
  CheckBooks(pool);
}

TEST_CASE("P9: jobs, copies, destructors, hooks and stop callbacks may all call the pool") {
  Pool* target = nullptr;
  Log<std::string> callers;
  const auto call_pool = [&](const char* caller) -> VoidJob {
    return [&, caller] {
      if (target->Stats().limit == 1) callers.Add(caller);
    };
  };
  Pool pool({.workers = 1,
             .min_workers = 0,
             .on_error = [&](const std::exception_ptr&) { call_pool("on_error")(); },
             .on_worker_start = [&](std::size_t) { call_pool("on_worker_start")(); },
             .on_worker_stop = [&](std::size_t) { call_pool("on_worker_stop")(); },
             .on_job_end = [&](const JobEnd&) { call_pool("on_job_end")(); }});
  target = &pool;
  Gate started;
  const VoidJob on_move = call_pool("move");
  pool.JobQueue().Push(Fragile(on_move));
  pool.JobQueue().Push(Throw{"failed"});
  pool.JobQueue().Push([&](const std::stop_token& token) {
    Gate stopped;
    const OnStop callback(token, [&] {
      call_pool("stop callback")();
      stopped.Open();
    });
    started.Open();
    stopped.Wait();
  });
  pool.JobQueue().Push(
      WithOnDropped{Nothing{}, call_pool("OnDropped"), OnDestruction(call_pool("destructor"))});
  started.Wait();
  pool.Cancel();
  pool.Release();
  const Strings seen = callers.Items();
  for (const std::string caller : {"move", "on_error", "on_worker_start", "on_worker_stop",
                                   "on_job_end", "stop callback", "OnDropped", "destructor"}) {
    CAPTURE(caller);
    CHECK(std::ranges::count(seen, caller) > 0);
  }
}

}  // namespace
}  // namespace jobpool::test
