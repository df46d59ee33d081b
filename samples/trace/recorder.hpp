#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <jobpool/jobpool.hpp>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace trace {

// Records what one pool does, in Chrome's trace format: a track per worker and a slice per job.
// It must outlive the pool. Slices never cross.
//
// The pool tells how long a job ran, but not when, and tells it only after the job's captures are
// destroyed. So a slice is late by the time that this took, unless the job has a Slice, or calls
// NameJob as it starts.
class Recorder {
  using Clock = std::chrono::steady_clock;

 public:
  // As a job's first local variable, names its slice and pins its start. The jobs that it runs
  // while it waits are then always drawn inside it.
  class Slice {
   public:
    explicit Slice(std::string name) : name_(std::move(name)) {}
    Slice(const Slice&) = delete;
    Slice& operator=(const Slice&) = delete;
    ~Slice() { LastNote() = Note{std::move(name_), start_}; }

   private:
    std::string name_;
    Clock::time_point start_ = Clock::now();
  };

  // Sets the hooks on_worker_start and on_job_end.
  jobpool::Options Instrument(jobpool::Options options) {
    NameTrack("process_name", kDroppedTrack, options.name);
    NameTrack("thread_name", kDroppedTrack, "dropped jobs");
    options.on_worker_start = [this](std::size_t worker) {
      NameTrack("thread_name", TrackOf(worker), "worker " + std::to_string(worker));
    };
    options.on_job_end = [this](const jobpool::JobEnd& end) { RecordJob(end); };
    return options;
  }

  // A job calls this to name its slice: after any wait that may run other jobs on its thread.
  static void NameJob(std::string name) { LastNote() = Note{std::move(name), Clock::now()}; }

  void Write(std::ostream& out) {
    const std::lock_guard lock(mutex_);
    const nlohmann::json document{{"displayTimeUnit", "ms"}, {"traceEvents", events_}};
    // JSON is UTF-8, and a name need not be.
    out << document.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
  }

 private:
  // What a job says of itself.
  struct Note {
    std::string name;
    Clock::time_point running_at;
  };

  struct Span {
    Clock::time_point start;
    Clock::time_point end;
    Clock::time_point reported_at;
  };

  static constexpr int kProcess = 1;
  static constexpr std::size_t kDroppedTrack = 1;
  static std::size_t TrackOf(std::size_t worker) { return kDroppedTrack + 1 + worker; }

  static double Microseconds(std::chrono::duration<double, std::micro> time) {
    return time.count();
  }

  // on_job_end runs on the job's own thread, so it finds there what the job left.
  static std::optional<Note>& LastNote() {
    thread_local std::optional<Note> note;
    return note;
  }

  void NameTrack(const char* kind, std::size_t track, const std::string& name) {
    Add(track, {{"ph", "M"}, {"name", kind}, {"args", {{"name", name}}}});
  }

  void RecordJob(const jobpool::JobEnd& end) {
    const Clock::time_point now = Clock::now();
    const std::string status(jobpool::ToString(end.status));
    nlohmann::json event{
        {"args", {{"status", status}, {"queued_us", Microseconds(end.queued_for)}}}};
    if (end.status != jobpool::Status::kOk && end.status != jobpool::Status::kFailed) {
      event.update({{"ph", "i"}, {"name", status}, {"ts", Microseconds(now - origin_)}});
      return Add(kDroppedTrack, std::move(event));
    }
    const Note note = std::exchange(LastNote(), std::nullopt).value_or(Note{"job", now});
    const std::size_t track = TrackOf(jobpool::WorkerIndex().value());
    const Span span = Place(track, std::min(note.running_at, now - end.ran_for), end.ran_for, now);
    event.update({{"ph", "X"},
                  {"name", note.name},
                  {"ts", Microseconds(span.start - origin_)},
                  {"dur", Microseconds(span.end - span.start)}});
    Add(track, std::move(event));
  }

  // The job had begun by `start`, so whatever its thread has reported since then ran inside it. Its
  // slice is moved back, and if need be stretched, to hold those.
  Span Place(std::size_t track, Clock::time_point start, Clock::duration ran_for,
             Clock::time_point now) {
    constexpr std::chrono::nanoseconds kMargin{1};  // keeps rounding from making edges cross
    const std::lock_guard lock(mutex_);
    std::vector<Span>& spans = outermost_[track];
    Clock::time_point inner_end = origin_;
    for (; !spans.empty() && spans.back().reported_at > start; spans.pop_back()) {
      start = std::min(start, spans.back().start - kMargin);
      inner_end = std::max(inner_end, spans.back().end + kMargin);
    }
    return spans.emplace_back(Span{start, std::max(start + ran_for, inner_end), now});
  }

  void Add(std::size_t track, nlohmann::json event) {
    event.update({{"pid", kProcess}, {"tid", track}});
    const std::lock_guard lock(mutex_);
    events_.push_back(std::move(event));
  }

  const Clock::time_point origin_ = Clock::now();
  std::mutex mutex_;  // covers the next two
  nlohmann::json events_ = nlohmann::json::array();
  std::map<std::size_t, std::vector<Span>> outermost_;  // by track, oldest first
};

}  // namespace trace
