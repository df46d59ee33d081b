#include "stress/random/caller.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "stress/expect.hpp"

namespace jobpool::test {
namespace {

constexpr int kDeepestCall = 3;

// All of this is visible as soon as a wait has reported the end (P5).
void ExpectEnded(const Record& record, Status status) {
  EXPECT(record.destructions == 1);
  if (status == Status::kOk || status == Status::kFailed) {
    EXPECT(record.runs == 1 && record.failed == (status == Status::kFailed));
  } else {
    EXPECT(record.runs == 0 && record.drop_reason == status);
  }
}

// `outcome` is a Future<int> or a Result<int>.
void ExpectGetAgrees(auto& outcome, const Record& record, Status status) {
  try {
    const int value = outcome.Get();
    EXPECT(status == Status::kOk && value == record.value);
  } catch (const JobFailure& failure) {
    EXPECT(status == Status::kFailed && failure.record == &record);
    failure.Report();
  } catch (const Error& error) {
    EXPECT(error.status() == status);
  }
}

}  // namespace

void Caller::Act(std::size_t calls) {
  static constexpr std::array kCalls = {
      &Caller::Push<SmallJob>,   &Caller::Push<SmallJob>,
      &Caller::Push<LargeJob>,   &Caller::Push<StoppableJob>,
      &Caller::PushCounted,      &Caller::Push<RiskyMoveJob>,
      &Caller::PushMany,         &Caller::Invoke,
      &Caller::Submit<LargeJob>, &Caller::Submit<StoppableJob>,
      &Caller::StopRunningJob,   &Caller::ReadBatch,
      &Caller::AwaitBatch,       &Caller::RunPipeline,
      &Caller::RunForEach,       &Caller::RunForkJoin,
      &Caller::RunFor,           &Caller::RunSort,
      &Caller::RequestStop,      &Caller::Wait,
      &Caller::ReadGauges,       &Caller::Tune,
      &Caller::CloseOrReboot,    &Caller::PushRetried,
      &Caller::RunPeriodic,      &Caller::UseOwnLane,
      &Caller::PauseBriefly,     &Caller::Clear,
      &Caller::ActOnLane,
  };
  for (std::size_t i = 0; i < calls; ++i) (this->*kCalls[dice_.Below(kCalls.size())])();
}

Deadline Caller::ShortDeadline() { return std::chrono::microseconds(dice_.Pick({-1, 0, 20, 300})); }

Caller::Terms Caller::ChooseTerms(Record& record, Place* place) {
  Terms terms{.place = place != nullptr ? place : &AnyPlace(),
              .may_give_up = dice_.OneIn(5),
              .may_expire = dice_.OneIn(6),
              .may_cancel = dice_.OneIn(4)};
  if (terms.may_give_up) terms.options.wait = ShortDeadline();
  if (terms.may_expire) terms.options.start_by = ShortDeadline();
  if (terms.may_cancel) terms.options.stop = stop_.get_token();
  if (rules_.schedules) ChooseConditions(terms, record);
  return terms;
}

Record& Caller::PlanJob(bool may_throw) {
  Record& record = round_.NewRecord();
  record.value = static_cast<int>(dice_.Below(1000));
  record.throws = dice_.OneIn(10) && may_throw;
  record.depth = depth_ + 1;
  if (dice_.OneIn(6) && depth_ < kDeepestCall) record.acts_on = dice_.NewSeed();
  return record;
}

void Caller::ExpectFair(Status status, const Terms& terms) const {
  EXPECT(status == Status::kOk ||
         (status == Status::kClosed && (rules_.closes || rules_.closes_lanes)) ||
         (status == Status::kFull && (terms.may_give_up || rules_.caps_waiting)) ||
         (status == Status::kExpired && terms.may_expire) ||
         (status == Status::kCancelled &&
          (terms.may_cancel || rules_.closes || rules_.closes_lanes || rules_.clears)));
}

// Only with one worker is the order of taking jobs also the order of starting them.
void Caller::KeepOrder(Record& record, const Terms& terms) {
  const PushOptions& options = terms.options;
  const bool is_plain =
      terms.place->lane == nullptr && options.priority == 0 && !options.key && !options.start_after;
  if (rules_.most_workers == 1 && is_plain) record.follows = std::exchange(last_pushed_, &record);
}

void Caller::NotePush(Record& record, const Probe& job, Status status, const Terms& terms) const {
  ExpectFair(status, terms);
  record.accepted = status == Status::kOk;
  // A job that is refused stays with its caller (P1).
  EXPECT(job.Untouched() != record.accepted);
}

// NOLINTBEGIN(bugprone-use-after-move): a refused job stays with the caller, which is checked.

template <std::derived_from<Probe> Job>
void Caller::Push() {
  Record& record = PlanJob(true);
  Job job(record);
  Terms terms = ChooseTerms(record);
  KeepOrder(record, terms);
  JobQueue& queue = *terms.place->queue;
  const bool tries = dice_.OneIn(4);
  terms.may_give_up |= tries;
  const Status status = tries ? queue.TryPush(std::move(job), terms.options)
                              : queue.Push(std::move(job), terms.options);
  NotePush(record, job, status, terms);
}

void Caller::PushRetried() {
  if (!rules_.schedules) return;
  Record& record = PlanJob(true);
  record.false_starts = 1 + static_cast<int>(dice_.Below(2));
  const auto delay = std::chrono::microseconds(dice_.Pick({0, 50, 300}));
  auto job =
      Retry(StoppableJob(record), {.attempts = record.false_starts + 1, .first_delay = delay});
  const Terms terms = ChooseTerms(record);
  if (dice_.OneIn(2)) {
    return NotePush(record, job.job, terms.place->queue->Push(std::move(job), terms.options),
                    terms);
  }
  Future<int> future = terms.place->queue->Submit(std::move(job), terms.options);
  record.accepted = !job.job.Untouched();
  future.Wait(ShortDeadline());
  const bool prevented = dice_.OneIn(3) && future.Cancel();
  const Status status = future.Wait();
  if (record.accepted) ExpectEnded(record, status);
  EXPECT(!prevented || record.runs == 0);
  ExpectGetAgrees(future, record, status);
}

void Caller::PushCounted() {
  struct CountedJob : SmallJob {
    JobDoneGuard done;
  };
  Record& record = PlanJob(true);
  pool_.WaitCount(1);
  CountedJob job{SmallJob(record), pool_.DeferJobDone()};
  const Terms terms = ChooseTerms(record);
  NotePush(record, job, terms.place->queue->Push(std::move(job), terms.options), terms);
}

void Caller::PushMany() {
  std::vector<Record*> records(dice_.Below(10));
  std::vector<SmallJob> jobs;
  Record model;
  const Terms terms = ChooseTerms(model);
  for (Record*& record : records) {
    record = &PlanJob(true);
    record->turns = model.turns;
    record->place = model.place;
    if (model.turns != nullptr || model.place != nullptr) record->acts_on.reset();
    KeepOrder(*record, terms);
    jobs.emplace_back(*record);
  }
  const auto [status, accepted, error] =
      terms.place->queue->PushMany(std::move(jobs), terms.options);
  EXPECT(error == nullptr);
  EXPECT(jobs.empty() || (status == Status::kOk) == (accepted == jobs.size()));
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    NotePush(*records[i], jobs[i], i < accepted ? Status::kOk : status, terms);
  }
}

