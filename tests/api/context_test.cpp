// Options::context.
#include <atomic>
#include <jobpool/coroutine.hpp>
#include <jobpool/stream.hpp>
#include <jobpool/testing.hpp>
#include <memory>
#include <stdexcept>

#include "api/task_fixtures.hpp"

namespace jobpool::test {
namespace {

thread_local std::shared_ptr<const int> trace_id;

ContextHooks TraceHooks() {
  return {.capture = [] { return trace_id; },
          .install =
              [](const std::shared_ptr<const void>& id) {
                trace_id = std::static_pointer_cast<const int>(id);
              }};
}
// These are not inlined, because a coroutine may keep a thread-local's address across a co_await.
[[gnu::noinline]] int TraceId() { return trace_id != nullptr ? *trace_id : 0; }
[[gnu::noinline]] void SetTraceId(int id) {
  trace_id = id != 0 ? std::make_shared<const int>(id) : nullptr;
}

struct Traced {
  explicit Traced(int id) { SetTraceId(id); }
  ~Traced() { SetTraceId(0); }
  Traced(const Traced&) = delete;
  Traced& operator=(const Traced&) = delete;
};

TEST_CASE("P18: a job has its pusher's context, however it was pushed") {
  for (const bool timed : {false, true}) {
    Options options{.workers = 2, .context = TraceHooks()};
    if (timed)
      options.on_job_end = [](const JobEnd& end) {
        CHECK(TraceId() == 7);
        CHECK(end.queued_for < kDistant);
      };
    Pool pool(options);
    Lane lane(pool, {});
    const Traced traced(7);
    std::atomic<int> seen = 0;
    const VoidJob job = [&] { seen += TraceId() == 7 ? 1 : 0; };
    const auto small = [&job] { job(); };
    pool.Push(small);
    pool.Push(job);
    lane.Push(small, {.key = 1});
    pool.Push(small, {.start_after = kSoon, .label = "later"});
    pool.Submit(small).Then(small).Get();
    CHECK(pool.JobQueue().PushMany(std::vector(3, small)).accepted == 3);
    RunInside(pool, [&] {
      for (int round = 0; round < 3; ++round) {
        pool.Push(small);
        pool.Submit(small).Get();
        Batch<> batch(pool);
        batch.Queue(small);
      }
    });
    pool.WaitIdle();
    CHECK(seen == 18);
    CHECK(trace_id.use_count() == 1);
  }
}

TEST_CASE("P18: a thread gets its own context back, whatever the job has done to it") {
  Pool pool({.workers = 1,
             .on_worker_start = [](std::size_t /*index*/) { SetTraceId(99); },
             .on_worker_stop = [](std::size_t /*index*/) { CHECK(TraceId() == 99); },
             .context = TraceHooks()});
  const Traced traced(1);
  RunInside(pool, [&] {
    pool.Submit(VoidJob([] { SetTraceId(2); })).Get();
    CHECK(TraceId() == 1);
    SetTraceId(3);
  });
  SetTraceId(0);
  CHECK(pool.Submit(IntJob(TraceId)).Get() == 0);
}

TEST_CASE("P18: a continuation has the context of Then, and each attempt and tick the pusher's") {
  TestClock clock;
  Pool pool({.workers = 1, .context = TraceHooks(), .clock = &clock});
  Log<int> seen;
  const auto note = [&] {
    seen.Add(TraceId());
    SetTraceId(-1);
  };
  const Traced traced(1);
  const IntJob fails = [&]() -> int {
    note();
    throw std::runtime_error("again");
  };
  Future<int> retried = pool.Submit(Retry(fails, {.attempts = 2, .first_delay = 1s, .jitter = 0}));
  SetTraceId(2);
  Future<int> caught =
      std::move(retried).Catch([&](const std::exception_ptr&) { return note(), 0; });
  SetTraceId(3);
  const Periodic ticks = Every(pool, 1min, note);
  SetTraceId(4);
  clock.Advance(2min);
  CHECK(seen.Items() == Ints{1, 1, 2, 3, 3});
}

TEST_CASE("P18: OnDropped, a job's destructor and on_error have its context") {
  Log<int> seen;
  const auto note = [&](const auto&...) { seen.Add(TraceId()); };
  Pool pool({.workers = 1, .on_error = note, .context = TraceHooks()});
  const Traced traced(1);
  pool.Push(Throw{"heard"});
  pool.WaitIdle();
  const Blocker blocker(pool);
  SetTraceId(2);
  pool.Push(IfDropped{[note, last = OnDestruction(note)](Status) { note(); }});
  SetTraceId(3);
  CHECK(pool.Clear() == 1);
  CHECK(TraceId() == 3);
  CHECK(seen.Items() == Ints{1, 2, 2});
}

TEST_CASE("P18: a stolen fork has the context in which it was forked, and a stage its stream's") {
  Pool pool({.workers = 3, .context = TraceHooks()});
  std::weak_ptr<const int> inner;
  const Traced traced(1);
  RunInside(pool, [&] {
    SetTraceId(2);
    inner = trace_id;
    Latch together(3);
    const auto meet = [&] {
      CHECK(TraceId() == 2);
      together.ArriveAndWait();
    };
    ForkJoin(pool, meet, meet, meet);
    For(pool, 0, 1000, [](int /*index*/) {});
  });
  pool.WaitIdle();
  CHECK(inner.expired());
  Ints seen;
  int left = 20;
  const auto source = [&] { return left-- > 0 ? std::optional(0) : std::nullopt; };
  Pipeline(
      pool, source, [](int /*item*/) { return TraceId(); }, [&](int id) { seen.push_back(id); });
  CHECK(seen == Ints(20, 1));
}

TEST_CASE("P18: what a task does to its context goes with it, and to no other job") {
  Pool pool({.workers = 1, .context = TraceHooks()});
  Pool plain(1);
  Lane lane(pool, {});
  const auto branch = [&](int id) -> Task<int> {
    CHECK(TraceId() == 5);
    SetTraceId(id);
    co_await Sleep(pool, 0s);
    co_return TraceId();
  };
  const TaskJob task = [&]() -> Task<int> {
    CHECK(TraceId() == 1);
    SetTraceId(0);
    Future<int> unrelated = pool.Submit(IntJob(TraceId));
    SetTraceId(2);
    co_await Sleep(pool, kSoon);
    CHECK(unrelated.Get() == 0);
    CHECK(TraceId() == 2);
    SetTraceId(3);
    co_await ResumeOn(plain);
    CHECK(TraceId() == 3);
    SetTraceId(4);
    co_await lane.Submit(Return{0}, {.start_after = kSoon});
    CHECK(TraceId() == 4);
    SetTraceId(5);
    const auto [one, other] = co_await WhenAll(branch(10), branch(20));
    co_return TraceId() + one + other;
  };
  const Traced traced(1);
  CHECK(pool.Submit(task).Get() == 35);
  CHECK(plain.Submit(IntJob(TraceId)).Get() == 0);
}

TEST_CASE("P18: a coroutine of another type keeps its context across a future") {
  Pool pool({.workers = 1, .context = TraceHooks()});
  Blocker blocker(pool);
  int seen = 0;
  const auto foreign = [&]() -> Eager {
    Future<int> future = pool.Submit(Return{0});
    SetTraceId(2);
    co_await future;
    seen = TraceId();
  };
  const Traced traced(1);
  foreign();
  blocker.Open();
  pool.WaitIdle();
  CHECK(seen == 2);
}

TEST_CASE("P1 P18: a context hook that throws loses no job") {
  for (const bool in_capture : {false, true}) {
    ErrorLog errors;
    ContextHooks hooks = TraceHooks();
    if (in_capture)
      hooks.capture = []() -> std::shared_ptr<const void> { throw std::runtime_error("hook"); };
    if (!in_capture)
      hooks.install = [](const std::shared_ptr<const void>&) { throw std::runtime_error("hook"); };
    Pool pool({.workers = 1, .on_error = errors.Hook(), .context = hooks});
    Fate fate;
    CHECK(pool.Push(Probe(fate)) == Status::kOk);
    CHECK(pool.Submit(Return{1}).Get() == 1);
    pool.WaitIdle();
    CHECK(fate.RanOnce());
    CHECK(errors.Items() == Strings(4, "hook"));
  }
}

TEST_CASE("P6 P18: a refused job keeps no context, and a released pool calls no context hook") {
  int captures = 0;
  ContextHooks hooks = TraceHooks();
  hooks.capture = [&, main = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == main) ++captures;
    return trace_id;
  };
  Pool pool({.workers = 1, .queue_capacity = 0, .context = hooks});
  Blocker blocker(pool);
  const Traced traced(1);
  CHECK(pool.TryPush(Nothing()) == Status::kFull);
  CHECK(pool.Submit(Return{1}, {.wait = 0s}).Wait() == Status::kFull);
  CHECK(trace_id.use_count() == 1);
  blocker.Open();
  pool.Release();
  captures = 0;
  CHECK(pool.Push(Nothing()) == Status::kClosed);
  CHECK(captures == 0);
}

TEST_CASE("P18: a Finally that is attached while the pool drains has its caller's context") {
  Pool pool({.workers = 1, .context = TraceHooks()});
  Blocker blocker(pool);
  Future<int> queued = pool.Submit(Return{1});
  pool.Close();
  int seen = 0;
  const Traced traced(7);
  Future<int> cleaned = std::move(queued).Finally([&](Status) { seen = TraceId(); });
  blocker.Open();
  pool.Release();
  CHECK(cleaned.Get() == 1);
  CHECK(seen == 7);
}

TEST_CASE("One context hook without the other is rejected") {
  const ContextHooks both = TraceHooks();
  CHECK(RejectsField("context.install", [&] { Pool({.context = {.capture = both.capture}}); }));
  CHECK(RejectsField("context.capture", [&] { Pool({.context = {.install = both.install}}); }));
}

}  // namespace
}  // namespace jobpool::test
