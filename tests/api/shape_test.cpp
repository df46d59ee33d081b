// The basics, the options, and the threads that a pool is made of.
#include <algorithm>
#include <atomic>
#include <set>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <type_traits>

#include "api/fixtures.hpp"
#include "api/silence.hpp"

namespace jobpool::test {
namespace {

static_assert(kUnlimited == SIZE_MAX);
static_assert(!std::is_copy_constructible_v<Pool> && !std::is_move_constructible_v<Pool>);
static_assert(std::is_base_of_v<std::runtime_error, Error>);

Strings ThreadNames(const std::string& prefix) {
  Strings names;
  for (const ThreadInfo& thread : ListThreads(prefix)) names.push_back(thread.name);
  return names;
}

void CheckRejected(Options options, const std::string& field) {
  CAPTURE(field);
  options.name = "rejected";
  options.on_worker_start = [](std::size_t) { FAIL_CHECK("a worker started"); };
  CHECK_THROWS_WITH_AS(Pool{options}, doctest::Contains(field.c_str()), std::invalid_argument);
  CHECK(CountThreads("rejected") == 0);
}

TEST_CASE("Every status has a text of its own, which operator<< prints") {
  std::set<std::string> texts;
  for (const Status status :
       {Status::kOk, Status::kFull, Status::kClosed, Status::kCancelled, Status::kExpired,
        Status::kNoThread, Status::kFailed, Status::kTimeout}) {
    std::ostringstream out;
    out << status;
    CHECK(out.str() == std::string(ToString(status)));
    CHECK_FALSE(out.str().empty());
    texts.insert(out.str());
  }
  CHECK(texts.size() == 8);
}

TEST_CASE("The version string is made of the version numbers") {
  CHECK(std::to_string(JOBPOOL_VERSION_MAJOR) + "." + std::to_string(JOBPOOL_VERSION_MINOR) + "." +
            std::to_string(JOBPOOL_VERSION_PATCH) ==
        JOBPOOL_VERSION);
}

TEST_CASE("Options have the documented defaults") {
  const Options options;
  CHECK(options.workers == AvailableCpus());
  CHECK_FALSE(options.min_workers.has_value());
  CHECK(options.queue_capacity == 1024);
  CHECK(options.max_waiting == kUnlimited);
  CHECK(options.idle_timeout == 10s);
  CHECK(options.name == "jobpool");
  CHECK(options.stack_size == 0);
  CHECK_FALSE(options.block_signals);
  CHECK(BatchOptions{}.order == Order::kCompletion);
  CHECK(BatchOptions{}.window == kUnlimited);
  CHECK_FALSE(BatchOptions{}.cancel_on_error);
  CHECK(PipelineOptions{}.order == Order::kInput);
  CHECK(PipelineOptions{}.window == 0);

  Pool pool;
  CHECK(AvailableCpus() >= 1);
  CHECK(pool.Cap() == AvailableCpus());
  CHECK(pool.JobQueue().Capacity() == 1024);
  CHECK(std::string(pool.Name()) == "jobpool");
}

TEST_CASE("A bad option is an invalid_argument that names the field, with nothing started") {
  CheckRejected({.workers = 0}, "workers");
  CheckRejected({.workers = static_cast<std::size_t>(-1)}, "workers");
  CheckRejected({.workers = static_cast<std::size_t>(-2)}, "workers");
  CheckRejected({.workers = 2, .min_workers = 3}, "min_workers");
  CheckRejected({.workers = kUnlimited, .min_workers = kUnlimited}, "min_workers");
  CheckRejected({.workers = 2, .min_workers = 0, .idle_timeout = -1s}, "idle_timeout");
  CheckRejected({.stack_size = 1}, "stack_size");
  CheckRejected({.stack_size = 32 * 1024 - 1}, "stack_size");
  CHECK_THROWS_AS(Pool({.name = std::string("a\0b", 3)}), std::invalid_argument);
  CHECK_THROWS_AS(Pool(0, 1), std::invalid_argument);
}

TEST_CASE("P11: a pool whose threads cannot start is a system_error, and leaves nothing behind") {
  const Options options{.workers = 2, .name = "nostack", .stack_size = SIZE_MAX / 2};
  CHECK_THROWS_AS(Pool{options}, std::system_error);
  CHECK(AwaitThreadsNamed("nostack", 0));
}

TEST_CASE("Every thread exists, has its name and has run its hook when the constructor returns") {
  Log<std::size_t> started;
  const Pool pool({.workers = 3, .name = "shape", .on_worker_start = [&](std::size_t index) {
                     CHECK(WorkerIndex() == index);
                     started.Add(index);
                   }});
  CHECK(ThreadNames("shape") == Strings{"shape-0", "shape-1", "shape-2", "shape-d"});
  CHECK(std::ranges::is_permutation(started.Items(), std::vector<std::size_t>{0, 1, 2}));
  CHECK(pool.Stats().threads == 3);
  CHECK(pool.Free() == 3);
}

TEST_CASE("A long name is shortened to fit, and keeps each thread's suffix") {
  const Pool pool({.workers = 11, .name = "abcdefghijklmnopqrstuvwxyz"});
  const Strings names = ThreadNames("abcdefgh");
  CHECK(names.size() == 12);
  for (const std::string suffix : {"-0", "-9", "-10", "-d"}) {
    CAPTURE(suffix);
    CHECK(std::ranges::count_if(names, [&](auto& name) { return name.ends_with(suffix); }) == 1);
  }
  CHECK(std::string(pool.Name()) == "abcdefghijklmnopqrstuvwxyz");
}

TEST_CASE("A name is not shortened in the middle of a character") {
  const Pool pool({.workers = 1, .name = "ééééééééé"});
  CHECK(ThreadNames("é") == Strings{"éééééé-0", "éééééé-d"});
}

TEST_CASE("Workers get at least stack_size, even when it is no multiple of a page") {
  constexpr std::size_t kStack = (std::size_t{24} << 20) + 1;
  Pool pool({.workers = 1, .stack_size = kStack});
  RunInside(pool, [&] { CHECK(OwnStackSize() >= kStack - 1); });
}

TEST_CASE("WorkerIndex is unique among the workers, and empty elsewhere") {
  Pool pool(4, 0);
  Latch all_running(4);
  Log<std::size_t> indices;
  for (int i = 0; i < 4; ++i) {
    pool.JobQueue().Push(VoidJob([&] {
      indices.Add(WorkerIndex().value());
      all_running.ArriveAndWait();
    }));
  }
  pool.WaitIdle();
  CHECK(std::ranges::is_permutation(indices.Items(), std::vector<std::size_t>{0, 1, 2, 3}));
  CHECK_FALSE(WorkerIndex().has_value());
}

TEST_CASE("The dispatcher pairs jobs with workers once more are awake than there are CPUs") {
  const std::size_t workers = AvailableCpus() + 16;
  Pool pool(workers, workers);
  MeetAtBarrier(pool, workers);
  CHECK(pool.Stats().dispatched > 0);
  CHECK(pool.Stats().dispatched <= workers);
}

TEST_CASE("The newest free worker gets the job" * doctest::skip(!kSilenceShows)) {
  Pool pool({.workers = 4, .name = "newest"});
  MeetAtBarrier(pool, 4);
  std::set<std::size_t> used;
  for (int i = 0; i < 3; ++i) {
    CHECK(FallsSilent("newest"));
    RunInside(pool, [&] { used.insert(WorkerIndex().value()); });
  }
  CHECK(used.size() == 1);
}

TEST_CASE("Workers acknowledge stop one at a time, and the dispatcher goes last") {
  constexpr std::size_t kWorkers = 4;
  std::atomic<std::size_t> entered = 0;
  std::vector<Gate> may_acknowledge(kWorkers);
  Pool pool({.workers = kWorkers, .name = "ack", .on_worker_stop = [&](std::size_t index) {
               CHECK(WorkerIndex() == index);
               may_acknowledge.at(entered++).Wait();
             }});
  pool.Close();
  for (std::size_t i = 0; i < kWorkers; ++i) {
    CHECK(PollUntil([&] { return entered > i; }));
    CHECK(pool.Release(kSoon) == Status::kTimeout);
    CHECK(entered == i + 1);
    CHECK(CountThreads("ack-d") == 1);
    may_acknowledge[i].Open();
  }
  CHECK(pool.Release() == Status::kOk);
  CHECK(pool.Stats().threads == 0);
}

TEST_CASE("P10: an idle pool never wakes, and keeps no finished job") {
  Options options{.workers = 8, .name = "idle"};
  SUBCASE("fixed") {}
  SUBCASE("elastic, back at its minimum") {
    options.min_workers = 2;
    options.idle_timeout = 1ms;
  }
  SUBCASE("elastic, with no expiry") {
    options.min_workers = 0;
    options.idle_timeout = std::chrono::nanoseconds::max();
  }
  Pool pool(options);
  MeetAtBarrier(pool, 8);
  const auto capture = std::make_shared<int>();
  for (int i = 0; i < 1000; ++i) pool.JobQueue().Push([capture] {});
  pool.WaitIdle();
  CHECK(capture.use_count() == 1);
  if (kSilenceShows) CHECK(FallsSilent("idle"));
}

TEST_CASE("P10: a pool never wakes after its loops have ended" * doctest::skip(!kSilenceShows)) {
  for (const bool callers_help : {false, true}) {
    Pool pool({.workers = 8, .name = "looped", .callers_help = callers_help});
    // The second loop takes back most of what it offers.
    for (const std::size_t meeting : {8U, 1U}) {
      Latch barrier(meeting);
      For(pool, 0, 8, [&](int) { barrier.ArriveAndWait(); });
    }
    CHECK(FallsSilent("looped"));
  }
}

TEST_CASE("A pool with a backlog and no free worker never wakes" * doctest::skip(!kSilenceShows)) {
  Pool pool({.workers = 2, .queue_capacity = 1, .name = "stuck"});
  const Blocker blocker(pool, 2);
  pool.JobQueue().Push(Nothing{});
  CHECK(FallsSilent("stuck"));
}

TEST_CASE("Stats and the gauges follow every job") {
  ErrorLog errors;
  Pool pool({.workers = 2, .queue_capacity = 3, .on_error = errors.Hook(), .prompt_expiry = false});
  Blocker blocker(pool, 2);
  pool.JobQueue().Push(Nothing{});
  pool.JobQueue().Push(Throw{"failed"});
  pool.JobQueue().Push(Nothing{}, {.start_by = kSoon});
  CHECK(pool.JobQueue().Push(Nothing{}, {.wait = 2 * kSoon}) == Status::kFull);
  Background pusher([&] { return pool.JobQueue().Push(Nothing{}); });
  CHECK(AwaitBlockedPushers(pool, 1));

  const PoolStats busy = pool.Stats();
  CHECK(busy.limit == 2);
  CHECK(busy.threads == 2);
  CHECK(busy.running == 2);
  CHECK(busy.queued == 3);
  CHECK(busy.waiting == 1);
  CHECK(busy.accepted == 5);
  CHECK(pool.Running() == 2);
  CHECK(pool.Free() == 0);
  CHECK(pool.JobQueue().Size() == 3);
  CHECK(pool.JobQueue().Capacity() == 3);

  blocker.Open();
  CHECK(pusher.Join() == Status::kOk);
  pool.WaitIdle();
  const PoolStats rest = pool.Stats();
  CHECK(rest.accepted == 6);
  CHECK(rest.refused == 1);
  CHECK(rest.succeeded == 4);
  CHECK(rest.failed == 1);
  CHECK(rest.dropped == 1);
  CHECK(rest.overflowed == 0);
  CHECK(pool.Running() == 0);
  CHECK(pool.Free() == 2);
}

TEST_CASE("Stats is one consistent snapshot") {
  Pool pool(3, 8);
  Background pusher([&] {
    while (pool.JobQueue().Push(Nothing{}) == Status::kOk) continue;
    return Status::kOk;
  });
  int inconsistent = 0;
  CHECK(PollUntil([&] {
    const PoolStats stats = pool.Stats();
    if (stats.accepted != stats.succeeded + stats.running + stats.queued) ++inconsistent;
    if (stats.running > 3 || stats.running + stats.queued > 3 + 8) ++inconsistent;
    return stats.succeeded > 10'000;
  }));
  pool.Close();
  CHECK(inconsistent == 0);
}

}  // namespace
}  // namespace jobpool::test
