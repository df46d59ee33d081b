// Semaphore: permits that come as futures.
#include <atomic>
#include <optional>

#include "api/sharing.hpp"

namespace jobpool::test::sharing {
namespace {

using Permit = Semaphore::Permit;

TEST_CASE("A semaphore gives out its permits, and takes them back with each Permit") {
  Pool pool(1);
  Semaphore semaphore(pool, 3);
  Permit two = semaphore.Acquire(2).Get();
  CHECK(two.Count() == 2);
  CHECK(semaphore.Available() == 1);
  Future<Permit> all = semaphore.Acquire(3);
  CHECK_FALSE(all.Ready());
  CHECK(semaphore.Acquire(0).Ready());
  two = {};
  CHECK(all.Ready());
  CHECK(semaphore.Available() == 0);
  all = {};
  CHECK(semaphore.Available() == 3);
}

TEST_CASE("A semaphore rejects no permits, and a request for more than there are") {
  Pool pool(1);
  CHECK(RejectsField("permits", [&] { const Semaphore none(pool, 0); }));
  Semaphore semaphore(pool, 2);
  CHECK(RejectsField("count", [&] { semaphore.Acquire(3); }));
}

TEST_CASE(
    "A semaphore serves by priority and then by age, and a small request passes no large one") {
  Pool pool(1);
  Semaphore semaphore(pool, 2);
  Permit held = semaphore.Acquire().Get();
  Ints order;
  const auto ask = [&](int name, std::size_t count, int priority) {
    semaphore.Acquire(count, priority).Then([&order, name](const Permit&) {
      order.push_back(name);
    });
  };
  ask(1, 2, 0);
  ask(2, 1, 0);
  ask(3, 2, 5);
  ask(4, 2, 5);
  CHECK(semaphore.Available() == 1);
  CHECK(semaphore.Acquire(1, 6).Ready());
  held = {};
  pool.WaitIdle();
  CHECK(order == Ints{3, 4, 1, 2});
}

TEST_CASE("When a large Acquire that is first in line is cancelled, those behind it go on") {
  Pool pool(1);
  Semaphore semaphore(pool, 3);
  const Permit held = semaphore.Acquire().Get();
  Future<Permit> large = semaphore.Acquire(3);
  const Future<Permit> second = semaphore.Acquire();
  const Future<Permit> third = semaphore.Acquire();
  CHECK(large.Cancel());
  CHECK(large.Wait() == Status::kCancelled);
  CHECK(second.Ready());
  CHECK(third.Ready());
}

TEST_CASE("Closing ends every Acquire that waits, and a drain still gives free permits inside") {
  Pool pool(1);
  Lane lane(pool);
  Semaphore semaphore(lane, 2);
  const Permit held = semaphore.Acquire().Get();
  const Future<Permit> large = semaphore.Acquire(2);
  const Future<Permit> small = semaphore.Acquire();
  VoidJob close;
  SUBCASE("the pool") {
    close = [&] { pool.Close(); };
  }
  SUBCASE("the lane") {
    close = [&] { lane.Close(); };
  }
  const VoidJob inside = [&] {
    close();
    CHECK(semaphore.Acquire().Wait() == Status::kOk);
    CHECK(semaphore.Acquire(2).Wait() == Status::kClosed);
  };
  lane.Submit(inside).Get();
  CHECK(large.Wait() == Status::kClosed);
  CHECK(small.Wait() == Status::kClosed);
  CHECK(semaphore.Acquire().Wait() == Status::kClosed);
  CHECK(semaphore.Available() == 1);
}

TEST_CASE("A semaphore works again after Reboot, with the permits that are still held") {
  Pool pool(1);
  Semaphore semaphore(pool, 1);
  Permit held = semaphore.Acquire().Get();
  pool.Release();
  pool.Reboot();
  const Future<Permit> next = semaphore.Acquire();
  CHECK_FALSE(next.Ready());
  held = {};
  CHECK(next.Wait() == Status::kOk);
}

TEST_CASE("A semaphore's destructor cancels its line, and a Permit outlives it and the pool") {
  Permit held;
  Pool pool(1);
  std::optional<Semaphore> semaphore(std::in_place, pool, 2);
  held = semaphore->Acquire().Get();
  const Future<Permit> large = semaphore->Acquire(2);
  const Future<Permit> small = semaphore->Acquire();
  semaphore.reset();
  CHECK(large.Wait() == Status::kCancelled);
  CHECK(small.Wait() == Status::kCancelled);
}

TEST_CASE("A long line of requests whose futures were dropped needs no stack") {
  Pool pool(1);
  Semaphore semaphore(pool, 1);
  Permit held = semaphore.Acquire().Get();
  for (int i = 0; i < LongChain(); ++i) semaphore.Acquire();
  held = {};
  CHECK(semaphore.Available() == 1);
}

TEST_CASE("A semaphore bounds tasks that hold no worker, and cancelling them loses no permit") {
  for (const std::size_t workers : {1U, 4U}) {
    Pool pool(workers, kUnlimited);
    Semaphore semaphore(pool, 3);
    std::atomic<int> holders = 0;
    const auto hold = [&]() -> Task<> {
      const Permit permit = co_await semaphore.Acquire();
      CHECK(++holders <= 3);
      const std::shared_ptr<void> leave = OnDestruction([&holders] { --holders; });
      co_await ResumeOn(pool);
    };
    std::vector<Future<void>> tasks(static_cast<std::size_t>(Rounds(2000)));
    for (Future<void>& task : tasks) task = pool.Submit(hold);
    for (std::size_t i = 0; i < tasks.size(); i += 3) tasks[tasks.size() - 1 - i].Cancel();
    pool.WaitIdle();
    CHECK(semaphore.Available() == 3);
  }
}

}  // namespace
}  // namespace jobpool::test::sharing
