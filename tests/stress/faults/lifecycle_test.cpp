// Running out of memory or threads is an error, and no crash, wherever threads are started: in the
// constructor, Tune, Reboot and growth (P11).

#include <doctest/doctest.h>

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <jobpool/jobpool.hpp>
#include <optional>

#include "stress/busy_workers.hpp"
#include "stress/faults/fault.hpp"
#include "stress/faults/tally.hpp"
#include "support/sync.hpp"

namespace jobpool::test {
namespace {

constexpr std::size_t kWorkers = 4;

struct Hooks {
  std::atomic<int> live_workers{0};
  std::atomic<int> errors{0};

  Options For(std::size_t workers, std::optional<std::size_t> min_workers) {
    return {.workers = workers,
            .min_workers = min_workers,
            .name = "a name too long for a small string",
            .on_error = [this](const std::exception_ptr&) { ++errors; },
            .on_worker_start = [this](std::size_t) { ++live_workers; },
            .on_worker_stop = [this](std::size_t) { --live_workers; }};
  }
};

// Also checks that every worker that started was stopped.
void ForEveryFault(const std::function<void(Fault&, Hooks&)>& scenario) {
  ForEveryShortage([&](Fault& fault) {
    Hooks hooks;
    scenario(fault, hooks);
    CHECK(hooks.live_workers == 0);
  });
}

constexpr std::optional<std::size_t> kMinWorkers[] = {std::nullopt, 0, 2};

TEST_CASE("P11: whichever allocation or thread start fails, construction is all or nothing") {
  for (const auto min_workers : kMinWorkers) {
    ForEveryFault([&](Fault& fault, Hooks& hooks) {
      std::optional<Pool> pool;
      if (!fault.Survives([&] { pool.emplace(hooks.For(kWorkers, min_workers)); })) return;
      CHECK(pool->Stats().threads == min_workers.value_or(kWorkers));
      ExpectEveryWorkerWorks(*pool);
    });
  }
}

TEST_CASE("P11: whichever allocation or thread start fails, Reboot is all or nothing") {
  for (const auto min_workers : kMinWorkers) {
    ForEveryFault([&](Fault& fault, Hooks& hooks) {
      Pool pool(hooks.For(kWorkers, min_workers));
      pool.Close();
      if (!fault.Survives([&] { pool.Reboot(); })) {
        CHECK(pool.JobQueue().Push([] {}) == Status::kClosed);
        CHECK(pool.Stats().threads == 0);
        CHECK(hooks.live_workers == 0);
        CHECK(pool.Release() == Status::kOk);
        pool.Reboot();
      }
      CHECK(pool.Stats().threads == min_workers.value_or(kWorkers));
      ExpectEveryWorkerWorks(pool);
    });
  }
}

TEST_CASE("P11: whichever allocation or thread start fails in Tune, it is reported") {
  ForEveryFault([](Fault& fault, Hooks& hooks) {
    Pool pool(hooks.For(1, std::nullopt));
    bool settled = false;
    const bool tuned = fault.Survives([&] {
      pool.Tune(kWorkers);
      settled = PollUntil([&] { return hooks.errors > 0 || hooks.live_workers == kWorkers; });
    });
    CHECK(settled == tuned);
    CHECK(pool.Cap() == (tuned ? kWorkers : 1));
    if (fault.resource() == Resource::kThreads) CHECK((hooks.errors > 0) == fault.HasStruck());
    ExpectEveryWorkerWorks(pool);
  });
}

TEST_CASE("P11: whichever allocation or thread start fails in growth, the pool carries on") {
  for (const std::size_t min_workers : {0U, 1U}) {
    ForEveryFault([&](Fault& fault, Hooks& hooks) {
      struct HeldJob : TalliedJob {
        Gate* gate;
        void operator()() const {
          gate->Wait();
          TalliedJob::operator()();
        }
      };
      Tally tally;
      Gate gate;
      Pool pool(hooks.For(kWorkers, min_workers));
      bool settled = true;
      fault.Survives([&] {
        while (tally.accepted < kWorkers &&
               pool.JobQueue().Push(HeldJob{TalliedJob(tally), &gate}) == Status::kOk) {
          ++tally.accepted;
        }
        settled = PollUntil([&] { return hooks.errors > 0 || pool.Running() == kWorkers; });
      });
      gate.Open();
      CHECK(settled);
      CHECK(pool.WaitIdle() == Status::kOk);
      tally.CheckNothingLost();
      if (min_workers > 0) CHECK(tally.without_thread == 0);
      if (fault.resource() == Resource::kThreads) CHECK(tally.accepted == kWorkers);
      ExpectEveryWorkerWorks(pool);
    });
  }
}

TEST_CASE("P11: with no worker and no thread to be had, every kind of job hears kNoThread") {
  Fault fault(Resource::kThreads, 1, true);
  Hooks hooks;
  Tally tally;
  Pool pool(hooks.For(kWorkers, 0));
  CHECK(fault.Survives([&] {
    CHECK(pool.JobQueue().Push(TalliedJob(tally)) == Status::kOk);
    CHECK(pool.Submit(TalliedJob(tally)).Wait() == Status::kNoThread);
    Batch<> batch(pool);
    CHECK(batch.Queue(TalliedJob(tally)) == Status::kOk);
    CHECK(batch.WaitAll() == Status::kNoThread);
    int elements[3] = {};
    CHECK(ForEach(pool, elements, [](int) {}) == Status::kNoThread);
    CHECK(Pipeline(
              pool, [] { return std::optional(1); }, [](int item) { return item; }, [](int) {}) ==
          Status::kNoThread);
    CHECK(pool.Release() == Status::kOk);
  }));
  CHECK(tally.without_thread == 3);
  CHECK(tally.ran == 0);
  CHECK(hooks.errors == 1);
}

TEST_CASE("P6: a pool drains, is cancelled and is released with no memory to be had") {
  for (const bool cancels : {false, true}) {
    Fault fault(Resource::kMemory, 1, true);
    Tally tally;
    Pool pool(kWorkers, 100);
    BusyWorkers busy(pool);
    for (int i = 0; i < 50; ++i) {
      pool.JobQueue().Push(TalliedJob(tally));
      pool.Submit(TalliedJob(tally));
    }
    CHECK(fault.Survives([&] {
      cancels ? pool.Cancel() : pool.Close();
      busy.Free();
      pool.Release();
    }));
    CHECK(tally.ran == (cancels ? 0 : 100));
    CHECK(pool.Stats().dropped == (cancels ? 100 : 0));
    CHECK(pool.Stats().threads == 0);
  }
}

}  // namespace
}  // namespace jobpool::test
