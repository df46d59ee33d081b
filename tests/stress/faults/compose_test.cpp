// No job is lost and nothing crashes when the Nth allocation fails in a continuation, a join, a
// task or a stream (P1, P11). This also checks what a stream holds.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "stress/busy_workers.hpp"
#include "stress/faults/fault.hpp"
#include "stress/faults/heap.hpp"
#include "stress/faults/tally.hpp"

// NOLINTBEGIN(bugprone-use-after-move): what a failed call leaves with its caller is checked.

namespace jobpool::test {
namespace {

// It is too large for the memory that a pool keeps for tickets, so each push allocates.
struct BulkyJob : TalliedJob {
  using TalliedJob::TalliedJob;
  std::array<char, 4096> ballast{};
};

// Every job that was accepted has ended, and the pool still works.
void CheckPoolIsWhole(Pool& pool) {
  CHECK(pool.WaitIdle() == Status::kOk);
  const PoolStats stats = pool.Stats();
  CHECK(stats.accepted == stats.succeeded + stats.failed + stats.dropped);
  ExpectEveryWorkerWorks(pool);
}

std::vector<Future<void>> SubmitTallied(Pool& pool, Tally& tally, std::size_t count) {
  std::vector<Future<void>> futures;
  for (; futures.size() < count; ++tally.accepted)
    futures.push_back(pool.Submit(TalliedJob(tally)));
  return futures;
}

TEST_CASE("P11: a Then without memory leaves its future and its job with the caller") {
  for (const bool same_pool : {true, false}) {
    ForEveryN(Resource::kMemory, [&](Fault& fault) {
      Tally tally;
      Pool pool(1);
      Pool other(1);
      BusyWorkers busy(pool);
      Future<void> future = std::move(SubmitTallied(pool, tally, 1).front());
      for (int link = 0; link < 3; ++link) {
        BulkyJob job(tally);
        const bool pushed = fault.Survives(
            [&] { future = std::move(future).Then(same_pool ? pool : other, std::move(job)); });
        tally.accepted += pushed ? 1 : 0;
        CHECK(job.Untouched() != pushed);
      }
      busy.Free();
      CHECK(future.Wait() == Status::kOk);
      tally.CheckNothingLost();
      CheckPoolIsWhole(pool);
      CheckPoolIsWhole(other);
    });
  }
}

TEST_CASE("P11: a WhenAll without memory throws or fails, and its inputs still run") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    std::atomic<int> ran{0};
    Pool pool(1);
    BusyWorkers busy(pool);
    std::vector<Future<int>> inputs;
    while (inputs.size() < 3) inputs.push_back(pool.Submit([&] { return ++ran; }));
    std::vector<int> values;
    const bool joined = fault.Survives([&] {
      Future<std::vector<int>> all = WhenAll(std::move(inputs));
      busy.Free();
      values = all.Get();
      WhenAll(std::vector<Future<int>>()).Get();
    });
    busy.Free();
    CheckPoolIsWhole(pool);
    CHECK(ran == 3);
    if (joined) CHECK(values == std::vector{1, 2, 3});
  });
}

TEST_CASE("P11: a WhenAny without memory throws, or has its winner") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Tally tally;
    Pool pool(1);
    BusyWorkers busy(pool);
    std::vector<Future<void>> inputs = SubmitTallied(pool, tally, 2);
    inputs.back() = std::move(inputs.back()).Then(TalliedJob(tally));
    Future<First<void>> any;
    const bool joined = fault.Survives([&] {
      any = WhenAny(std::move(inputs));
      busy.Free();
      any.Wait();
    });
    busy.Free();
    if (joined) CHECK(any.Get().index == 0);
    CheckPoolIsWhole(pool);
    CHECK(tally.ran + pool.Stats().dropped == 3);
  });
}

TEST_CASE("P11: a worker's wait for a chain may fail for want of memory, and can be repeated") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Tally tally;
    Pool pool(1);
    const auto wait = [&] {
      Future<void> chain = WhenAll(SubmitTallied(pool, tally, 2)).Then(TalliedJob(tally));
      fault.Survives([&] { chain.Wait(); });
      return chain.Wait();
    };
    CHECK(pool.Submit(wait).Get() == Status::kOk);
    CHECK(tally.ran == 3);
  });
}

