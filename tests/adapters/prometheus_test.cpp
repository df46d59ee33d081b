#include <doctest/doctest.h>
#include <prometheus/text_serializer.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <jobpool/periodic.hpp>
#include <jobpool/prometheus.hpp>
#include <jobpool/testing.hpp>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "adapters/busy_worker.hpp"
#include "support/sync.hpp"

namespace jobpool::test {
namespace {

using namespace std::chrono_literals;

std::string Scrape(const PrometheusCollector& collector) {
  return prometheus::TextSerializer().Serialize(collector.Collect());
}

// The value on the exposition's line for `series`, or NaN.
double ValueOf(const std::string& text, const std::string& series) {
  const std::size_t at = text.find("\n" + series + " ");
  return at == std::string::npos ? NAN : std::stod(text.substr(at + series.size() + 2));
}

bool PromtoolAccepts(const std::string& text) {
  FILE* promtool = popen("\"$PROMTOOL\" check metrics", "w");
  REQUIRE(promtool != nullptr);
  std::fwrite(text.data(), 1, text.size(), promtool);
  return pclose(promtool) == 0;
}

TEST_CASE("prometheus: gauges and counters follow the pool through overload and Cancel") {
  const JobTimes times;
  Pool pool({.workers = 1,
             .queue_capacity = 3,
             .name = "p",
             .on_error = [](const std::exception_ptr&) {},
             .on_job_end = times});
  const PrometheusCollector collector(pool, times);
  const auto value = [&](const std::string& name) {
    return ValueOf(Scrape(collector), "jobpool_" + name + "{pool=\"p\"}");
  };
  for (int i = 0; i < 2; ++i) pool.JobQueue().Push([] { throw std::runtime_error("job"); });
  pool.WaitIdle();

  BusyWorker busy(pool);
  for (int i = 0; i < 7; ++i) static_cast<void>(pool.JobQueue().TryPush([] {}));
  std::jthread pusher([&] { pool.JobQueue().Push([] {}); });
  CHECK(PollUntil([&] { return value("pushers_waiting") == 1; }));
  CHECK(value("workers") == 1);
  CHECK(value("worker_limit") == 1);
  CHECK(value("jobs_running") == 1);
  CHECK(value("jobs_queued") == 3);
  CHECK(value("queue_capacity") == 3);

  pool.Cancel();
  pusher.join();
  busy.Finish();
  pool.Release();
  CHECK(value("workers") == 0);
  CHECK(value("jobs_accepted_total") == 6);
  CHECK(value("jobs_refused_total") == 5);
  CHECK(value("jobs_succeeded_total") == 1);
  CHECK(value("jobs_failed_total") == 2);
  CHECK(value("jobs_dropped_total") == 3);
  CHECK(value("job_queue_seconds_count") == 6);
  CHECK(value("job_run_seconds_count") == 3);
  CHECK(PromtoolAccepts(Scrape(collector)));
}

TEST_CASE("prometheus: jobs that pass the bound are counted") {
  Pool pool({.workers = 1, .queue_capacity = 1, .name = "p"});
  pool.JobQueue().Push([&] {
    for (int i = 0; i < 4; ++i) pool.JobQueue().Push([] {});
  });
  pool.WaitIdle();
  const std::string text = Scrape(PrometheusCollector(pool));
  CHECK(ValueOf(text, R"(jobpool_jobs_overflowed_total{pool="p"})") == 3);
}

TEST_CASE("prometheus: jobs that the dispatcher hands out are counted") {
  // The dispatcher steps in once more jobs are blocked than there are CPUs.
  const std::size_t workers = AvailableCpus() + 16;
  Latch all_running(workers);
  Pool pool({.workers = workers, .queue_capacity = workers, .name = "p"});
  for (std::size_t i = 0; i < workers; ++i) {
    pool.JobQueue().Push([&] { all_running.ArriveAndWait(); });
  }
  pool.WaitIdle();
  const std::string text = Scrape(PrometheusCollector(pool));
  const double dispatched = ValueOf(text, R"(jobpool_jobs_dispatched_total{pool="p"})");
  CHECK(dispatched > 0);
  CHECK(dispatched == static_cast<double>(pool.Stats().dispatched));
}

TEST_CASE("prometheus: times fall into the buckets given, in seconds") {
  const JobTimes times({1, 4});
  times({.queued_for = 500ms, .ran_for = 2s});
  times({.queued_for = 250ms, .ran_for = 8s});
  Pool pool({.workers = 1, .name = "p"});
  const std::string text = Scrape(PrometheusCollector(pool, times));
  CHECK(ValueOf(text, R"(jobpool_job_queue_seconds_sum{pool="p"})") == 0.75);
  CHECK(ValueOf(text, R"(jobpool_job_queue_seconds_bucket{pool="p",le="1"})") == 2);
  CHECK(ValueOf(text, R"(jobpool_job_run_seconds_bucket{pool="p",le="1"})") == 0);
  CHECK(ValueOf(text, R"(jobpool_job_run_seconds_bucket{pool="p",le="4"})") == 1);
  CHECK(ValueOf(text, R"(jobpool_job_run_seconds_bucket{pool="p",le="+Inf"})") == 2);

  for (const std::vector<double>& bounds : {std::vector{2.0, 1.0}, {1, 1}, {NAN}, {1, INFINITY}}) {
    CHECK_THROWS_AS(JobTimes{bounds}, std::invalid_argument);
  }
}

TEST_CASE("prometheus: several pools share one exposition, under different names") {
  const JobTimes times;
  Pool fixed({.workers = 2, .name = "fixed", .on_job_end = times});
  Pool lazy({.workers = kUnlimited, .min_workers = 0, .name = "lazy"});
  const std::string text = Scrape(PrometheusCollector({{lazy}, {fixed, times}}));
  CHECK(ValueOf(text, R"(jobpool_worker_limit{pool="fixed"})") == 2);
  CHECK(std::isinf(ValueOf(text, R"(jobpool_worker_limit{pool="lazy"})")));
  CHECK(ValueOf(text, R"(jobpool_job_run_seconds_count{pool="fixed"})") == 0);
  CHECK(std::isnan(ValueOf(text, R"(jobpool_job_run_seconds_count{pool="lazy"})")));
  CHECK(PromtoolAccepts(text));
  CHECK_THROWS_AS(PrometheusCollector({{lazy}, {lazy}}), std::invalid_argument);
}

TEST_CASE("prometheus: a pool may be destroyed while it is scraped, and keeps its last counts") {
  for (int round = 0; round < 20; ++round) {
    const JobTimes times;
    auto pool = std::make_unique<Pool>(Options{.workers = 2, .name = "p", .on_job_end = times});
    const PrometheusCollector collector(*pool, times);
    Gate scraping;
    const std::jthread scraper([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); scraping.Open()) collector.Collect();
    });
    scraping.Wait();
    for (int i = 0; i < 100; ++i) pool->JobQueue().Push([] {});
    pool.reset();
    const std::string text = Scrape(collector);
    CHECK(ValueOf(text, R"(jobpool_workers{pool="p"})") == 0);
    CHECK(ValueOf(text, R"(jobpool_jobs_succeeded_total{pool="p"})") == 100);
    CHECK(ValueOf(text, R"(jobpool_job_run_seconds_count{pool="p"})") == 100);
  }
}

