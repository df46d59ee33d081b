// Waits that run jobs, nested far deeper than a thread's stack would hold.
#include <jobpool/coroutine.hpp>
#include <optional>

#include "api/fixtures.hpp"
#include "api/task_fixtures.hpp"

#if defined(_MSC_VER)
#include <malloc.h>
#define JOBPOOL_TEST_ALLOCA _alloca
#define JOBPOOL_TEST_NOINLINE __declspec(noinline)
#else
#define JOBPOOL_TEST_ALLOCA __builtin_alloca
#define JOBPOOL_TEST_NOINLINE [[gnu::noinline]]
#endif

// Elsewhere a thread gets no more stack, and stress/process/endless_recursion.cpp checks the drop.
#if defined(__x86_64__) || defined(__aarch64__) || defined(__ARM_EABI__) || defined(_WIN32)

namespace jobpool::test {
namespace {

// ThreadSanitizer keeps the whole call stack of each allocation, so its memory grows with the
// square of the depth. Under a sanitizer a few large frames fill the stack instead.
#ifdef JOBPOOL_TEST_SANITIZED
constexpr int kDepth = 150;
constexpr std::size_t kPadding = std::size_t{16} * 1024;
#else
constexpr int kDepth = 100'000;
constexpr std::size_t kPadding = 1;
#endif
constexpr std::size_t kSmallStack = std::size_t{256} * 1024;

// An array would not do, because AddressSanitizer may move that off the stack.
template <std::invocable Call>
auto WithPadding(Call call) {
  *static_cast<volatile char*>(JOBPOOL_TEST_ALLOCA(kPadding)) = 0;
  return call();
}

// On one worker, each job calls `run_and_wait` to have the next one run.
void CheckNests(const std::function<void(Pool&, const IntJob&)>& run_and_wait) {
  Pool pool({.workers = 1, .stack_size = kSmallStack});
  int depth = 0;
  int deepest = 0;
  const IntJob descend = [&] {
    deepest = ++depth;
    if (depth < kDepth) WithPadding([&] { run_and_wait(pool, descend); });
    return --depth;
  };
  RunInside(pool, descend);
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(deepest == kDepth);
  CHECK(pool.Stats().dropped == 0);
  CheckBooks(pool);
}

// Makes futures that each get the one before, and gets the last.
int GetChain(Pool& pool, const IntJob& first) {
  std::vector<Future<int>> links(kDepth);
  links.front() = pool.Submit(first);
  for (std::size_t i = 1; i < links.size(); ++i) {
    links[i] = pool.Submit(
        IntJob([&before = links[i - 1]] { return WithPadding([&] { return before.Get() + 1; }); }));
  }
  return links.back().Get();
}

TEST_CASE("P7: a deep chain of futures finishes on one worker, time after time") {
  for (const std::size_t stack_size : {std::size_t{0}, kSmallStack}) {
    Pool pool({.workers = 1, .stack_size = stack_size});
    for (int round = 0; round < 2; ++round) {
      RunInside(pool, [&] { CHECK(GetChain(pool, Return{1}) == kDepth); });
    }
    CheckBooks(pool);
  }
}

TEST_CASE("P8: an exception passes along a deep chain of futures") {
  Pool pool({.workers = 1, .stack_size = kSmallStack});
  RunInside(pool, [&] { CHECK_THROWS_WITH(GetChain(pool, Throw{"first"}), "first"); });
  CHECK(pool.Stats().failed == kDepth);
}

TEST_CASE("P7: deep nesting through Future::Wait") {
  CheckNests([](Pool& pool, const IntJob& job) { pool.Submit(job).Wait(); });
}

TEST_CASE("P7: deep nesting through Batch::WaitAll") {
  CheckNests([](Pool& pool, const IntJob& job) {
    Batch<int> batch(pool);
    batch.Queue(job);
    batch.WaitAll();
  });
}

TEST_CASE("P7: deep nesting through Batch::Results") {
  CheckNests([](Pool& pool, const IntJob& job) {
    Batch<int> batch(pool);
    batch.Queue(job);
    batch.Results().begin()->Get();
  });
}

TEST_CASE("P7: deep nesting through a batch's window") {
  CheckNests([](Pool& pool, const IntJob& job) {
    Batch<int> batch(pool, {.window = 1});
    batch.Queue(job);
    batch.Queue(Return{0});
  });
}

TEST_CASE("P7: deep nesting through a batch's destructor") {
  CheckNests([](Pool& pool, const IntJob& job) { Batch<int>(pool).Queue(job); });
}

TEST_CASE("P7: deep nesting through Pipeline") {
  CheckNests([](Pool& pool, const IntJob& job) {
    std::optional<int> only_item = 0;
    const auto source = [&] { return std::exchange(only_item, std::nullopt); };
    const auto work = [&](int) { return job(); };
    Pipeline(pool, source, work, [](int) {});
  });
}

// Makes the call with `size` more bytes of the stack in use.
JOBPOOL_TEST_NOINLINE int WithStackUsed(std::size_t size, const IntJob& call) {
  auto* const used = static_cast<volatile char*>(JOBPOOL_TEST_ALLOCA(size));
  for (std::size_t end = size; end != 0; end -= 1024) used[end - 1] = 0;
  return call() + used[size - 1];
}

TEST_CASE("P7: the first nested job gets more stack too, if its waiter has used most of it") {
  Pool pool({.workers = 1, .stack_size = kSmallStack});
  const IntJob inner = [] { return WithStackUsed(kSmallStack / 2, Return{7}); };
  const IntJob wait = [&] { return pool.Submit(inner).Get(); };
  CHECK(pool.Submit([&] { return WithStackUsed(kSmallStack / 16 * 13, wait); }).Get() == 7);
}

Eager CancelWhenDropped(Future<int>& awaited, Future<int>& next) {
  try {
    co_await awaited;
    co_return;
  } catch (const Error& error) {
    CHECK(error.status() == Status::kCancelled);
  }
  WithPadding([&] { return next.Cancel(); });
}

TEST_CASE("A deep chain of coroutines, each of which cancels what the next awaits, ends") {
  Pool pool({.workers = 1, .stack_size = kSmallStack});
  RunInside(pool, [&] {
    std::vector<Future<int>> links(kDepth);
    for (Future<int>& link : links) link = pool.Submit(Return{0});
    for (std::size_t i = 1; i < links.size(); ++i) CancelWhenDropped(links[i - 1], links[i]);
    CHECK(links.front().Cancel());
  });
  CHECK(pool.Stats().dropped == kDepth);
}

}  // namespace
}  // namespace jobpool::test

#endif