void Caller::Invoke() {
  Record& record = PlanJob(true);
  StoppableJob argument(record);
  Terms terms = ChooseTerms(record, &round_.places().front());
  const bool tries = dice_.OneIn(4);
  terms.may_give_up |= tries;
  const Status status = tries ? round_.func_pool().TryInvoke(std::move(argument), terms.options)
                              : round_.func_pool().Invoke(std::move(argument), terms.options);
  NotePush(record, argument, status, terms);
}

template <std::derived_from<Probe> Job>
void Caller::Submit() {
  const bool abandons = dice_.OneIn(4);
  // After Release an unread exception goes to stderr, where the books cannot see it.
  Record& record = PlanJob(!abandons || !rules_.closes);
  Job job(record);
  Terms terms = ChooseTerms(record);
  Future<int> future = terms.place->queue->Submit(std::move(job), terms.options);
  record.accepted = !job.Untouched();
  if (abandons) return;

  if (dice_.OneIn(4)) RequestStop();
  const bool prevented = dice_.OneIn(3) && future.Cancel();
  terms.may_cancel |= prevented;
  const Status early = dice_.OneIn(3) ? future.Wait(ShortDeadline()) : Status::kTimeout;
  const Status status = future.Wait();
  EXPECT(future.Ready() && (early == Status::kTimeout || early == status));
  if (status != Status::kFailed) ExpectFair(status, terms);
  if (record.accepted) ExpectEnded(record, status);
  EXPECT(!prevented || record.runs == 0);
  ExpectGetAgrees(future, record, status);
}