TEST_CASE("prometheus: any pool name stays one label value") {
  const std::vector<std::pair<std::string, std::string>> names_and_labels{
      {"a\"} 1\nb\\", R"(a\"} 1\nb\\)"},
      {"", ""},
      {"\u00e9\u20ac\U0010FFFF", "\u00e9\u20ac\U0010FFFF"},
      {"caf\xE9", R"(caf\\xE9)"},
      {"\xC0\x80 \xE0\x80\x80", R"(\\xC0\\x80 \\xE0\\x80\\x80)"},  // overlong
      {"\xED\xA0\x80", R"(\\xED\\xA0\\x80)"},                      // a surrogate
      {"\xF4\x90\x80\x80", R"(\\xF4\\x90\\x80\\x80)"},             // past U+10FFFF
      {"\xE2\x82z\xE2\x82", R"(\\xE2\\x82z\\xE2\\x82)"},           // cut short
  };
  std::vector<std::unique_ptr<Pool>> pools;
  std::vector<PrometheusCollector::Source> sources;
  for (const auto& [name, label] : names_and_labels) {
    pools.push_back(std::make_unique<Pool>(Options{.workers = 1, .name = name}));
    sources.push_back({*pools.back(), JobTimes()});
  }
  const std::string text = Scrape(PrometheusCollector(sources));
  for (const auto& [name, label] : names_and_labels) {
    CHECK(ValueOf(text, "jobpool_workers{pool=\"" + label + "\"}") == 1);
  }
  CHECK(PromtoolAccepts(text));
  CHECK_FALSE(PromtoolAccepts("# HELP raw Unescaped.\n# TYPE raw gauge\nraw{pool=\"\xE9\"} 1\n"));
}

