#include "consumer.hpp"

#include <exception>
#include <iostream>
#include <stdexcept>
#include <thread>
#include <utility>

namespace redis_worker {
namespace {

// The longest wait between two looks at the signal, the outcomes and the renewals.
constexpr std::chrono::milliseconds kTick{100};

}  // namespace

Consumer::Consumer(GroupOptions options, std::size_t workers, std::size_t queue_capacity,
                   Handler handler)
    : options_(std::move(options)),
      handler_(std::move(handler)),
      group_(options_),
      pool_({.workers = workers, .queue_capacity = queue_capacity, .name = "redis"}) {}

void Consumer::Run(const std::function<bool()>& should_stop) {
  bool draining = false;
  while (!draining || !held_.empty()) {
    if (!draining && should_stop()) {
      draining = true;
      std::cerr << "redis_worker: draining " << held_.size() << " jobs\n";
      continue;
    }
    CollectOutcomes();
    try {
      if (!group_) group_.emplace(options_);
      Step(draining);
      if (!std::exchange(last_error_, {}).empty()) std::cerr << "redis_worker: reconnected\n";
    } catch (const RedisError& error) {
      // One failure may only be a stale connection; a second in a row means that the server is out.
      if (draining && !last_error_.empty() && unacknowledged_.size() == held_.size()) {
        throw RedisError(std::to_string(held_.size()) +
                         " jobs ran but are not acknowledged: " + error.what());
      }
      Disconnect(error);
    }
  }
}

void Consumer::Step(bool draining) {
  RecordFailures();
  AcknowledgeOutcomes();
  RenewHeld();
  const std::size_t room = pool_.Cap() + pool_.JobQueue().Capacity() - held_.size();
  if (!draining && room > 0) {
    for (Entry& entry : group_->Fetch(room, kTick)) Start(std::move(entry));
  } else if (!held_.empty()) {
    std::unique_lock lock(mutex_);
    job_finished_.wait_for(lock, kTick, [this] { return !finished_.empty(); });
  }
}

void Consumer::Start(Entry entry) {
  // After an outage, a consumer can reclaim an entry that it still holds.
  if (!held_.insert(entry.id).second) return;
  // There is room, or will be as soon as a job that has handed in its outcome returns.
  pool_.JobQueue().Push(
      [this, entry = std::move(entry)]() mutable { RunOnWorker(std::move(entry)); });
}

void Consumer::RunOnWorker(Entry entry) {
  Outcome outcome{std::move(entry)};
  try {
    outcome.text = handler_(outcome.entry);
  } catch (const std::exception& error) {
    outcome.failed = true;
    outcome.text = error.what();
  } catch (...) {
    outcome.failed = true;
    outcome.text = "unknown exception";
  }
  const std::lock_guard lock(mutex_);
  finished_.push_back(std::move(outcome));
  job_finished_.notify_one();
}

void Consumer::CollectOutcomes() {
  std::vector<Outcome> outcomes;
  {
    const std::lock_guard lock(mutex_);
    outcomes.swap(finished_);
  }
  for (Outcome& outcome : outcomes) {
    if (outcome.failed) {
      std::cerr << "redis_worker: " << outcome.entry.id << " failed: " << outcome.text << '\n';
    } else {
      std::cout << outcome.entry.id << ' ' << outcome.text << '\n';
    }
    unacknowledged_.push_back(std::move(outcome));
  }
  // Results leave the process before their jobs are acknowledged, so a crash loses none.
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
}

// An entry whose failure cannot be recorded must not be acknowledged, and must not take up room
// either. So it is let go: it stays pending, and is reclaimed like a dead consumer's.
void Consumer::RecordFailures() {
  for (auto outcome = unacknowledged_.begin(); outcome != unacknowledged_.end();) {
    const auto let_go = [&](const RedisError& error) {
      std::cerr << "redis_worker: " << outcome->entry.id << " stays pending: " << error.what()
                << '\n';
      held_.erase(outcome->entry.id);
      outcome = unacknowledged_.erase(outcome);
    };
    try {
      if (outcome->failed) group_->RecordFailure(outcome->entry, outcome->text);
      outcome->failed = false;  // not recorded again if a later command fails
      ++outcome;
    } catch (const Refusal& refusal) {
      let_go(refusal);
    } catch (const RedisError& error) {
      // The server hangs up on a command that is too large, so a second loss blames the entry.
      if (std::exchange(outcome->lost_connection, true)) let_go(error);
      throw;
    }
  }
}

void Consumer::AcknowledgeOutcomes() {
  std::vector<std::string> ids;
  for (const Outcome& outcome : unacknowledged_) ids.push_back(outcome.entry.id);
  group_->Acknowledge(ids);
  for (const std::string& id : ids) held_.erase(id);
  unacknowledged_.clear();
}

void Consumer::RenewHeld() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_renewal_) return;
  group_->Renew({held_.begin(), held_.end()});
  next_renewal_ = now + options_.reclaim_after / 4;
}

// A refusal is treated like a lost connection: joining again also makes a missing group.
void Consumer::Disconnect(const RedisError& error) {
  group_.reset();
  if (std::exchange(last_error_, error.what()) != error.what()) {
    std::cerr << "redis_worker: " << error.what() << "; retrying\n";
  }
  std::this_thread::sleep_for(kTick);
}

}  // namespace redis_worker
