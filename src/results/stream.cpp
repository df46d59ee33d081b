// Runs a Stream or a Pipeline. The caller reads the source, and jobs of one batch carry each item
// through as many stages as will let it in.
#include <jobpool/detail/stage.hpp>
#include <jobpool/pipeline.hpp>

#include "engine/config.hpp"
#include "engine/engine_lock.hpp"
#include "engine/stats.hpp"
#include "policy/tuning.hpp"
#include "results/batch_state.hpp"
#include "results/stream_items.hpp"

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <utility>

namespace jobpool::detail {
namespace {

// The default window, as PipelineOptions documents it.
constexpr std::size_t kItemsPerWorker = 8;
constexpr std::size_t kMostWorkersCounted = 1024;

std::size_t WindowOf(Target target, const PipelineOptions& options) {
  if (options.window != 0) return options.window;
  return kItemsPerWorker *
         std::min({StatsOf({target.engine}).limit, StatsOf(target).limit, kMostWorkersCounted});
}

class StreamRun {
 public:
  StreamRun(Target target, std::span<Stage* const> stages, const PipelineOptions& options,
            SinkRuns sink_runs)
      : target_(target),
        stages_(stages),
        sink_runs_(sink_runs),
        takes_token_(std::ranges::any_of(stages, &Stage::takes_token)),
        stop_(options.stop),
        items_(stages, WindowOf(target, options), options.order == Order::kInput, sink_runs),
        batch_(target, {.cancel_on_error = true, .stop = options.stop, .report_incomplete = false},
               false) {}

  Status Run() {
    bool whole = false;
    try {
      whole = Pump();
    } catch (...) {
      // From the source or the caller's sink. If a job threw first, WaitAll rethrows that instead.
      const bool second = std::current_exception() != nullptr && batch_.state().HasFailed();
      Abort();
      if (!second) throw;
      target_.engine->Report(std::current_exception());
    }
    if (!whole) Abort();
    const Status dropped = batch_.WaitAll({});
    // The loss of one item has the rest cancelled, and those may be counted first.
    if (const Status cause = first_loss_.LoadRelaxed(); cause != Status::kOk) return cause;
    if (dropped != Status::kOk) return dropped;
    return !whole || (refusal_ != Status::kOk && os::StopRequested(stop_)) ? Status::kCancelled
                                                                           : refusal_;
  }

 private:
  // The job. It has a token only if a stage wants one, because that costs an allocation.
  template <bool kTakesToken>
  struct Carrier {
    void operator()() const requires(!kTakesToken) { stream->Carry(item, {}); }
    void operator()(const std::stop_token& token) const requires(kTakesToken) {
      stream->Carry(item, token);
    }
    void OnDropped(Status reason) const noexcept {
      if (item->stage == 1) stream->stages_.front()->TellOfDrop(item->value, reason);
      item->Empty();
      stream->Lose(*item, reason);
    }

    StreamRun* stream;
    Item* item;
  };

  // Returns whether every item that was accepted reached the sink.
  bool Pump() {
    using Step = StreamItems::Step;
    bool more = true;
    for (Item* sunk = nullptr;;) {
      const Step step = items_.NextStep(std::exchange(sunk, nullptr), more);
      if (step.kind == Step::kEnd) return true;
      if (step.kind == Step::kAbort || os::StopRequested(stop_)) return false;
      if (step.kind == Step::kFeed) more = Feed(*step.item);
      if (step.kind == Step::kSink) Call(*(sunk = step.item), {});
      if (step.kind == Step::kWait && !AwaitNews()) return false;
    }
  }

  // Only a pipeline has a job for each item, so that its queued jobs show how much work is left.
  bool AwaitNews() {
    return batch_.state().AwaitNews(items_.news(), sink_runs_ == SinkRuns::kOnCaller);
  }

  // Returns false at the source's end, or if the pool refuses the item.
  bool Feed(Item& item) {
    Stage& source = *stages_.front();
    if (source.Call(nullptr, item.value, {})) {
      item.type = source.output;
      refusal_ = RefusalOfNewItem();
      if (refusal_ == Status::kOk && items_.Admit(item, MostCarriers())) refusal_ = Push(item);
      if (refusal_ == Status::kOk) return true;
    }
    item.Empty();
    items_.Withdraw(item);
    return false;
  }

  // An item that gets no carrier of its own would never be refused, so this asks what a push would
  // be told.
  Status RefusalOfNewItem() const {
    Engine& engine = *target_.engine;
    if (sink_runs_ == SinkRuns::kOnCaller || !engine.RecentlyClosed(engine.LaneOrOwn(target_.lane)))
      return Status::kOk;
    const PushOptions options;
    const PendingPush push(target_, options, WhenFull::kWait);
    const EngineLock lock(engine);
    return lock.InForkedChild() ? Status::kClosed : push.Refusal();
  }