TEST_CASE("prometheus: a named lane has its own series, and the pool's cover it") {
  Pool pool({.workers = 1, .name = "p"});
  Lane mail(pool, {.name = "mail", .workers = 2, .queue_capacity = 3});
  Lane unnamed(pool);
  const PrometheusCollector collector(pool);
  auto retried = mail.Submit(Retry([] { throw std::runtime_error("job"); }, {.first_delay = 0s}));
  CHECK_THROWS(retried.Get());
  mail.Pause();
  const auto job = [] {};
  for (int i = 0; i < 4; ++i) static_cast<void>(mail.TryPush(job));
  unnamed.Push(job, {.start_after = 1h});

  const std::string text = Scrape(collector);
  const auto of_mail = [&](const std::string& name) {
    return ValueOf(text, "jobpool_lane_" + name + R"({pool="p",lane="mail"})");
  };
  CHECK(of_mail("worker_limit") == 2);
  CHECK(of_mail("queue_capacity") == 3);
  CHECK(of_mail("jobs_queued") == 3);
  CHECK(of_mail("jobs_held") == 3);
  CHECK(of_mail("jobs_accepted_total") == 4);
  CHECK(of_mail("jobs_refused_total") == 1);
  CHECK(of_mail("jobs_failed_total") == 1);
  CHECK(of_mail("jobs_retried_total") == 2);
  CHECK(of_mail("ticks_skipped_total") == 0);
  CHECK(ValueOf(text, R"(jobpool_jobs_accepted_total{pool="p"})") == 5);
  CHECK(ValueOf(text, R"(jobpool_jobs_held{pool="p"})") == 4);
  CHECK(ValueOf(text, R"(jobpool_jobs_retried_total{pool="p"})") == 2);
  CHECK(text.find(R"(lane="")") == std::string::npos);
  CHECK(PromtoolAccepts(text));
}

TEST_CASE("prometheus: cost, shed jobs and skipped ticks are reported for a lane and its pool") {
  TestClock clock;
  Pool pool({.workers = 1, .name = "p", .clock = &clock});
  Lane mail(pool, {.name = "mail", .queue_capacity = 1, .target_wait = 1h});
  const auto job = [] {};
  mail.Pause();
  pool.Push(job, {.start_after = 1h, .cost = 500});
  for (const int priority : {0, 1, 2}) mail.Push(job, {.priority = priority, .cost = 30});
  const Periodic ticks = Every(mail, 1s, job);
  clock.Advance(4500ms);
  const PrometheusCollector collector(pool);
  std::string text = Scrape(collector);
  CHECK(ValueOf(text, R"(jobpool_jobs_cost{pool="p"})") == 530);
  CHECK(ValueOf(text, R"(jobpool_lane_jobs_cost{pool="p",lane="mail"})") == 30);

  mail.Resume();
  clock.Advance(0s);
  pool.Clear();
  text = Scrape(collector);
  for (const auto& [name, value] :
       {std::pair{"jobs_cost", 0}, {"jobs_shed_total", 2}, {"ticks_skipped_total", 3}}) {
    CHECK(ValueOf(text, std::string("jobpool_") + name + R"({pool="p"})") == value);
    CHECK(ValueOf(text, std::string("jobpool_lane_") + name + R"({pool="p",lane="mail"})") ==
          value);
  }
  CHECK(PromtoolAccepts(text));
}

