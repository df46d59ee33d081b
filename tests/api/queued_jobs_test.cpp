// Pool::QueuedJobs and Pool::Describe.
#include <algorithm>
#include <jobpool/testing.hpp>
#include <string>

#include "api/task_fixtures.hpp"

namespace jobpool::test {
namespace {

Strings LabelsOf(const std::vector<QueuedJob>& jobs) {
  Strings labels;
  labels.reserve(jobs.size());
  for (const QueuedJob& job : jobs) labels.push_back(job.label);
  return labels;
}

TEST_CASE("QueuedJobs says why each job is held, and since when") {
  TestClock clock;
  Pool pool({.workers = 2, .clock = &clock});
  Lane paused(pool, {.name = "paused"});
  Lane narrow(pool, {.name = "narrow", .workers = 1});
  Lane slow(pool, {.name = "slow", .rate = {.per_second = 0.001}});
  Future<int> delayed =
      pool.Submit(Return{1}, {.key = 5, .start_after = kDistant, .label = "first"});
  pool.Push(Nothing(), {.key = 5});
  Future<int> continued = std::move(delayed).Then([](int value) { return value; });
  pool.Push(TaskJob([&] { return Await(std::move(continued)); }), {.label = "stuck"});
  slow.Push(Nothing());
  slow.Push(Nothing());
  paused.Pause();
  paused.Push(Nothing());
  clock.Advance(1min);
  const Blocker in_lane(narrow);
  narrow.Push(Nothing());
  const Blocker in_pool(pool);
  pool.Push(Nothing());
  pool.Push(Nothing(), {.priority = 1, .label = "last"});

  const std::vector<QueuedJob> jobs = pool.QueuedJobs();
  std::vector<HeldFor> reasons;
  for (const QueuedJob& job : jobs) reasons.push_back(job.held_for);
  using enum HeldFor;
  REQUIRE(reasons == std::vector{kTime, kKey, kInput, kAwait, kRate, kPause, kLaneLimit, kNothing});
  CHECK(jobs[0].label == "first");
  CHECK(jobs[0].waited == 1min);
  CHECK(jobs[1].key == 5U);
  CHECK_FALSE(jobs[1].waited);
  CHECK(jobs[3].label == "stuck");
  CHECK(jobs[4].lane == "slow");
  CHECK_FALSE(jobs[4].key);
  CHECK(jobs[7].waited == 0s);
  CHECK(pool.Describe().find("\"stuck\" is a suspended task, after 60000 ms\n") !=
        std::string::npos);
  pool.Cancel();
}

TEST_CASE("QueuedJobs gives the oldest of any backlog, and leaves out plain jobs") {
  Pool pool({.workers = 1, .queue_capacity = kUnlimited});
  Lane lane(pool, {.queue_capacity = kUnlimited});
  pool.Pause();
  Strings labels;
  for (int index = 0; index < 600; ++index) {
    pool.Push(Nothing());
    PushOptions options{.priority = index * 7 % 11,
                        .label = labels.emplace_back(std::to_string(index))};
    if (index % 5 == 0) options.key = index % 3;
    if (index % 7 == 0) options.start_after = kDistant - std::chrono::seconds(index);
    (index % 2 == 0 ? pool.JobQueue() : lane.JobQueue()).Push(Nothing(), options);
  }
  CHECK(LabelsOf(pool.QueuedJobs(kUnlimited)) == labels);
  CHECK(LabelsOf(pool.QueuedJobs()) == Strings(labels.begin(), labels.begin() + 100));
  CHECK(LabelsOf(pool.QueuedJobs(1)) == Strings{"0"});
  CHECK(pool.QueuedJobs(0).empty());
  CHECK(pool.Describe().ends_with("  queued and not listed: 1100\n"));
  pool.Clear();
}

TEST_CASE("Describe stays one line of text for each job, whatever the labels hold") {
  using namespace std::string_view_literals;
  Pool pool({.workers = 1, .name = "a\tpool"});
  Lane lane(pool, {.name = "\x1B[2J"});
  const Blocker blocker(pool.JobQueue(), 1, {.label = "running"});
  lane.Push(Nothing(), {.key = 9, .label = "caf\xC3\xA9 \"\\\n\0\xFF\xC2\x9B"sv});
  const std::string text = pool.Describe();
  CHECK(text.starts_with("pool \"a\\x09pool\": open\n  running 1 of 1, threads 1, queued 1,"));
  CHECK(text.find("  worker 0 runs \"running\", for ") != std::string::npos);
  CHECK(
      text.find(
          "  \"caf\xC3\xA9 \\\"\\\\\\x0A\\x00\\xFF\\xC2\\x9B\" in lane \"\\x1B[2J\" with key 9 ") !=
      std::string::npos);
  CHECK(std::ranges::count(text, '\n') == 5);
  pool.Clear();
}

}  // namespace
}  // namespace jobpool::test
