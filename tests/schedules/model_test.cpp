// Litmus tests of the scheduler's memory model: it allows what C++ allows, and no more.
#include <sys/wait.h>
#include <unistd.h>
#include <os/lock.hpp>
#include <os/mutex.hpp>
#include <os/raw_atomic.hpp>

#include "checked.hpp"
#include "scenario.hpp"
#include "strategy.hpp"
#include "weakening.hpp"

#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>

// Doctest has a macro of the same name, and neither is used here.
#undef SCENARIO
#include <doctest/doctest.h>

namespace schedules {
namespace {

using Atomic = jobpool::os::RawAtomic<int>;
using Outcomes = std::set<int>;
using jobpool::os::Lock;
using jobpool::os::Mutex;

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr auto kAcquire = std::memory_order_acquire;
constexpr auto kRelease = std::memory_order_release;

// What a litmus test saw, with a decimal digit for each load.
int outcome = 0;

Outcomes Search(void (*litmus)()) {
  Outcomes outcomes;
  Exhaustive search(4);
  do {
    RunSchedule("litmus", litmus, 2, search);
    outcomes.insert(outcome);
  } while (search.Next());
  return outcomes;
}

// Whether some schedule has a data race. That ends the process, so a child does the search.
bool Races(void (*litmus)(), const std::string& weakened = {}) {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    dup2(ends[1], STDERR_FILENO);
    if (!weakened.empty() && !Weaken(weakened)) std::_Exit(2);
    Search(litmus);
    std::_Exit(0);
  }
  close(ends[1]);
  std::string said;
  for (char letter = 0; read(ends[0], &letter, 1) == 1;) said += letter;
  close(ends[0]);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  const bool raced = said.starts_with("FAILED litmus: a data race");
  REQUIRE_MESSAGE((raced || status == 0), said);
  return raced;
}

template <std::memory_order kStore, std::memory_order kLoad>
void PassAtomic() {
  Atomic data(0), flag(0);
  const Thread writer([&] { data.store(1, kRelaxed), flag.store(1, kStore); });
  const int raised = flag.load(kLoad);
  outcome = 10 * raised + data.load(kRelaxed);
}

TEST_CASE("a message can be behind its flag, unless a release meets an acquire") {
  CHECK(Search(PassAtomic<kRelaxed, kRelaxed>) == Outcomes{0, 1, 10, 11});
  CHECK(Search(PassAtomic<kRelease, kRelaxed>) == Outcomes{0, 1, 10, 11});
  CHECK(Search(PassAtomic<kRelaxed, kAcquire>) == Outcomes{0, 1, 10, 11});
  CHECK(Search(PassAtomic<kRelease, kAcquire>) == Outcomes{0, 1, 11});
}

template <std::memory_order kStore, std::memory_order kLoad>
void PassPlain() {
  Checked<int> data;
  Atomic flag(0);
  const Thread writer([&] { data.Set(1), flag.store(1, kStore); });
  if (flag.load(kLoad) == 1) data.Get();
}

TEST_CASE("a plain message is raced for, unless a release meets an acquire") {
  CHECK(Races(PassPlain<kRelease, kRelaxed>));
  CHECK(Races(PassPlain<kRelaxed, kAcquire>));
  CHECK_FALSE(Races(PassPlain<kRelease, kAcquire>));
}

TEST_CASE("a release does not cover what comes after it") {
  CHECK(Races([] {
    Checked<int> data;
    Atomic flag(0);
    const Thread writer([&] { flag.store(1, kRelease), data.Set(1); });
    if (flag.load(kAcquire) == 1) data.Get();
  }));
}

TEST_CASE("two threads can each miss the other's store") {
  const auto buffer_stores = [] {
    Atomic x(0), y(0);
    int theirs = 0;
    Thread other([&] { x.store(1, kRelease), theirs = y.load(kAcquire); });
    y.store(1, kRelease);
    const int mine = x.load(kAcquire);
    other.Join();
    outcome = 10 * mine + theirs;
  };
  CHECK(Search(buffer_stores) == Outcomes{0, 1, 10, 11});
}

TEST_CASE("a thread's loads of one atomic never go back") {
  const auto read_twice = [] {
    Atomic x(0);
    const Thread writer([&] { x.store(1, kRelaxed), x.store(2, kRelaxed); });
    const int first = x.load(kRelaxed);
    outcome = 10 * first + x.load(kRelaxed);
  };
  CHECK(Search(read_twice) == Outcomes{0, 1, 2, 11, 12, 22});
}

TEST_CASE("a load does not go back past one that happens before it") {
  const auto relay = [] {
    Atomic x(0), relayed(0);
    const Thread writer([&] { x.store(1, kRelaxed); });
    const Thread reader([&] { relayed.store(x.load(kRelaxed), kRelease); });
    const int heard = relayed.load(kAcquire);
    outcome = 10 * heard + x.load(kRelaxed);
  };
  CHECK(Search(relay) == Outcomes{0, 1, 11});
}

TEST_CASE("a read-modify-write is never stale") {
  const auto count = [] {
    Atomic x(0);
    Thread other([&] { x.fetch_add(1, kRelaxed); });
    x.fetch_add(1, kRelaxed);
    other.Join();
    outcome = x.load(kRelaxed);
  };
  CHECK(Search(count) == Outcomes{2});
}

template <bool kModifies>
void PassThroughAThirdThread() {
  Checked<int> data;
  Atomic flag(0);
  const Thread writer([&] { data.Set(1), flag.store(1, kRelease); });
  const Thread third([&] {
    if (flag.load(kRelaxed) == 0) return;
    kModifies ? void(flag.exchange(2, kRelaxed)) : flag.store(2, kRelaxed);
  });
  if (flag.load(kAcquire) == 2) data.Get();
}

TEST_CASE("a read-modify-write continues a release sequence, and a store ends it") {
  CHECK_FALSE(Races(PassThroughAThirdThread<true>));
  CHECK(Races(PassThroughAThirdThread<false>));
}

template <std::memory_order kOrder>
void FreeByTheLastOwner() {
  auto* const owners = new Atomic(2);
  const auto leave = [&] {
    if (owners->fetch_sub(1, kOrder) == 1) delete owners;
  };
  const Thread other(leave);
  leave();
}

TEST_CASE("each use of an atomic must happen before its destruction") {
  CHECK(Races(FreeByTheLastOwner<kRelease>));
  CHECK_FALSE(Races(FreeByTheLastOwner<std::memory_order_acq_rel>));
}

template <std::memory_order kOrder>
void PublishAnAtomic() {
  std::optional<Atomic> made;
  Atomic flag(0);
  const Thread maker([&] { made.emplace(0), flag.store(1, kOrder); });
  if (flag.load(kAcquire) == 1) made->load(kRelaxed);
}

TEST_CASE("an atomic's construction must happen before each use") {
  CHECK(Races(PublishAnAtomic<kRelaxed>));
  CHECK_FALSE(Races(PublishAnAtomic<kRelease>));
}

TEST_CASE("a static atomic is zero at the start of each schedule") {
  const auto count = [] {
    static constinit Atomic x(0);
    const Thread other([] { x.fetch_add(1, kRelaxed); });
    outcome = x.fetch_add(1, kRelaxed);
  };
  CHECK(Search(count) == Outcomes{0, 1});
}

TEST_CASE("memory that is read must be handed back before it is used again") {
  CHECK(Races([] {
    std::optional<Checked<int>> cell(1);
    const Thread reader([&] { cell->Get(); });
    Settle();
    cell.emplace(2);
  }));
}

TEST_CASE("a start, a latch and a join each order") {
  CHECK_FALSE(Races([] {
    Checked<int> data(1);
    Latch read, written;
    Thread other([&] { data.Get(), read.CountDown(), written.Wait(), data.Set(3); });
    read.Wait();
    data.Set(2);
    written.CountDown();
    other.Join();
    data.Get();
  }));
}

TEST_CASE("WaitUntil lets stores arrive, and orders nothing") {
  const auto wait_for_a_store = [] {
    Atomic x(0);
    bool stored = false;
    const Thread writer([&] { x.store(1, kRelaxed), stored = true; });
    WaitUntil([&] { return stored; });
    outcome = x.load(kRelaxed);
  };
  CHECK(Search(wait_for_a_store) == Outcomes{1});
  CHECK(Races([] {
    Checked<int> data;
    bool written = false;
    const Thread writer([&] { data.Set(1), written = true; });
    WaitUntil([&] { return written; });
    data.Get();
  }));
}

template <bool kShareOne>
void WriteUnderNestedLocks() {
  Checked<int> data;
  Mutex outer, inner, unrelated;
  const Thread other([&] {
    const Lock lock(kShareOne ? inner : unrelated);
    data.Set(1);
  });
  const Lock first(outer);
  const Lock second(inner);
  data.Set(2);
}

TEST_CASE("a lock orders only its own holders") {
  CHECK_FALSE(Races(WriteUnderNestedLocks<true>));
  CHECK(Races(WriteUnderNestedLocks<false>));
}

constexpr int kPublishLine = __LINE__ + 1;
void Publish(Atomic& flag) { flag.exchange(1, std::memory_order_acq_rel); }

TEST_CASE("weakening takes one half from one place") {
  const auto pass = [] {
    Checked<int> data;
    Atomic flag(0);
    const Thread writer([&] { data.Set(1), Publish(flag); });
    if (flag.load(kAcquire) == 1) data.Get();
  };
  const std::string line = std::to_string(kPublishLine);
  CHECK(Races(pass, "model_test.cpp:" + line + ":raw:release"));
  CHECK_FALSE(Races(pass, "model_test.cpp:" + line + ":raw:acquire"));
  CHECK_FALSE(Races(pass, "model_test.cpp:" + line + ":Load:release"));
  CHECK_FALSE(Races(pass, "another.cpp:" + line + ":raw:release"));
}

}  // namespace
}  // namespace schedules
