// The trace sample's recorder, on jobs that wait for jobs, which the sample's own load has none of.

#include "../../samples/trace/recorder.hpp"

#include <doctest/doctest.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <jobpool/jobpool.hpp>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

namespace {

using namespace std::chrono_literals;
using trace::Recorder;

struct Drawn {
  std::string name;
  double start = 0;
  double end = 0;

  bool Holds(const Drawn& other) const { return start <= other.start && other.end <= end; }
  bool Avoids(const Drawn& other) const { return end <= other.start || other.end <= start; }
};

// Gives slices a length. No check depends on how long it really takes.
void Work(std::chrono::microseconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < end) {
  }
}

// A capture that does `action` when it is destroyed, as a large one takes time to be freed.
std::shared_ptr<void> Capture(const std::function<void()>& action) {
  return {nullptr, [action](void*) { action(); }};
}

std::shared_ptr<void> SlowCapture(std::chrono::microseconds time) {
  return Capture([time] { Work(time); });
}

// The slices of one worker, in the order in which their jobs ended.
std::vector<Drawn> Trace(const std::function<void(jobpool::Pool&)>& load) {
  Recorder recorder;
  jobpool::Pool pool(recorder.Instrument({.workers = 1}));
  load(pool);
  pool.Release();
  std::stringstream text;
  recorder.Write(text);
  const auto document = nlohmann::json::parse(text);
  std::vector<Drawn> slices;
  for (const auto& event : document.at("traceEvents")) {
    if (event.at("ph") != "X") continue;
    const auto start = event.at("ts").get<double>();
    slices.push_back(
        {event.at("name").get<std::string>(), start, start + event.at("dur").get<double>()});
  }
  return slices;
}

std::size_t Crossings(const std::vector<Drawn>& slices) {
  std::size_t count = 0;
  for (std::size_t later = 0; later < slices.size(); ++later) {
    for (std::size_t earlier = 0; earlier < later; ++earlier) {
      if (!slices[later].Holds(slices[earlier]) && !slices[later].Avoids(slices[earlier])) ++count;
    }
  }
  return count;
}

// Runs a job that waits for two like itself, down to `depth`.
void RunTree(jobpool::Pool& pool, int depth) {
  pool.Submit([&pool, depth, capture = SlowCapture(depth * 700us)] {
        if (depth == 0) return Work(2ms);
        RunTree(pool, depth - 1);
        RunTree(pool, depth - 1);
      })
      .Get();
}

TEST_CASE("slices do not cross when waiters have captures that are slow to destroy") {
  const auto slices = Trace([](jobpool::Pool& pool) {
    RunTree(pool, 3);
    RunTree(pool, 3);
  });
  CHECK(slices.size() == 30);
  CHECK(Crossings(slices) == 0);
}

TEST_CASE("slices do not cross when a capture's destructor runs a job") {
  const auto slices = Trace([](jobpool::Pool& pool) {
    pool.Submit(
            [capture = Capture([&pool] { pool.Submit([] { Work(10ms); }).Get(); })] { Work(5ms); })
        .Get();
  });
  CHECK(slices.size() == 2);
  CHECK(Crossings(slices) == 0);
}

TEST_CASE("a Slice holds the jobs that it ran, and no others, however slow its capture") {
  const auto slices = Trace([](jobpool::Pool& pool) {
    pool.Submit([] { Recorder::NameJob("before"); });
    pool.Submit([&pool, capture = SlowCapture(20ms)] {
      const Recorder::Slice slice("outer");
      pool.Submit([inner = SlowCapture(2ms)] { Work(1ms); }).Get();
      pool.Submit([] { const Recorder::Slice nested("inner"); }).Get();
    });
    pool.Submit([] { Recorder::NameJob("after"); }).Get();
  });
  std::vector<std::string> names;
  for (const Drawn& slice : slices) names.push_back(slice.name);
  REQUIRE(names == std::vector<std::string>{"before", "job", "inner", "outer", "after"});
  const Drawn& outer = slices[3];
  CHECK(outer.Avoids(slices[0]));
  CHECK(outer.Holds(slices[1]));
  CHECK(outer.Holds(slices[2]));
  CHECK(outer.Avoids(slices[4]));
}

}  // namespace