Task<> VisitEveryPlace(Pool& pool, Lane& lane, Pool& other, Tally& tally) {
  using std::chrono::microseconds;
  for (Pool* const place : {&pool, &other}) {
    Future<void> future = place->Submit(BulkyJob(tally));
    ++tally.accepted;
    co_await future;
    co_await Sleep(*place, microseconds(50));
  }
  co_await ResumeOn(lane);
  co_await ResumeOn(pool);
}

TEST_CASE("P11: a task without memory is not accepted, or its co_await throws") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Tally tally;
    Pool pool(1);
    Pool other(1);
    Lane lane(pool);
    const auto capture = std::make_shared<int>();
    fault.Survives([&] {
      pool.Submit([&, capture] { return VisitEveryPlace(pool, lane, other, tally); }).Get();
    });
    CHECK(capture.use_count() == 1);
    CheckPoolIsWhole(pool);
    CheckPoolIsWhole(other);
    tally.CheckNothingLost();
  });
}

// A token's callback has nobody to throw to.
TEST_CASE("P11: cancelling a task without memory ends it, at the latest when its input does") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Tally tally;
    Pool pool(1);
    Pool other(1);
    BusyWorkers busy(other);
    std::stop_source stop;
    Future<void> input = WhenAll(SubmitTallied(other, tally, 2)).Then(TalliedJob(tally));
    const auto task = [&]() -> Task<> { co_await input; };
    Future<void> future = pool.Submit(task, {.stop = stop.get_token()});
    pool.Submit(TalliedJob(tally)).Wait();  // The task has left the only worker.
    CHECK(fault.Survives([&] { stop.request_stop(); }));
    busy.Free();
    const Status status = future.Wait();
    CHECK((status == Status::kCancelled || fault.HasStruck()));
    if (status != Status::kOk) CHECK_THROWS(future.Get());
    CheckPoolIsWhole(pool);
    CheckPoolIsWhole(other);
  });
}

// Sends `count` items, which each own a share of `value`, through every kind of stage.
Status StreamShares(Pool& pool, const std::shared_ptr<int>& value, std::size_t count,
                    const std::function<void()>& on_item) {
  using Share = std::shared_ptr<int>;
  return Stream(pool, [&] { return count-- != 0 ? std::optional(value) : std::nullopt; })
      .Map([](Share share, const std::stop_token& /*token*/) { return share; }, {.workers = 1})
      .Filter([](const Share& share) { return share != nullptr; })
      .Serial([](Share share) { return share; })
      .Run([&](const Share& /*share*/) { on_item(); });
}

TEST_CASE("P11: a stream without memory throws, and has destroyed its items") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    // With a lasting fault several jobs may fail, and only the first exception is thrown.
    Pool pool({.workers = 2, .on_error = [](const std::exception_ptr& /*error*/) {}});
    const auto value = std::make_shared<int>();
    std::size_t sunk = 0;
    Status status = Status::kFailed;
    if (fault.Survives([&] { status = StreamShares(pool, value, 20, [&] { ++sunk; }); })) {
      CHECK(status == Status::kOk);
      CHECK(sunk == 20);
    }
    CHECK(value.use_count() == 1);
    CheckPoolIsWhole(pool);
  });
}

TEST_CASE("A stream's memory does not grow with its items") {
  constexpr std::size_t kItems = 200'000;
  Pool pool(2);
  const std::size_t before = CountHeap().live_bytes;
  std::size_t most = before;
  const auto measure = [&] { most = std::max(most, CountHeap().live_bytes); };
  CHECK(StreamShares(pool, std::make_shared<int>(), kItems, measure) == Status::kOk);
  // Timing decides whether the pool makes its outboxes and lineup, so two runs cannot be compared.
  // All of that, and the window, come to less than this on any number of CPUs.
  CHECK(most - before < kItems * 3 / 2);
}

}  // namespace
}  // namespace jobpool::test

// NOLINTEND(bugprone-use-after-move)
