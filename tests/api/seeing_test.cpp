// Labels, RunningJobs, and what on_job_end is told.

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

// A JobEnd, with copies of the texts that are valid only during the hook.
struct KeptEnd {
  JobEnd end;
  std::string lane;
  std::string label;
};

std::function<void(const JobEnd&)> KeepEndsIn(Log<KeptEnd>& ends) {
  return [&ends](const JobEnd& end) {
    ends.Add({end, std::string(end.lane), std::string(end.label)});
  };
}

TEST_CASE("RunningJobs gives each busy worker's index, lane and label, and no queued job") {
  Pool pool(4);
  Lane lane(pool, {.name = "reports", .workers = 1});
  CHECK(pool.RunningJobs().empty());
  const auto began = std::chrono::steady_clock::now();
  {
    const Blocker plain(pool);
    const Blocker labelled(lane.JobQueue(), 1, {.label = "monthly"});
    lane.Push(Nothing{}, {.label = "queued"});
    SleepUntil(Clock::now() + kSoon);
    std::vector<RunningJob> jobs = pool.RunningJobs();
    REQUIRE(jobs.size() == 2);
    CHECK(jobs[0].worker < jobs[1].worker);
    if (jobs[0].label.empty()) std::swap(jobs[0], jobs[1]);
    CHECK(jobs[0].lane == "reports");
    CHECK(jobs[0].label == "monthly");
    CHECK(jobs[0].ran_for.value_or(0s) >= kSoon);
    CHECK(jobs[0].ran_for.value_or(0s) <= std::chrono::steady_clock::now() - began);
    CHECK(jobs[1].lane.empty());
    CHECK(jobs[1].label.empty());
    CHECK_FALSE(jobs[1].ran_for.has_value());
  }
  CHECK(pool.WaitIdle() == Status::kOk);
  CHECK(pool.RunningJobs().empty());
}

TEST_CASE("With on_job_end set, RunningJobs times every job from its own start") {
  Clock::time_point last_end = Clock::now();
  Pool pool({.workers = 1, .on_job_end = [&](const JobEnd&) { last_end = Clock::now(); }});
  pool.Pause();
  for (int i = 0; i < 5; ++i) {
    pool.Push(VoidJob([&] {
      const RunningJob job = pool.RunningJobs().at(0);
      CHECK(job.worker == WorkerIndex());
      CHECK(job.ran_for.value_or(kDistant) <= Clock::now() - last_end);
    }));
  }
  CHECK(pool.Release() == Status::kOk);
  CHECK(pool.Stats().succeeded == 5);
}

TEST_CASE("RunningJobs shows a worker's innermost job, and then the outer one again") {
  Strings seen;
  Pool pool({.workers = 1, .callers_help = true});
  const VoidJob look = [&] {
    for (const RunningJob& job : pool.RunningJobs()) seen.push_back(job.label);
  };
  const VoidJob outer = [&] {
    pool.Submit(look, {.label = "inner"}).Get();
    look();
  };
  pool.Submit(outer, {.label = "outer"}).Get();
  CHECK(seen == Strings{"inner", "outer"});
}

TEST_CASE("RunningJobs shows a worker that took a fork as running that fork's job") {
  Latch both_run(2);
  Latch both_looked(2);
  Log<std::string> seen;
  Pool pool(2);
  Lane lane(pool, {.name = "lane"});
  const VoidJob branch = [&] {
    both_run.ArriveAndWait();
    for (const RunningJob& job : pool.RunningJobs()) seen.Add(job.lane + "/" + job.label);
    both_looked.ArriveAndWait();
  };
  lane.Submit(VoidJob([&] { ForkJoin(lane, branch, branch); }), {.label = "job"}).Get();
  CHECK(seen.Items() == Strings(4, "lane/job"));
  CHECK(pool.RunningJobs().empty());
}

TEST_CASE("A label is copied, and is any bytes up to the limit") {
  Log<KeptEnd> ends;
  Pool pool({.workers = 1, .on_job_end = KeepEndsIn(ends)});
  std::string label;
  for (std::size_t i = 0; i < kLongestLabel; ++i) label += static_cast<char>(i);
  const std::string original = label;
  pool.Pause();
  pool.Push(VoidJob([&] { CHECK((pool.RunningJobs().at(0).label == original)); }),
            {.label = label});
  label.assign(kLongestLabel + 1, 'x');

  Fate fate;
  Probe probe(fate);
  CHECK(RejectsField("label", [&] { pool.Push(std::move(probe), {.label = label}); }));
  CHECK(RejectsField("label", [&] { pool.Submit(std::move(probe), {.label = label}); }));
  CHECK(RejectsField("label", [&] { Batch<>(pool).Queue(std::move(probe), {.label = label}); }));
  CHECK(RejectsField("label",
                     [&] { const Periodic bad = Every(pool, 1s, Nothing{}, {.label = label}); }));
  CHECK(probe.Intact());
  CHECK(pool.Release() == Status::kOk);
  REQUIRE(ends.Items().size() == 1);
  CHECK((ends.Items()[0].label == original));
}

TEST_CASE("on_job_end gets the lane, the label, the start and the exception") {
  Log<KeptEnd> ends;
  Pool pool({.workers = 1, .on_job_end = KeepEndsIn(ends)});
  Lane lane(pool, {.name = "mail"});
  const Clock::time_point pushed = Clock::now();
  Clock::time_point ran;
  pool.Submit(VoidJob([&] { ran = Clock::now(); })).Get();
  CHECK_THROWS_WITH(lane.Submit(Throw{"bounced"}, {.label = "send"}).Get(), "bounced");
  lane.Push(Nothing{}, {.start_after = kDistant, .label = "remind"});
  lane.Close();

  const std::vector<KeptEnd> kept = ends.Items();
  REQUIRE(kept.size() == 3);
  CHECK((kept[0].lane + kept[0].label).empty());
  CHECK(kept[0].end.started_at >= pushed);
  CHECK(kept[0].end.started_at <= ran);
  CHECK(kept[0].end.started_at + kept[0].end.ran_for >= ran);
  CHECK_FALSE(kept[0].end.error);
  CHECK(kept[1].lane + "/" + kept[1].label == "mail/send");
  CHECK(kept[1].end.status == Status::kFailed);
  CHECK_THROWS_WITH(std::rethrow_exception(kept[1].end.error), "bounced");
  CHECK(kept[2].lane + "/" + kept[2].label == "mail/remind");
  CHECK(kept[2].end.status == Status::kClosed);
  CHECK(kept[2].end.ran_for == 0s);
  CHECK_FALSE(kept[2].end.error);
}

TEST_CASE("P8: an exception that on_job_end has seen still goes to on_error") {
  ErrorLog seen;
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook(), .on_job_end = [&](const JobEnd& end) {
               seen.Hook()(end.error);
             }});
  pool.Push(Throw{"pushed"});
  pool.Submit(Throw{"unread"}).Wait();
  CHECK(pool.Release() == Status::kOk);
  CHECK(seen.Items() == Strings{"pushed", "unread"});
  CHECK(errors.Items() == seen.Items());
}

TEST_CASE("A JobEnd is a plain struct, and no tuple") {
  const auto is_tuple = []<class T>(const T&) {
    return requires { std::tuple_size<T>::value; };
  };
  CHECK_FALSE(is_tuple(JobEnd{}));
}

}  // namespace
}  // namespace jobpool::test