// The job ends only if Cancel either prevents it or reaches its token.
void Caller::StopRunningJob() {
  Record& record = PlanJob(true);
  record.awaits_stop = true;
  StoppableJob job(record);
  const bool by_token = dice_.OneIn(2);
  std::stop_source source;
  Future<int> future =
      pool_.Submit(std::move(job), {.stop = by_token ? source.get_token() : std::stop_token()});
  record.accepted = !job.Untouched();
  future.Wait(ShortDeadline());
  by_token ? source.request_stop() : future.Cancel();
  const Status status = future.Wait();
  if (record.accepted) ExpectEnded(record, status);
  ExpectGetAgrees(future, record, status);
}

BatchOptions Caller::ChooseBatchOptions() {
  return {.order = dice_.Pick({Order::kCompletion, Order::kInput}),
          .window = dice_.Pick<std::size_t>({1, 3, kUnlimited}),
          .cancel_on_error = dice_.OneIn(3),
          .stop = dice_.OneIn(3) ? stop_.get_token() : std::stop_token()};
}

void Caller::ReadBatch() {
  const BatchOptions options = ChooseBatchOptions();
  Place& place = AnyPlace();
  Batch<int> batch(*place.queue, options);
  std::vector<const Record*> unread;
  for (std::size_t left = dice_.Below(8); left > 0; --left) {
    Record& record = PlanJob(true);
    StoppableJob job(record);
    record.accepted =
        batch.Queue(std::move(job), ChooseTerms(record, &place).options) == Status::kOk;
    EXPECT(job.Untouched() != record.accepted);
    if (record.accepted) unread.push_back(&record);
    if (dice_.OneIn(20)) batch.Cancel();
    if (dice_.OneIn(20)) RequestStop();
  }
  batch.QueueComplete();

  std::size_t results = 0;
  for (auto&& result : batch.Results()) {
    EXPECT(options.order == Order::kCompletion || result.index() == results);
    const Record* record = std::exchange(unread.at(result.index()), nullptr);
    EXPECT(record != nullptr);
    ExpectEnded(*record, result.status());
    ExpectGetAgrees(result, *record, result.status());
    ++results;
    if (dice_.OneIn(20)) batch.Cancel();
  }
  EXPECT(results == unread.size());
}

void Caller::AwaitBatch() {
  std::vector<const Record*> accepted;
  std::optional<Status> status;
  {
    Place& place = AnyPlace();
    Batch<> batch(*place.queue, ChooseBatchOptions());
    for (std::size_t left = dice_.Below(8); left > 0; --left) {
      Record& record = PlanJob(!rules_.closes);
      record.accepted =
          batch.Queue(SmallJob(record), ChooseTerms(record, &place).options) == Status::kOk;
      if (record.accepted) accepted.push_back(&record);
    }
    if (dice_.OneIn(5)) batch.Cancel();
    try {
      if (!dice_.OneIn(4)) status = batch.WaitAll(dice_.OneIn(3) ? ShortDeadline() : Deadline());
    } catch (const JobFailure& failure) {
      failure.Report();
    }
  }
  for (const Record* record : accepted) {
    EXPECT(record->destructions == 1);
    if (status == Status::kOk) ExpectEnded(*record, Status::kOk);
  }
}

