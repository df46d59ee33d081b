// A value for each worker.
#include <atomic>
#include <optional>
#include <stdexcept>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

// Its factory returns an OnDestruction.
using WatchedLocal = WorkerLocal<std::shared_ptr<void>>;
using WatchedFactory = std::function<std::shared_ptr<void>()>;

TEST_CASE("Each worker makes its own value on first use, and keeps it") {
  std::atomic<int> made = 0;
  Latch all_run(3);
  Pool pool(3);
  WorkerLocal indexes(pool, [&] {
    ++made;
    return WorkerIndex().value();
  });
  MeetAtBarrier(pool, 3);
  CHECK(made == 0);
  for (int i = 0; i < 30; ++i) {
    pool.Push(VoidJob([&] {
      all_run.ArriveAndWait();
      CHECK(indexes.Get() == WorkerIndex());
    }));
  }
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(made == 3);
}

TEST_CASE("A value need not be movable, and a lane's jobs, forks and hooks share it") {
  std::optional<WorkerLocal<std::atomic<int>>> counts;
  Pool pool({.workers = 1, .on_job_end = [&](const JobEnd&) { ++counts->Get(); }});
  counts.emplace(pool, [] { return std::atomic<int>(10); });
  Lane lane(pool);
  const VoidJob count = [&] { ++counts->Get(); };
  ForkJoin(lane, count, count);
  CHECK(pool.Submit(IntJob([&] { return counts->Get().load(); })).Get() == 13);
}

TEST_CASE("If the factory throws, so does Get, and the next call tries again") {
  int calls = 0;
  Pool pool(1);
  WorkerLocal<int> local(pool, IntJob([&] { return ++calls == 1 ? Throw{"not yet"}() : calls; }));
  RunInside(pool, [&] {
    CHECK_THROWS_WITH(local.Get(), "not yet");
    CHECK(local.Get() == 2);
    CHECK(local.Get() == 2);
  });
  CHECK_THROWS_AS(WorkerLocal<int>(pool, IntJob()), std::invalid_argument);
}

TEST_CASE("Get on a thread that is not one of the pool's workers is a logic_error") {
  Pool pool(1);
  Pool other(1);
  WorkerLocal<int> local(pool, IntJob(Return{1}));
  const VoidJob get = [&] { CHECK_THROWS_AS(local.Get(), std::logic_error); };
  get();
  RunInside(other, get);
  const IfDropped job{[&](Status) { get(); }};
  CHECK(pool.Submit(job, {.start_by = 0s, .start_after = kDistant}).Wait() == Status::kExpired);
}

TEST_CASE("A caller that helps uses the value of the worker whose place it has") {
  Pool pool({.workers = 1, .callers_help = true});
  WorkerLocal<int> local(pool, IntJob(Return{0}));
  const IntJob count = [&] { return ++local.Get(); };
  for (int i = 1; i < 100; i += 2) {
    CHECK(pool.Submit(count).Get() == i);
    CHECK(pool.Submit(count).Wait(kDistant) == Status::kOk);
  }
  CHECK_THROWS_AS(local.Get(), std::logic_error);
}

TEST_CASE("Values are destroyed on their worker when it stops, after the hook and newest first") {
  Log<std::string> events;
  Options options{.workers = 1, .on_worker_stop = [&](std::size_t) { events.Add("hook"); }};
  bool retires = false;
  SUBCASE("At Release") {}
  SUBCASE("When it retires") {
    options.min_workers = 0;
    options.idle_timeout = 100us;
    retires = true;
  }
  Pool pool(options);
  const auto factory = [&](const char* name) -> WatchedFactory {
    return [&events, name] {
      return OnDestruction([&events, name, thread = std::this_thread::get_id()] {
        CHECK(std::this_thread::get_id() == thread);
        events.Add(name);
      });
    };
  };
  WatchedLocal newer(pool, factory("newer"));
  WatchedLocal older(pool, factory("older"));
  for (int life = 0; life < 2; ++life) {
    RunInside(pool, [&] {
      older.Get();
      newer.Get();
    });
    CHECK((retires ? AwaitWorkers(pool, 0) : pool.Release() == Status::kOk));
    if (life == 0) pool.Reboot();
  }
  CHECK(events.Items() == Strings{"hook", "newer", "older", "hook", "newer", "older"});
}

TEST_CASE("Values are destroyed with the WorkerLocal, once, even as their workers retire") {
  std::atomic<int> live = 0;
  const WatchedFactory factory = [&] {
    ++live;
    return OnDestruction([&] { --live; });
  };
  Options options{.workers = 2};
  SUBCASE("The workers stay") {}
  SUBCASE("The workers retire") {
    options.min_workers = 0;
    options.idle_timeout = 1us;
  }
  Pool pool(options);
  for (int round = 0; round < Rounds(100); ++round) {
    {
      WatchedLocal local(pool, factory);
      RunInside(pool, [&] {
        local.Get();
        CHECK(live == 1);
      });
    }
    CHECK(live == 0);
  }
}

TEST_CASE("A WorkerLocal that names no pool lasts through the drains of those declared after it") {
  std::atomic<int> made = 0;
  std::atomic<int> live = 0;
  WatchedLocal local(WatchedFactory([&] {
    ++made;
    ++live;
    return OnDestruction([&] { --live; });
  }));
  {
    Pool first(1);
    Pool second(1);
    for (Pool* pool : {&first, &second}) {
      pool->Pause();
      for (int i = 0; i < 3; ++i) pool->Push(VoidJob([&] { local.Get(); }));
    }
  }
  CHECK(made == 2);
  CHECK(live == 0);
  CHECK_THROWS_AS(local.Get(), std::logic_error);
  CHECK_THROWS_AS(WorkerLocal<int>{IntJob()}, std::invalid_argument);
}

TEST_CASE("Pool::WorkerIndex is empty on any thread but that pool's workers") {
  Pool pool({.workers = 2, .callers_help = true});
  Pool other(1);
  CHECK(!pool.WorkerIndex());
  RunInside(pool, [&] {
    CHECK(pool.WorkerIndex() == WorkerIndex().value());
    CHECK(!other.WorkerIndex());
  });
  CHECK(!pool.WorkerIndex());
}

TEST_CASE("A WorkerLocal may outlive its pool") {
  bool destroyed = false;
  std::optional<Pool> pool(std::in_place, 1);
  WatchedLocal local(*pool,
                     WatchedFactory([&] { return OnDestruction([&] { destroyed = true; }); }));
  RunInside(*pool, [&] { local.Get(); });
  pool.reset();
  CHECK(destroyed);
  CHECK_THROWS_AS(local.Get(), std::logic_error);
}

}  // namespace
}  // namespace jobpool::test