TEST_CASE("prometheus: a pool's lanes of one name are one series, and any name stays one value") {
  Pool first({.workers = 1, .name = "first"});
  Pool second({.workers = 1, .name = "second"});
  const Lane twin(first, {.name = "twin", .queue_capacity = 1});
  const Lane odd(first, {.name = "a\"} 1\nb\\\xE9", .queue_capacity = 2});
  const Lane other_twin(first, {.name = "twin", .queue_capacity = 4});
  const Lane elsewhere(second, {.name = "twin", .queue_capacity = 8});
  const std::string text = Scrape(PrometheusCollector({{first}, {second}}));
  const auto capacity = [&](const std::string& labels) {
    return ValueOf(text, "jobpool_lane_queue_capacity{" + labels + "}");
  };
  CHECK(capacity(R"(pool="first",lane="twin")") == 5);
  CHECK(capacity(R"(pool="second",lane="twin")") == 8);
  CHECK(capacity(R"(pool="first",lane="a\"} 1\nb\\\\xE9")") == 2);
  CHECK(std::isinf(ValueOf(text, R"(jobpool_lane_worker_limit{pool="first",lane="twin"})")));
  CHECK(PromtoolAccepts(text));
}

TEST_CASE("prometheus: a lane's counters never fall, whichever lanes of its name come and go") {
  Pool pool({.workers = 1, .name = "p"});
  const PrometheusCollector collector(pool);
  const auto run = [](Lane& lane, int jobs) {
    for (int i = 0; i < jobs; ++i) lane.Push([] {});
    lane.WaitIdle();
  };
  const auto make = [&](int jobs) {
    auto lane = std::make_unique<Lane>(pool, LaneOptions{.name = "twin"});
    run(*lane, jobs);
    return lane;
  };
  const auto succeeded = [&] {
    return ValueOf(Scrape(collector), R"(jobpool_lane_jobs_succeeded_total{pool="p",lane="twin"})");
  };
  auto first = make(10);
  auto second = make(5);
  CHECK(succeeded() == 15);

  SUBCASE("the busier one goes") {
    first.reset();
    CHECK(succeeded() == 15);
    run(*second, 2);
  }
  SUBCASE("the other goes, and jobs end before the next scrape") {
    second.reset();
    run(*first, 2);
  }
  SUBCASE("both are replaced between two scrapes") {
    first.reset();
    second = make(2);
  }
  SUBCASE("a scrape finds none, and the name comes back") {
    first.reset();
    second.reset();
    CHECK(std::isnan(succeeded()));
    first = make(2);
  }
  CHECK(succeeded() == 17);
  CHECK(succeeded() == 17);
}

TEST_CASE("prometheus: scrapes on several threads count each of a lane's jobs once") {
  Pool pool({.workers = 1, .name = "p"});
  Lane lane(pool, {.name = "mail"});
  const PrometheusCollector collector(pool);
  {
    const auto scrape = [&](const std::stop_token& stop) {
      while (!stop.stop_requested()) collector.Collect();
    };
    const std::jthread one(scrape);
    const std::jthread other(scrape);
    for (int i = 0; i < 200; ++i) lane.Push([] {});
    lane.WaitIdle();
  }
  const std::string series = R"(jobpool_lane_jobs_succeeded_total{pool="p",lane="mail"})";
  CHECK(ValueOf(Scrape(collector), series) == 200);
}

TEST_CASE("prometheus: lanes may come and go while they are scraped, and leave no series") {
  Pool pool({.workers = 1, .name = "p"});
  const PrometheusCollector collector(pool);
  {
    Gate scraping;
    const std::jthread scraper([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); scraping.Open()) collector.Collect();
    });
    scraping.Wait();
    for (int i = 0; i < 200; ++i) Lane(pool, {.name = "brief"}).Push([] {});
  }
  const std::string text = Scrape(collector);
  CHECK(text.find("jobpool_lane_") == std::string::npos);
  CHECK(ValueOf(text, R"(jobpool_jobs_succeeded_total{pool="p"})") == 200);
}

}  // namespace
}  // namespace jobpool::test