// NOLINTEND(bugprone-use-after-move)

void Caller::RunPipeline() {
  if (!rules_.loops) return;
  const std::size_t items = dice_.Below(20);
  const std::size_t stop_at = dice_.Below(80);
  const PipelineOptions options{.order = dice_.Pick({Order::kCompletion, Order::kInput}),
                                .window = dice_.Below(4),
                                .stop = stop_.get_token()};
  std::vector<int> worked(items);
  std::size_t read = 0;
  std::size_t sunk = 0;
  const Status status = Pipeline(
      *AnyPlace().queue,
      [&]() -> std::optional<std::size_t> {
        if (read == stop_at) RequestStop();
        return read < items ? std::optional(read++) : std::nullopt;
      },
      [&](std::size_t item) {
        ++worked[item];
        return item;
      },
      [&](std::size_t item) {
        EXPECT(options.order == Order::kCompletion || item == sunk);
        EXPECT(options.window == 0 || read - sunk <= options.window);
        EXPECT(worked[item]++ == 1);
        ++sunk;
      },
      options);
  ExpectFair(status, {.may_cancel = options.stop.stop_requested()});
  EXPECT(status != Status::kOk || sunk == items);
}

void Caller::RunForEach() {
  if (!rules_.loops) return;
  std::vector<int> visits(dice_.Below(200));
  const Status status = ForEach(*AnyPlace().queue, visits, [](int& count) { ++count; });
  ExpectFair(status, {});
  for (const int count : visits) EXPECT(count == 1 || (count == 0 && status != Status::kOk));
}

void Caller::RequestStop() { std::exchange(stop_, std::stop_source()).request_stop(); }

void Caller::Wait() {
  // A job that waited without end for the shared count might be waiting for itself.
  const Deadline deadline = IsInside() || !dice_.OneIn(8) ? ShortDeadline() : Deadline();
  const bool for_count = IsInside() || dice_.OneIn(2);
  const Status status = for_count ? pool_.WaitAll(deadline) : pool_.WaitIdle(deadline);
  EXPECT(status == Status::kOk || status == Status::kTimeout ||
         (status == Status::kClosed && rules_.closes));
}

void Caller::ReadGauges() {
  const PoolStats stats = pool_.Stats();
  // Several workers may be running the branches of one job.
  const std::size_t held = rules_.loops ? std::min<std::size_t>(stats.running, 1) : stats.running;
  EXPECT(stats.accepted >= stats.succeeded + stats.failed + stats.dropped + stats.queued + held);
  EXPECT(std::max({stats.limit, stats.running, stats.threads}) <= rules_.most_workers);
  EXPECT(std::max({pool_.Cap(), pool_.Running(), pool_.Free()}) <= rules_.most_workers);
  EXPECT(!IsInside() || stats.running > 0);
  EXPECT(rules_.closes || !pool_.IsClosed());
  const std::size_t capacity = pool_.JobQueue().Capacity();
  EXPECT(stats.held <= stats.queued);
  EXPECT(pool_.RunningJobs().size() <= rules_.most_workers);
  if (stats.overflowed == 0 && capacity != kUnlimited && !rules_.schedules) {
    // The queue's bound is exact (P2).
    EXPECT(stats.queued <= capacity + rules_.most_workers);
  }
}

void Caller::Tune() {
  if (rules_.tunes) pool_.Tune(1 + dice_.Below(rules_.most_workers));
}

void Caller::CloseOrReboot() {
  if (!rules_.closes) return;
  switch (dice_.Below(8)) {
    case 0:
      return pool_.Close();
    case 1:
      return pool_.Cancel();
    case 2: {
      const Status status = pool_.Release(dice_.OneIn(2) ? ShortDeadline() : Deadline());
      EXPECT(IsInside() ? status == Status::kClosed
                        : status == Status::kOk || status == Status::kTimeout);
      return;
    }
    default:
      if (!IsInside()) pool_.Reboot();
  }
}

}  // namespace jobpool::test
