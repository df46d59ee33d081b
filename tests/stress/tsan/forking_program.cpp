// ThreadSanitizer finds no race in a correct program that forks, or whose callers help (P12). It is
// built and run as user_program.cpp is.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <jobpool/jobpool.hpp>
#include <string>
#include <thread>
#include <vector>

#include "stress/expect.hpp"
#include "stress/tsan/payloads.hpp"
#include "support/sync.hpp"

namespace jobpool::test {
namespace {

using Branch = std::function<void()>;

// Two threads meet here, and the sanitizer does not count that as synchronisation.
class UnorderedMeeting {
 public:
  void Attend() {
    arrived_.fetch_add(1, std::memory_order_relaxed);
    EXPECT(PollUntil([this] { return arrived_.load(std::memory_order_relaxed) >= 2; }));
  }

 private:
  std::atomic<int> arrived_{0};
};

// Neither branch begins before `second` has been stolen.
void ForkApart(Pool& pool, const Branch& first, const Branch& second) {
  UnorderedMeeting meeting;
  ForkJoin(
      pool, [&] { meeting.Attend(), first(); }, [&] { meeting.Attend(), second(); });
}

// Each fork's owner writes what both branches read, and reads what they wrote.
std::string Tree(Pool& pool, int depth, const std::string& given) {
  if (depth == 0) return given;
  const std::string passed = given + 'y';
  std::array<std::string, 2> halves;
  const auto half = [&](std::size_t i) { halves[i] = Tree(pool, depth - 1, passed); };
  ForkJoin(pool, std::bind_front(half, 0U), std::bind_front(half, 1U));
  EXPECT(halves[0] == halves[1]);
  return halves[1];
}

void Forks(Pool& pool) {
  long value = 0;
  ForkApart(
      pool, [] {},
      [&] {
        ++value;
        ForkApart(
            pool, [] {}, [&] { ++value; });
        ++value;
      });
  EXPECT(value == 3);
  EXPECT(Tree(pool, 7, Text()).size() == Text().size() + 7);
}

// Only the deque orders this write before the thief's read: the fork that it follows has already
// told the pool of the deque, and the thief is held until the second fork has been offered.
void ForkWithoutTheLock(Pool& pool) {
  UnorderedMeeting offered;
  UnorderedMeeting stolen;
  long value = 0;
  const Branch write_and_fork = [&] {
    value = 1;
    ForkJoin(
        pool, [&] { offered.Attend(), stolen.Attend(); }, [&] { ++value, stolen.Attend(); });
  };
  ForkApart(pool, write_and_fork, [&] { offered.Attend(); });
  EXPECT(value == 2);
}

void Loops(Pool& pool) {
  std::vector<std::string> texts(600);
  UnorderedMeeting meeting;
  For(pool, 0, texts.size(), [&](std::size_t i) {
    meeting.Attend();
    texts[i] = std::to_string(i * i % 601) + Text();
  });
  Sort(pool, texts);
  EXPECT(std::ranges::is_sorted(texts));
  EXPECT(Reduce(pool, texts, Text(), std::plus()).ends_with(texts.back()));
}

void Exceptions(Pool& pool) {
  const Branch fail = [] { throw Failure(); };
  const Branch pass = [] {};
  ExpectFailure([&] { ForkApart(pool, pass, fail); });
  ExpectFailure([&] { ForkApart(pool, fail, pass); });
  ExpectFailure([&] { ForkApart(pool, fail, fail); });
  UnorderedMeeting meeting;
  ExpectFailure([&] { For(pool, 0, 100, [&](int) { meeting.Attend(), fail(); }); });
}

// A slot for each index passes between the worker and every caller that borrows its place.
void ShareIndexes(Pool& pool) {
  constexpr int kRounds = 10;
  std::vector<int> slots(pool.Cap());
  const Branch count = [&] { ++slots[WorkerIndex().value()]; };
  const auto call = [&] {
    for (int i = 0; i < kRounds; ++i) {
      ForkJoin(pool, count, count);
      pool.Submit(count).Get();
      Batch<> batch(pool);
      batch.Queue(count);
      batch.WaitAll();
      pool.Push(count);
      pool.Push(count);
      pool.WaitIdle();
    }
  };
  {
    const std::jthread other(call);
    call();
  }
  int sum = 0;
  for (const int slot : slots) sum += slot;
  EXPECT(sum == 2 * 6 * kRounds);
}

void UseForks(Options options) {
  options.on_error = [](const std::exception_ptr& error) {
    ExpectFailure([&] { std::rethrow_exception(error); });
  };
  Pool pool(options);
  for (const auto use : {Forks, ForkWithoutTheLock, Loops, Exceptions, ShareIndexes}) use(pool);
}

long raced_on = 0;

// Both branches are running before either writes, and neither ends before both have written.
void RaceTwoBranches() {
  Pool pool({.workers = 2, .callers_help = true});
  std::array<UnorderedMeeting, 2> steps;
  ForkApart(
      pool, [&] { ++raced_on, steps[0].Attend(), steps[1].Attend(); },
      [&] { steps[0].Attend(), ++raced_on, steps[1].Attend(); });
}

}  // namespace
}  // namespace jobpool::test

int main(int argc, char** /*argv*/) {
  using namespace std::chrono_literals;
  if (argc > 1) {
    jobpool::test::RaceTwoBranches();
    return 0;
  }
  for (int round = 0; round < 6; ++round) {
    const bool helps = round % 2 == 0;
    jobpool::test::UseForks({.workers = 2, .callers_help = helps});
    jobpool::test::UseForks(
        {.workers = 4, .min_workers = 0, .idle_timeout = 50us, .callers_help = helps});
  }
}
