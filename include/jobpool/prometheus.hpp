// The statistics of pools as a collector for prometheus-cpp.
#pragma once

#include <jobpool/detail/needs.hpp>

#include <prometheus/client_metric.h>
#include <prometheus/collectable.h>
#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>
#include <prometheus/metric_type.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <jobpool/detail/adapter_sync.hpp>
#include <jobpool/detail/lane_totals.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/detail/utf8.hpp>
#include <jobpool/options.hpp>
#include <jobpool/pool.hpp>
#include <jobpool/status.hpp>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace jobpool {
namespace detail {

// Prometheus rejects a whole scrape for one label that is not UTF-8, so such bytes become "\xFF".
// prometheus-cpp itself escapes quotes, backslashes and newlines.
inline std::string LabelValue(std::string_view text) { return ToUtf8(text); }

}  // namespace detail

// Histograms of one pool's queue and run times. Give it to the pool as `on_job_end`, or call it
// from your own hook, and give it to the collector too. Copies share the histograms.
//
//   const JobTimes times;
//   Pool fixed({.workers = 2, .name = "fixed", .on_job_end = times});
class JobTimes {
 public:
  // Has ten buckets, from 10 us to 60 s.
  JobTimes() : JobTimes({1e-5, 1e-4, 1e-3, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60}) {}

  // Takes the buckets' upper bounds, in seconds. Throws std::invalid_argument unless they are
  // finite and rising.
  explicit JobTimes(const std::vector<double>& bounds)
      : queued_(MakeHistogram(bounds)), ran_(MakeHistogram(bounds)) {}

  // Records one job. A dropped job has a queue time, but no run time.
  void operator()(const JobEnd& end) const {
    using Seconds = std::chrono::duration<double>;
    queued_->Observe(Seconds(end.queued_for).count());
    if (end.status == Status::kOk || end.status == Status::kFailed) {
      ran_->Observe(Seconds(end.ran_for).count());
    }
  }

 private:
  friend class PrometheusCollector;

  static std::shared_ptr<prometheus::Histogram> MakeHistogram(const std::vector<double>& bounds) {
    double previous = -std::numeric_limits<double>::infinity();
    for (const double bound : bounds) {
      if (!(std::exchange(previous, bound) < bound &&
            bound <= (std::numeric_limits<double>::max)())) {
        throw std::invalid_argument("jobpool: a histogram's bounds must be finite and rising");
      }
    }
    return std::make_shared<prometheus::Histogram>(bounds);
  }

  std::shared_ptr<prometheus::Histogram> queued_;
  std::shared_ptr<prometheus::Histogram> ran_;
};

// Reports pools to prometheus-cpp, each with its name as the label `pool`. It also reports the
// lanes that have names, with the label `lane`. Register it with an Exposer, or serialise what
// Collect returns.
//
//   const std::string text = Scrape(PrometheusCollector({{lazy}, {fixed, times}}));
//
// A scrape may name each metric only once, so put all the pools in one collector. A pool may be
// destroyed at any time, and is then reported with its last counts.
//
// Lanes with the same name are added up, and their counters never fall: the collector keeps what it
// has seen of a lane that is gone. Jobs that end between a lane's last scrape and the scrape after
// its destruction may be counted only for the pool. A name with no lane leaves the scrape, and goes
// on from its old counts if it comes back; up to 10,000 such names are remembered for each pool. In
// any name, bytes that are not UTF-8 are written in the form \xFF.
class PrometheusCollector : public prometheus::Collectable {
 public:
  // One pool to report.
  struct Source {
    Pool& pool;
    // The pool's `on_job_end`. If it is unset, the pool has no histograms.
    std::optional<JobTimes> times{};
  };

  // Reports one pool, with histograms if `times` is its `on_job_end`.
  explicit PrometheusCollector(Pool& pool, std::optional<JobTimes> times = {})
      : PrometheusCollector(std::vector<Source>{{pool, std::move(times)}}) {}

  // Reports several pools. Throws std::invalid_argument if two have the same name.
  explicit PrometheusCollector(const std::vector<Source>& sources) {
    for (const Source& source : sources) {
      std::string label = detail::LabelValue(source.pool.Name());
      if (std::ranges::find(watched_, label, &Watched::label) != watched_.end()) {
        throw std::invalid_argument("jobpool: two pools in one collector have the name " + label);
      }
      watched_.push_back({detail::PoolHandle(source.pool), source.pool.JobQueue().Capacity(),
                          std::move(label), source.times, std::make_shared<History>()});
    }
  }

