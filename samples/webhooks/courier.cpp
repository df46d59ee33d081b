#include "courier.hpp"

#include <algorithm>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include "log.hpp"

namespace webhooks {
namespace {

using std::chrono::milliseconds;

constexpr const char* kBehindItsKey = "an earlier event with its key was not delivered";
constexpr const char* kHostIsClosed = "its host asked for a wait of over an hour";

// About what the event and its job take up.
std::size_t Footprint(const Event& event) {
  constexpr std::size_t kOverhead = 1024;
  return kOverhead + event.text.size() + event.body.size() + event.url.size() + event.id.size();
}

std::string LabelOf(const Event& event) { return "line " + std::to_string(event.line); }

bool IsPassing(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const PassingFailure&) {
    return true;
  } catch (...) {
    return false;
  }
}

void Report(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Failure&) {
    // Its Delivery reports it, with the line's number.
  } catch (const std::exception& other) {
    Say(other.what());
  }
}

}  // namespace

// One event on its way. The destructor does the accounting, so no way for a job to end can lose the
// event: refused, dropped, out of attempts or cancelled. The pool destroys a job before it starts
// the next of its key, so that one finds out.
class Courier::Delivery {
 public:
  Delivery(Courier& courier, Host& host, Event event)
      : courier_(courier), host_(host), event_(std::move(event)) {}
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;

  ~Delivery() {
    if (delivered_) {
      ++courier_.delivered_;
    } else if (attempts_ != 0) {
      reason_ += " (attempt " + std::to_string(attempts_) + ")";
      Say(LabelOf(event_) + ": " + event_.host + ": " + reason_);
      courier_.SetAside(event_, reason_);
    } else if (lane_was_full_) {
      courier_.SetAsideForRoom(event_, "its host's queue was full");
    } else {
      courier_.SetAside(event_, reason_);
    }
  }

  void Attempt(const std::stop_token& stop) {
    host_.last_start = std::chrono::steady_clock::now();
    if (courier_.undelivered_.HasEarlier(event_)) {
      reason_ = kBehindItsKey;
      return;
    }
    if (host_.last_start.load() < host_.closed_until.load()) {
      reason_ = kHostIsClosed;
      return;
    }
    ++attempts_;
    try {
      delivered_ = courier_.clients_.Get().Post(event_, stop);
      if (delivered_) return;
      if (courier_.pool_.IsClosed()) throw Failure("no answer before the shutdown");
      throw PassingFailure("no answer in " + std::to_string(courier_.options_.timeout_ms) + " ms");
    } catch (const PassingFailure& error) {
      reason_ = error.what();
      courier_.hosts_.LeaveAlone(host_, error.retry_after());
      throw;
    } catch (const std::exception& error) {
      reason_ = error.what();
      throw;
    }
  }

  void NoteFullLane() { lane_was_full_ = true; }

 private:
  Courier& courier_;
  Host& host_;
  const Event event_;
  int attempts_ = 0;
  bool delivered_ = false;
  bool lane_was_full_ = false;
  std::string reason_ = kStopped;
};

Courier::Courier(CourierOptions options, Undelivered& undelivered)
    : options_(std::move(options)),
      undelivered_(undelivered),
      clients_([this] { return Client([this] { return pool_.IsClosed(); }); }),
      pool_(
          {.workers = options_.workers, .min_workers = 1, .name = "webhooks", .on_error = Report}),
      hosts_(pool_, options_.limits) {}

void Courier::Send(Event event) {
  if (undelivered_.HasEarlier(event)) return SetAside(event, kBehindItsKey);
  Host* host = hosts_.Find(event.host);
  const auto fits = [&] { return host != nullptr && hosts_.HasRoom(*host, Footprint(event)); };
  if (!fits() && options_.wait_for_room) {
    hosts_.WaitForRoom();
    host = hosts_.Find(event.host);
  }
  if (fits()) return Push(*host, std::move(event));
  SetAsideForRoom(event, host == nullptr ? "too many hosts were in use"
                                         : "its host's share of memory was full");
}

void Courier::Push(Host& host, Event event) {
  const std::string label = LabelOf(event);
  const jobpool::PushOptions how{.priority = event.urgent ? 1 : 0,
                                 .key = event.key,
                                 .time_limit = milliseconds(options_.timeout_ms),
                                 .label = label,
                                 .cost = Footprint(event)};
  auto owned = std::make_unique<Delivery>(*this, host, std::move(event));
  Delivery& delivery = *owned;
  auto job = jobpool::Retry(
      [owned = std::move(owned)](const std::stop_token& stop) { owned->Attempt(stop); },
      {.attempts = options_.attempts,
       .first_delay = milliseconds(options_.retry_ms),
       .retry_if = IsPassing});
  const jobpool::Status status = options_.wait_for_room ? host.lane.Push(std::move(job), how)
                                                        : host.lane.TryPush(std::move(job), how);
  if (status == jobpool::Status::kFull) delivery.NoteFullLane();  // a refusal leaves the job here
}

void Courier::SetAside(const Event& event, const std::string& reason) {
  undelivered_.Add(event, reason);
  ++set_aside_;
}

void Courier::SetAsideForRoom(const Event& event, const std::string& reason) {
  if (!std::exchange(has_lacked_room_, true)) {
    Say(LabelOf(event) + ": " + event.host + ": " + reason +
        "; events that find no room are set aside (see --wait-for-room)");
  }
  SetAside(event, reason);
}

void Courier::Drain(milliseconds time) {
  pool_.WaitIdle(time);
  pool_.Cancel();
}

std::string Courier::Activity() const {
  const jobpool::PoolStats stats = pool_.Stats();
  std::string text = std::to_string(stats.running) + " sending, " + std::to_string(stats.queued) +
                     " waiting, " + std::to_string(stats.retried) + " retries";
  const std::vector<jobpool::RunningJob> running = pool_.RunningJobs();
  const auto slowest = std::ranges::max_element(running, {}, &jobpool::RunningJob::ran_for);
  if (slowest == running.end() || !slowest->ran_for) return text;
  return text + "; slowest: " + slowest->label + " to " + slowest->lane + ", " +
         std::to_string(*slowest->ran_for / milliseconds(1)) + " ms";
}

}  // namespace webhooks