  bool HasRate() const { return target_.lane != nullptr && target_.lane->RecentlyHadRate(); }

  // A lane's rate must count each item, so there each has a job.
  std::size_t MostCarriers() const {
    if (HasRate()) return kUnlimited;
    return std::min(target_.engine->RecentLimit(),
                    target_.lane != nullptr ? target_.lane->RecentLimit() : kUnlimited);
  }

  Status Push(Item& item) {
    // A lane's rate counts an item only as it goes into its first stage.
    const auto queue = [&,
                        gate = item.stage == 1 ? kRateAndPause : kPauseOnly](const Offer& offer) {
      return batch_.state().Queue(offer, kNoOptions.options, gate);
    };
    return takes_token_ ? WithOffer<void>(Carrier<true>{this, &item}, queue)
                        : WithOffer<void>(Carrier<false>{this, &item}, queue);
  }

  void Call(Item& item, const std::stop_token& token) {
    if (item.type == nullptr) return;
    Stage& stage = *stages_[item.stage];
    const bool passes_on = stage.Call(item.value, item.spare, token);
    if (passes_on && stage.output == nullptr) return;
    item.Empty();
    if (!passes_on) return;
    std::swap(item.value, item.spare);
    item.type = stage.output;
  }

  // An item that cannot go on is lost, and the caller then ends the stream.
  void Carry(Item* item, const std::stop_token& token) {
    const bool takes_over = sink_runs_ == SinkRuns::kOnPool && !HasRate();
    const os::Time until = takes_over ? os::Now() + tuning::kCarrierTime : os::Time();
    const bool on_caller = &ThisThread() == caller_;
    Item* in_hand = item;
    try {
      while (item != nullptr) {
        if (MustStop()) return items_.Lose(*item);
        Call(*(in_hand = item), token);
        // Work whose token has fired may have been cut short.
        if (stages_[item->stage]->takes_token && os::StopRequested(token))
          return items_.Lose(*item);
        // A caller that helps must be back at the source before the items run out.
        const bool is_wanted = on_caller && items_.news().LoadRelaxed();
        StreamItems::Next next =
            items_.Advance(*item, is_wanted ? os::Time() : until, MostCarriers());
        item = next.own;
        while (!next.for_new_jobs.Empty()) {
          const Status pushed = Push(*(in_hand = next.for_new_jobs.PopFront()));
          if (pushed != Status::kOk) items_.Lose(*in_hand);
        }
        // The job's end would tell the caller, but may be some way off.
        if (next.has_news && item != nullptr && !on_caller) batch_.state().Nudge();
      }
    } catch (...) {
      items_.Lose(*in_hand);
      throw;
    }
  }

  // A pipeline's job has only one stage, so for that it is enough that the batch is cancelled.
  bool MustStop() const {
    if (sink_runs_ == SinkRuns::kOnCaller) return false;
    return items_.AnyIsLost() || aborted_.LoadRelaxed() || os::StopRequested(stop_) ||
           target_.engine->stop().Requested() ||
           (target_.lane != nullptr && target_.lane->stop.Requested());
  }

  void Lose(Item& item, Status reason) {
    Status none = Status::kOk;
    if (!aborted_.LoadRelaxed()) first_loss_.CompareExchange<os::kRelaxed>(none, reason);
    items_.Lose(item);
  }

  void Abort() {
    aborted_.Store<os::kRelaxed>(true);
    batch_.Cancel();
  }

  const Target target_;
  const std::span<Stage* const> stages_;
  const SinkRuns sink_runs_;
  const bool takes_token_;
  const ThreadState* const caller_ = &ThisThread();
  const std::stop_token stop_;
  os::Atomic<bool> aborted_;
  os::Atomic<Status> first_loss_{Status::kOk};
  StreamItems items_;
  // It comes after the items, so that its destructor waits for the jobs before those go.
  BatchHandle batch_;
  Status refusal_ = Status::kOk;
};

}  // namespace

void CheckStageWorkers(std::size_t workers) { CheckAtLeastOne("a stage's workers", workers); }

void ThrowUsedStream() { throw std::logic_error("jobpool: this Stream has been used already"); }

Status RunStream(Target target, std::span<Stage* const> stages, const PipelineOptions& options,
                 SinkRuns sink_runs) {
  if (target.engine->InForkedChild()) return Status::kClosed;
  return StreamRun(target, stages, options, sink_runs).Run();
}

}  // namespace jobpool::detail
