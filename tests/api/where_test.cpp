// Whatever takes a pool takes a lane, and then keeps to that lane's limit.
#include <algorithm>
#include <atomic>
#include <optional>
#include <type_traits>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

static_assert(std::is_convertible_v<Lane&, Where>);
static_assert(!std::is_convertible_v<const Lane&, Where>);
static_assert(!std::is_convertible_v<Lane, Where>);

// Counts the threads that are in Visit at once.
class Crowd {
 public:
  void Visit() {
    const int now = ++present_;
    for (int most = most_; now > most && !most_.compare_exchange_weak(most, now);) {
    }
    SleepFor(50us);  // It gives other workers the chance to join in.
    --present_;
  }
  int most() const { return most_; }

 private:
  std::atomic<int> present_ = 0;
  std::atomic<int> most_ = 0;
};

TEST_CASE("A lane, its queue, and a std::ref to either all name the lane") {
  Pool pool(1);
  Lane lane(pool);
  for (const Where where : {Where(lane), Where(lane.JobQueue()), Where(std::ref(lane)),
                            Where(std::ref(lane.JobQueue())), Where(std::ref(pool))}) {
    CHECK(Batch<>(where).Queue(Nothing{}) == Status::kOk);
  }
  CHECK(lane.Stats().succeeded == 4);
  CHECK(pool.Stats().succeeded == 5);
}

TEST_CASE("A batch on a lane has its results, and its Cancel drops held jobs") {
  Pool pool(2);
  Lane lane(pool, {.workers = 1});
  Batch<int> batch(lane, {.order = Order::kInput});
  for (const int i : Iota(5)) batch.Queue(Return{i}, {.priority = i, .key = i % 2});
  CHECK(batch.WaitAll() == Status::kOk);
  batch.Queue(Return{5}, {.key = 1, .start_after = kDistant});
  batch.Queue(Return{6}, {.key = 1});
  batch.Cancel();
  Ints values;
  for (auto&& result : batch.Results()) {
    values.push_back(result.status() == Status::kCancelled ? -1 : result.Get());
  }
  CHECK(values == Ints{0, 1, 2, 3, 4, -1, -1});
  CHECK(lane.Stats().accepted == 7);
  CheckBooks(lane);
}

TEST_CASE("PushMany to a lane keeps to its bound, and gives each job the options") {
  Ints order;
  std::vector<Append> jobs;
  for (const int i : Iota(10)) jobs.push_back({&order, i});
  Pool pool(3);
  Lane lane(pool, {.queue_capacity = 6});
  lane.Pause();
  const PushManyResult result = lane.JobQueue().PushMany(jobs, {.wait = 0s, .key = 1});
  CHECK(result.status == Status::kFull);
  CHECK(result.accepted == 6);
  lane.Resume();
  CHECK(lane.WaitIdle() == Status::kOk);
  CHECK(order == Iota(6));
}

TEST_CASE("Pipeline, the loops, ForkJoin, Reduce and Sort run in a lane, on at most its workers") {
  Crowd crowd;
  Pool pool(5);
  Lane lane(pool, {.workers = 2});
  Ints numbers = Iota(60);
  const auto visit = [&](int number) {
    crowd.Visit();
    return number;
  };
  const VoidJob branch = [&] { crowd.Visit(); };
  const auto add = [&](int left, int right) { return visit(left + right); };
  int read = 0;
  int sum = 0;
  const auto source = [&] { return read < 60 ? std::optional(read++) : std::nullopt; };
  const auto sink = [&](int number) { sum += number; };
  const std::vector<VoidJob> calls = {
      [&] { CHECK(ForEach(lane, numbers, visit) == Status::kOk); },
      [&] { For(lane, 0, 60, visit, {.grain = 1}); },
      [&] { ForkJoin(lane, branch, branch, branch, branch, branch); },
      [&] { CHECK(Reduce(lane, numbers, 0, add) == 1770); },
      [&] { CHECK(TransformReduce(lane, numbers, 0, add, visit) == 1770); },
      [&] {
        read = sum = 0;
        CHECK(Pipeline(lane, source, visit, sink) == Status::kOk);
        CHECK(sum == 1770);
      },
      [&] {
        Ints keys = Iota(3000);
        std::ranges::reverse(keys);
        Sort(lane, keys, [&](int left, int right) {
          if (left % 500 == 0 && right % 10 == 0) crowd.Visit();
          return left < right;
        });
        CHECK(keys == Iota(3000));
      },
  };
  for (const VoidJob& call : calls) {
    const std::uint64_t before = lane.Stats().succeeded;
    call();
    CHECK(lane.Stats().succeeded > before);
    RunInside(pool, call);
    lane.Submit(call).Get();
    CHECK(crowd.most() <= 2);
  }
  CheckBooks(lane);
}

TEST_CASE("A job in a lane limited to 2 runs a parallel loop on 2 workers, and no more") {
  Crowd crowd;
  Latch two_have_come(2);
  Pool pool(5);
  Lane lane(pool, {.workers = 2});
  const std::function<void(int)> visit = [&](int) {
    two_have_come.ArriveAndWait();
    crowd.Visit();
  };
  SUBCASE("The loop names the lane") {
    lane.Submit(VoidJob([&] { For(lane, 0, 200, visit, {.grain = 1}); })).Get();
  }
  SUBCASE("The loop names the pool") {
    lane.Submit(VoidJob([&] { For(pool, 0, 200, visit, {.grain = 1}); })).Get();
  }
  CHECK(crowd.most() <= 2);
  CheckBooks(lane);
}

}  // namespace
}  // namespace jobpool::test
