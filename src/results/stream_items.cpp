#include "results/stream_items.hpp"

#include <os/cache_line.hpp>
#include <os/lock.hpp>

#include <algorithm>
#include <new>

namespace jobpool::detail {
namespace {

std::size_t RoundUp(std::size_t size, std::size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace

// A sink that runs on the caller has a gate with no places, from which the caller takes the items.
StreamItems::StreamItems(std::span<Stage* const> stages, std::size_t window, bool sink_in_order,
                         SinkRuns sink_runs)
    : window_(window), sink_runs_(sink_runs) {
  for (const Stage* const stage : stages) {
    gates_.push_back({stage->workers, stage->in_order});
    if (stage->output == nullptr) continue;
    value_size_ = std::max(value_size_, stage->output->size);
    value_alignment_ = std::max(value_alignment_, stage->output->alignment);
  }
  value_size_ = RoundUp(value_size_, value_alignment_);
  gates_.back() = {sink_runs == SinkRuns::kOnPool ? 1U : 0U, sink_in_order};
}

StreamItems::~StreamItems() {
  for (List<Item>* const list : {&in_flight_, &unused_}) {
    while (Item* const item = list->PopFront()) {
      item->Empty();
      ::operator delete (item,
                         std::align_val_t{std::max<std::size_t>(value_alignment_, os::kCacheLine)});
    }
  }
}

// Its two buffers follow it. No two items share a cache line.
Item& StreamItems::MakeItem() {
  const std::size_t header = RoundUp(sizeof(Item), value_alignment_);
  const std::size_t alignment = std::max<std::size_t>(value_alignment_, os::kCacheLine);
  auto* const memory = static_cast<std::byte*>(
      ::operator new (RoundUp(header + 2 * value_size_, alignment), std::align_val_t{alignment}));
  Item& item = *::new (memory) Item;
  item.value = memory + header;
  item.spare = memory + header + value_size_;
  return item;
}

Item* StreamItems::NextForCallersSink() const {
  if (sink_runs_ != SinkRuns::kOnCaller) return nullptr;
  const Gate& sink = gates_.back();
  if (!sink.in_order) return sink.waiting.Front();
  Item* const oldest = in_flight_.Front();
  return oldest != nullptr && oldest->is_waiting ? oldest : nullptr;
}

// A caller's sink gets all that came before the first item that is lost.
StreamItems::Step::Kind StreamItems::KindOfNextStep() const {
  if (NextForCallersSink() != nullptr) return Step::kSink;
  if (any_lost_.LoadRelaxed()) {
    const bool more_may_come =
        sink_runs_ == SinkRuns::kOnCaller && gates_.back().in_order && !in_flight_.Front()->is_lost;
    return more_may_come ? Step::kWait : Step::kAbort;
  }
  if (source_has_more_ && count_ < window_) return Step::kFeed;
  return count_ == 0 ? Step::kEnd : Step::kWait;
}

StreamItems::Step StreamItems::NextStep(Item* sunk, bool source_has_more) {
  const os::PromptLock lock(mutex_);
  if (sunk != nullptr) Retire(*sunk);
  source_has_more_ = source_has_more;
  Step step{KindOfNextStep()};
  if (step.kind == Step::kSink) {
    step.item = NextForCallersSink();
    step.item->is_waiting = false;
    if (!gates_.back().in_order) gates_.back().waiting.Remove(*step.item);
  } else if (step.kind == Step::kFeed) {
    step.item = unused_.Empty() ? &MakeItem() : unused_.PopFront();
    step.item->stage = 1;
    step.item->index = next_index_++;
    in_flight_.PushBack(*step.item);
    ++count_;
  }
  UpdateNews();
  return step;
}

// While the carriers have items to go on with, the caller need not be woken for each place in the
// window.
bool StreamItems::UpdateNews() {
  const Step::Kind kind = KindOfNextStep();
  const bool can_wait = kind == Step::kFeed && !runnable_.Empty() && count_ > window_ / 2;
  const bool raised = kind != Step::kWait && !can_wait;
  if (raised == news_.LoadRelaxed()) return false;
  news_.Set(raised);
  return raised;
}

bool StreamItems::Admit(Item& item, std::size_t most) {
  if (sink_runs_ == SinkRuns::kOnCaller) return true;
  const os::PromptLock lock(mutex_);
  most_carriers_ = most;
  if (!Enter(item)) return false;
  const bool needs_carrier = carriers_ < most;
  needs_carrier ? static_cast<void>(++carriers_) : runnable_.PushBack(item);
  return needs_carrier;
}

// No item comes after it, so the gates need not hear of it.
void StreamItems::Withdraw(Item& item) {
  const os::PromptLock lock(mutex_);
  Retire(item);
}

StreamItems::Next StreamItems::Advance(Item& item, os::Time takes_over_until, std::size_t most) {
  const bool is_last = item.stage + 1 == gates_.size();
  if (!is_last && gates_[item.stage].IsAlwaysOpen() && gates_[item.stage + 1].IsAlwaysOpen()) {
    ++item.stage;
    return {&item};
  }
  const os::PromptLock lock(mutex_);
  // An item that has waited at a gate holds up those behind it, so it goes first.
  if (Item* const let_in = Leave(item)) runnable_.InsertBefore(runnable_.Front(), *let_in);
  Next next;
  if (is_last) {
    Retire(item);
  } else {
    ++item.stage;
    if (Enter(item)) next.own = &item;
  }
  if (next.own == nullptr && !runnable_.Empty() && !os::HasPassed(takes_over_until))
    next.own = runnable_.PopFront();
  if (next.own == nullptr && sink_runs_ == SinkRuns::kOnPool) --carriers_;
  // Only Admit lowers the limit, because it may have counted a carrier whose push was then refused.
  most_carriers_ = std::max(most_carriers_, most);
  for (; !runnable_.Empty() && carriers_ < most_carriers_; ++carriers_) {
    next.for_new_jobs.PushBack(*runnable_.PopFront());
  }
  next.has_news = UpdateNews();
  return next;
}

bool StreamItems::Enter(Item& item) {
  Gate& gate = gates_[item.stage];
  if (gate.IsAlwaysOpen()) return true;
  const bool comes_after_gap =
      sink_runs_ == SinkRuns::kOnCaller && !gate.in_order && any_lost_.LoadRelaxed();
  if (comes_after_gap) return false;
  item.is_waiting = gate.inside == gate.places || (gate.in_order && item.index != gate.next_index);
  if (!item.is_waiting) {
    ++gate.inside;
  } else if (!gate.in_order) {
    gate.waiting.PushBack(item);
  }
  return !item.is_waiting;
}

// Returns the item that follows it into the stage, or null.
Item* StreamItems::Leave(Item& item) {
  Gate& gate = gates_[item.stage];
  if (gate.IsAlwaysOpen()) return nullptr;
  Item* next = gate.waiting.PopFront();
  if (gate.in_order) {
    ++gate.next_index;
    next = List<Item>::After(item);
    if (next != nullptr && !(next->is_waiting && next->stage == item.stage)) next = nullptr;
  }
  if (next != nullptr) {
    next->is_waiting = false;
  } else {
    --gate.inside;
  }
  return next;
}

void StreamItems::Retire(Item& item) {
  in_flight_.Remove(item);
  unused_.PushBack(item);
  --count_;
}

void StreamItems::Lose(Item& item) {
  const os::PromptLock lock(mutex_);
  item.is_lost = true;
  any_lost_.Set(true);
  UpdateNews();
}

}  // namespace jobpool::detail
