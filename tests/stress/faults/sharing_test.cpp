// No job is lost and nothing crashes when the Nth allocation or thread start fails for a promise, a
// shared future, a flight or a semaphore (P1, P11).

#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <jobpool/jobpool.hpp>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "stress/busy_workers.hpp"
#include "stress/faults/fault.hpp"

// NOLINTBEGIN(bugprone-use-after-move): what a failed call leaves with its caller is checked.

namespace jobpool::test {
namespace {

// It is too large for the memory that a pool keeps for tickets, so each future allocates.
using BulkyValue = std::array<char, 4096>;

BulkyValue MakeBulkyValue() { return {'x'}; }
char FirstByteOf(const BulkyValue& value) { return value[0]; }

TEST_CASE("P11: a promise or a reader without memory throws, and the other readers get the value") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool(1);
    std::optional<Promise<BulkyValue>> promise;
    if (!fault.Survives([&] { promise.emplace(pool); })) return;
    const SharedFuture<BulkyValue> shared = promise->GetFuture().Share();
    std::array<Future<char>, 3> readers;
    for (Future<char>& reader : readers) fault.Survives([&] { reader = shared.Then(FirstByteOf); });
    CHECK(fault.Survives([&] { promise->Set(MakeBulkyValue()); }));
    for (Future<char>& reader : readers) CHECK((!reader.Valid() || reader.Get() == 'x'));
  });
}

TEST_CASE("P11: a promise's losers are cancelled though no chore thread can start") {
  for (const Resource resource : {Resource::kMemory, Resource::kThreads}) {
    ForEveryN(resource, [](Fault& fault) {
      Pool pool(1);
      Promise<> winner(pool);
      Promise<> loser(pool);
      std::vector<Future<void>> both(2);
      both[0] = winner.GetFuture();
      both[1] = loser.GetFuture();
      const Future<First<void>> any = WhenAny(std::move(both));
      CHECK(fault.Survives([&] { winner.Set(), any.Wait(); }));
      CHECK(loser.Token().stop_requested());
    });
  }
}

TEST_CASE("P11: a Finally or a Flatten without memory leaves its future with the caller") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    std::atomic<int> calls = 0;
    Pool pool(1);
    BusyWorkers busy(pool);
    Future<Future<BulkyValue>> outer = pool.Submit([&] { return pool.Submit(MakeBulkyValue); });
    Future<BulkyValue> flat;
    if (!fault.Survives([&] { flat = std::move(outer).Flatten(); })) {
      flat = std::move(outer).Flatten();
    }
    const bool added = fault.Survives(
        [&] { flat = std::move(flat).Finally([&](Status /*status*/) { ++calls; }); });
    busy.Free();
    CHECK(flat.Get()[0] == 'x');
    CHECK(calls == (added ? 1 : 0));
  });
}

TEST_CASE("P11: a flight without memory throws, and leaves its key free") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool(1);
    SingleFlight<std::string, BulkyValue> flights;
    const std::string key(100, 'k');
    const std::stop_source stop;
    const PushOptions options{.stop = stop.get_token(), .key = 1};
    BusyWorkers busy(pool);
    fault.Survives([&] { flights.Submit(pool, key, MakeBulkyValue, options); });
    const SharedFuture<BulkyValue> again = flights.Submit(pool, key, MakeBulkyValue);
    busy.Free();
    CHECK(again.Get()[0] == 'x');
  });
}

TEST_CASE("P11: an Acquire without memory throws, and loses no permit") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool(1);
    std::optional<Semaphore> semaphore;
    if (!fault.Survives([&] { semaphore.emplace(pool, 2); })) return;
    std::array<Future<Semaphore::Permit>, 4> requests;
    for (auto& request : requests) fault.Survives([&] { request = semaphore->Acquire(); });
    CHECK(fault.Survives([&] { requests = {}; }));
    CHECK(semaphore->Available() == 2);
  });
}

}  // namespace
}  // namespace jobpool::test

// NOLINTEND(bugprone-use-after-move)
