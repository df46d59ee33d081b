#include "stress/random/round.hpp"

#include <chrono>
#include <stdexcept>
#include <thread>

#include "stress/expect.hpp"
#include "stress/random/caller.hpp"

namespace jobpool::test {
namespace {

using std::chrono::nanoseconds;
using namespace std::chrono_literals;

constexpr auto kRelaxed = std::memory_order_relaxed;

// A job run by its waiter borrows that worker, so only the outermost job makes a worker busy.
thread_local int jobs_on_this_thread = 0;

Rules ChooseRules(Dice& dice) {
  const bool schedules = !dice.OneIn(3);
  return {.closes = dice.OneIn(3),
          .tunes = dice.OneIn(2),
          .loops = dice.OneIn(2),
          .most_workers = dice.Pick<std::size_t>({1, 2, 3, Round::kMostWorkers}),
          .caps_waiting = dice.OneIn(4),
          .callers_help = dice.OneIn(3),
          .schedules = schedules,
          .clears = dice.OneIn(3),
          .closes_lanes = schedules && dice.OneIn(3)};
}

void CheckRecord(const Record& record) {
  // Each accepted job runs or is dropped, once (P1).
  EXPECT(record.runs + record.drops == (record.accepted ? 1 : 0));
  EXPECT(record.destructions == 1);
  // No exception vanishes (P8).
  EXPECT(record.reports == (record.failed ? 1 : 0));
  EXPECT(record.attempts <= record.false_starts + 1);
  if (record.follows != nullptr && record.runs == 1 && record.follows->runs == 1) {
    // Jobs are taken in order (P3).
    EXPECT(record.follows->start_rank < record.start_rank);
  }
}

}  // namespace

int Probe::Run(const std::stop_token& stop) const {
  Round& round = *record_->round;
  round.JobStarted(*record_);
  ++round.jobs_of_worker().Get();
  Place* const place = record_->place;
  if (place != nullptr) EXPECT(place->running.fetch_add(1, kRelaxed) < place->most_workers);
  const int turn = record_->turns != nullptr ? ++*record_->turns : 0;
  const bool is_false_start = record_->attempts <= record_->false_starts;
  if (record_->acts_on) Caller(round, *record_->acts_on, record_->depth).Act(2);
  while (record_->awaits_stop && !stop.stop_requested()) std::this_thread::yield();
  // The jobs of one key run one at a time (P14).
  EXPECT(record_->turns == nullptr || *record_->turns == turn);
  if (place != nullptr) place->running.fetch_sub(1, kRelaxed);
  round.JobReturned();
  record_->failed = record_->throws || is_false_start;
  if (record_->failed) throw JobFailure{record_};
  return record_->value;
}

void Probe::OnDropped(Status reason) noexcept {
  const Rules& rules = record_->round->rules();
  EXPECT(reason == Status::kCancelled || reason == Status::kExpired ||
         (reason == Status::kClosed && rules.schedules));
  ++record_->drops;
  record_->drop_reason = reason;
}

Round::Round(Dice& dice)
    : rules_(ChooseRules(dice)),
      func_pool_(ChooseOptions(dice),
                 [](StoppableJob job, const std::stop_token& stop) { job(stop); }) {
  MakePlaces(dice);
}

Round::~Round() {
  for (Record* record = newest_; record != nullptr;) delete std::exchange(record, record->older);
}

Options Round::ChooseOptions(Dice& dice) {
  Options options;
  options.workers = rules_.tunes ? 1 + dice.Below(rules_.most_workers) : rules_.most_workers;
  if (dice.OneIn(2)) options.min_workers = dice.OneIn(2) ? 0 : dice.Below(options.workers + 1);
  options.queue_capacity = dice.Pick<std::size_t>({0, 1, 4, 64, kUnlimited});
  if (rules_.caps_waiting) options.max_waiting = dice.Below(3);
  options.idle_timeout = dice.Pick<nanoseconds>({1us, 200us, 10s, nanoseconds::max()});
  options.block_signals = dice.OneIn(2);
  options.on_error = [this](const std::exception_ptr& error) { OnError(error); };
  options.prompt_expiry = dice.OneIn(3);
  options.callers_help = rules_.callers_help;
  if (!rules_.callers_help) {
    options.on_worker_start = [this](std::size_t index) { SetWorkerLive(index, true); };
    options.on_worker_stop = [this](std::size_t index) { SetWorkerLive(index, false); };
  }
  hears_job_ends_ = dice.OneIn(2);
  if (hears_job_ends_) options.on_job_end = [this](const JobEnd& end) { OnJobEnd(end); };
  return options;
}

void Round::MakePlaces(Dice& dice) {
  places_.emplace_back().queue = &pool().JobQueue();
  for (std::size_t left = rules_.schedules ? dice.Below(4) : 0; left > 0; --left) {
    const LaneOptions options{.name = "lane",
                              .workers = dice.Pick<std::size_t>({1, 2, kUnlimited, kUnlimited}),
                              .queue_capacity = dice.Pick<std::size_t>({0, 1, 4, 64, kUnlimited}),
                              .priority = dice.Pick({-1, 0, 0, 1}),
                              .weight = dice.Pick({1U, 3U}),
                              .rate = {dice.OneIn(3) ? 20'000.0 : 0.0, 1 + dice.Below(3)}};
    Place& place = places_.emplace_back();
    place.lane = &lanes_.emplace_back(pool(), options);
    place.queue = &place.lane->JobQueue();
    place.most_workers = options.workers;
  }
}

void Round::OnError(const std::exception_ptr& error) const {
  try {
    std::rethrow_exception(error);
  } catch (const JobFailure& failure) {
    failure.Report();
  } catch (const std::logic_error&) {
    // A Reboot between WaitCount and DeferJobDone leaves the guard nothing to count down.
    EXPECT(rules_.closes);
  }
}

void Round::OnJobEnd(const JobEnd& end) {
  EXPECT(end.queued_for >= 0ns && end.ran_for >= 0ns);
  auto& count = end.status == Status::kOk       ? ended_ok_
                : end.status == Status::kFailed ? ended_failed_
                                                : ended_dropped_;
  count.fetch_add(1, kRelaxed);
}

void Round::SetWorkerLive(std::size_t index, bool live) {
  EXPECT(index < rules_.most_workers);
  EXPECT(WorkerIndex() == index);
  EXPECT(live_workers_[index].exchange(live, kRelaxed) != live);
}

Record& Round::NewRecord() {
  auto* record = new Record{.round = this};
  record->older = newest_.exchange(record, kRelaxed);
  return *record;
}

void Round::JobStarted(Record& record) {
  if (++record.attempts == 1 || record.false_starts == 0) {
    ++record.runs;
    record.start_rank = starts_.fetch_add(1, kRelaxed);
  }
  BranchStarted();
}

void Round::BranchStarted() {
  EXPECT(live_workers_.at(WorkerIndex().value()).load(kRelaxed) || rules_.callers_help);
  if (jobs_on_this_thread++ == 0) {
    // The limit on workers is exact (P2).
    EXPECT(busy_workers_.fetch_add(1, kRelaxed) < rules_.most_workers);
  }
}

void Round::JobReturned() {
  if (--jobs_on_this_thread == 0) busy_workers_.fetch_sub(1, kRelaxed);
}

std::uint64_t Round::CheckBooks() {
  PoolStats books{};
  for (const Record* record = newest_; record != nullptr; record = record->older) {
    CheckRecord(*record);
    if (record->drops == 1) ++books.dropped;
    if (record->runs == 1) ++(record->failed ? books.failed : books.succeeded);
    if (record->attempts > 1) books.retried += static_cast<std::uint64_t>(record->attempts - 1);
  }

  const PoolStats stats = pool().Stats();
  EXPECT(stats.threads == 0 && stats.running == 0 && stats.queued == 0 && stats.waiting == 0);
  EXPECT(stats.accepted == stats.succeeded + stats.failed + stats.dropped);
  EXPECT(stats.failed == books.failed);
  // A job that is cancelled between attempts was given one that it never made.
  EXPECT(stats.held == 0 && stats.retried >= books.retried);
  for (const Lane& lane : lanes_) {
    const PoolStats own = lane.Stats();
    EXPECT(own.running == 0 && own.queued == 0 && own.held == 0 && own.waiting == 0);
    EXPECT(own.accepted == own.succeeded + own.failed + own.dropped);
  }
  if (rules_.loops) {
    EXPECT(stats.succeeded >= books.succeeded && stats.dropped >= books.dropped);
  } else {
    EXPECT(stats.succeeded == books.succeeded && stats.dropped == books.dropped);
  }
  if (hears_job_ends_) {
    EXPECT(ended_ok_ == stats.succeeded);
    EXPECT(ended_failed_ == stats.failed);
    EXPECT(ended_dropped_ == stats.dropped);
  }
  // No worker outlives Release (P6).
  for (const auto& live : live_workers_) EXPECT(!live);
  return stats.accepted;
}

}  // namespace jobpool::test