  // Returns the metrics as they are now. Several threads may call it at once.
  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    for (const Watched& watched : watched_) Report(watched, families);
    return families;
  }

 private:
  // What one scrape leaves for the next. Copies of the collector share it.
  struct History {
    detail::AdapterLock lock;
    detail::LaneTotals totals;
  };

  struct Watched {
    detail::PoolHandle pool;
    std::size_t queue_capacity;
    std::string label;
    std::optional<JobTimes> times;
    std::shared_ptr<History> history;
  };

  // Adds the metrics of one pool or lane.
  class Series {
   public:
    Series(std::vector<prometheus::MetricFamily>& families, std::string prefix,
           std::vector<prometheus::ClientMetric::Label> labels,
           detail::LaneTotals::ByCounter* totals = nullptr)
        : families_(families),
          prefix_(std::move(prefix)),
          labels_(std::move(labels)),
          totals_(totals) {}

    // Lanes that have the same name are added up, because a series may appear only once.
    void Gauge(const char* name, std::size_t value, const char* help) {
      Find(prometheus::MetricType::Gauge, name, help).gauge.value +=
          value == kUnlimited ? std::numeric_limits<double>::infinity()
                              : static_cast<double>(value);
    }
    void Counter(const char* name, std::uint64_t value, const char* help) {
      if (totals_ != nullptr) value = (*totals_)[name].Add(value);
      Find(prometheus::MetricType::Counter, name, help).counter.value = static_cast<double>(value);
    }
    void Histogram(const char* name, const prometheus::Histogram& source, const char* help) {
      Find(prometheus::MetricType::Histogram, name, help).histogram = source.Collect().histogram;
    }

   private:
    prometheus::ClientMetric& Find(prometheus::MetricType type, const char* name,
                                   const char* help) {
      const std::string full_name = prefix_ + name;
      auto family = std::ranges::find(families_, full_name, &prometheus::MetricFamily::name);
      if (family == families_.end()) family = families_.insert(family, {full_name, help, type, {}});
      if (family->metric.empty() || family->metric.back().label != labels_) {
        family->metric.emplace_back().label = labels_;
      }
      return family->metric.back();
    }

    std::vector<prometheus::MetricFamily>& families_;
    std::string prefix_;
    std::vector<prometheus::ClientMetric::Label> labels_;
    detail::LaneTotals::ByCounter* totals_;  // Null for a pool.
  };

  static void ReportStats(Series& series, const PoolStats& stats, std::size_t queue_capacity) {
    series.Gauge("worker_limit", stats.limit, "The most jobs that may run at once.");
    series.Gauge("jobs_running", stats.running, "Jobs that workers hold.");
    series.Gauge("jobs_queued", stats.queued, "Accepted jobs that no worker has taken.");
    series.Gauge("jobs_held", stats.held, "Queued jobs that may not start yet.");
    series.Gauge("queue_capacity", queue_capacity, "Jobs accepted while every worker is busy.");
    series.Gauge("pushers_waiting", stats.waiting, "Threads blocked for room in the queue.");
    series.Gauge("jobs_cost", stats.cost, "The sum of the costs of the jobs that have not ended.");
    series.Counter("jobs_accepted_total", stats.accepted, "Jobs accepted.");
    series.Counter("jobs_refused_total", stats.refused, "Jobs refused, and left with the caller.");
    series.Counter("jobs_succeeded_total", stats.succeeded, "Jobs that ran and returned.");
    series.Counter("jobs_failed_total", stats.failed, "Jobs that ran and threw.");
    series.Counter("jobs_dropped_total", stats.dropped, "Accepted jobs that never ran.");
    series.Counter("jobs_shed_total", stats.shed, "Jobs dropped to shed load.");
    series.Counter("jobs_overflowed_total", stats.overflowed, "Jobs accepted past the bound.");
    series.Counter("jobs_dispatched_total", stats.dispatched,
                   "Jobs that the dispatcher thread paired with a worker.");
    series.Counter("jobs_retried_total", stats.retried,
                   "Attempts that failed, and were given another.");
    series.Counter("ticks_skipped_total", stats.skipped_ticks,
                   "Ticks of periodic jobs that started no run.");
  }

  static void Report(const Watched& watched, std::vector<prometheus::MetricFamily>& families) {
    Series pool(families, "jobpool_", {{"pool", watched.label}});
    const PoolStats stats = watched.pool.Stats();
    ReportStats(pool, stats, watched.queue_capacity);
    pool.Gauge("workers", stats.threads, "Live worker threads.");
    if (watched.times) {
      pool.Histogram("job_queue_seconds", *watched.times->queued_,
                     "Time from a job's acceptance to its start or drop.");
      pool.Histogram("job_run_seconds", *watched.times->ran_, "Time that a job ran for.");
    }

    // The lanes are read under the lock, so that the totals never get an older count after a newer.
    const std::lock_guard lock(watched.history->lock);
    detail::LaneTotals& totals = watched.history->totals;
    std::vector<detail::NamedLane> lanes = watched.pool.NamedLanes();
    for (detail::NamedLane& lane : lanes) lane.name = detail::LabelValue(lane.name);
    std::ranges::sort(lanes, {}, &detail::NamedLane::name);
    for (const detail::NamedLane& lane : lanes) {
      Series series(families, "jobpool_lane_", {{"pool", watched.label}, {"lane", lane.name}},
                    &totals.Of(lane.name));
      ReportStats(series, lane.stats, lane.queue_capacity);
    }
    totals.EndScrape();
  }

  std::vector<Watched> watched_;
};

}  // namespace jobpool
