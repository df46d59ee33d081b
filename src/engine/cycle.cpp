#include "engine/cycle.hpp"

#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/pinned.hpp"
#include "job/jobless.hpp"

#include <algorithm>
#include <new>
#include <optional>
#include <stdexcept>
#include <unordered_set>
#include <utility>
#include <vector>

namespace jobpool::detail {
namespace {

// Either side may be huge: a task may await the end of a long chain, or be at the bottom of a deep
// recursion. So this searches down from the input and up from the task by turns. The search up only
// serves to prove early that there is no cycle, and the cost is that of the smaller side.
class CycleSearch {
 public:
  CycleSearch(Ticket& task, Ticket& input) : task_(task), input_(input) {
    above_.emplace_back(task);
  }

  Cycle Below(Ticket& start) {
    std::vector<Step> path;
    std::unordered_set<const Ticket*> seen{&start};
    path.push_back({Pinned(start)});
    while (!path.empty() && MayBeCycle()) {
      Step& step = path.back();
      if (step.ticket.get() == &task_) {
        ++paths_found_;
        return KindOf(step);
      }
      const Cycle cycle = step.ticket->IsRace() ? BelowRace(*step.ticket) : Cycle::kNone;
      if (cycle != Cycle::kNone) return cycle;
      Step next = step.ticket->IsRace() ? Step() : StepFrom(step);
      has_passed_key_ = has_passed_key_ || next.is_ahead_in_key;
      if (next.ticket.get() == nullptr) {
        path.pop_back();
      } else if (seen.insert(next.ticket.get()).second) {
        path.push_back(std::move(next));
      }
    }
    return Cycle::kNone;
  }

  // A race of which only some inputs lead to the task is told so, and searches again when another
  // fails. One may have failed before it knew, so the inputs are then looked at once more.
  Cycle BelowRace(Ticket& race) {
    if (races_.size() == kMostNestedRaces || std::ranges::count(races_, &race) != 0) {
      return Cycle::kNone;
    }
    races_.push_back(&race);
    const std::size_t paths_before = paths_found_;
    Cycle cycle = BelowEveryInput(race);
    if (cycle == Cycle::kNone && paths_found_ != paths_before && race.AsJobless()->MarkSuspect()) {
      cycle = BelowEveryInput(race);
    }
    races_.pop_back();
    return cycle;
  }

 private:
  // Each WhenAny inside another takes some stack.
  static constexpr std::size_t kMostNestedRaces = 16;

  struct Step {
    Pinned ticket{};
    bool is_ahead_in_key = false;
    bool has_tried_key = false;
    std::size_t next_input = 0;
  };

  // A future with no job has no key, but may be awaited by a task that has.
  Cycle KindOf(const Step& last) const {
    const bool is_by_key = task_.AsJobless() != nullptr ? has_passed_key_ : last.is_ahead_in_key;
    return is_by_key ? Cycle::kOwnKey : Cycle::kOwnFuture;
  }

  // Of the jobs ahead in a key's line only the head can wait for anything else, unless one is a
  // continuation.
  static Ticket& AheadInKey(Ticket& ticket, const Key& key) {
    ListCursor cursor;
    const bool may_have_inputs = ticket.conditions()->lane->NextContinuation(cursor) != nullptr;
    return may_have_inputs ? KeyTable::Before(ticket) : *key.head;
  }

  static Step StepFrom(Step& step) {
    Ticket& ticket = *step.ticket;
    const EngineLock lock(ticket.engine());
    if (lock.InForkedChild()) return {};
    const Key* const key = std::exchange(step.has_tried_key, true) ? nullptr : KeyAwaitedBy(ticket);
    if (key != nullptr) return {Pinned(AheadInKey(ticket, *key)), true};
    Ticket* const next = InputOf(ticket, step.next_input++);
    return {next != nullptr ? Pinned(*next) : Pinned()};
  }

  static Pinned InputAt(const Ticket& race, std::size_t index) {
    const EngineLock lock(race.engine());
    Ticket* const input = lock.InForkedChild() ? nullptr : race.Input(index);
    return input != nullptr ? Pinned(*input) : Pinned();
  }

  static bool HasOutcome(const Ticket& ticket) {
    const EngineLock lock(ticket.engine());
    return ticket.HasOutcome();
  }

  Cycle BelowEveryInput(const Ticket& race) {
    Cycle cycle = Cycle::kNone;
    bool can_end = false;
    for (std::size_t index = 0; MayBeCycle(); ++index) {
      const Pinned input = InputAt(race, index);
      // A race that has been won has no inputs.
      if (input.get() == nullptr) {
        return !can_end && InputAt(race, 0).get() != nullptr ? cycle : Cycle::kNone;
      }
      if (HasOutcome(*input)) continue;
      cycle = Below(*input);
      can_end = can_end || cycle == Cycle::kNone;
    }
    return Cycle::kNone;
  }

  // Takes one step up. Returns false once all that waits for the task is known, without the input.
  bool MayBeCycle() {
    if (input_is_above_) return true;
    if (above_.empty()) return false;
    const Pinned ticket = std::move(above_.back());
    above_.pop_back();
    input_is_above_ = ticket.get() == &input_;
    const EngineLock lock(ticket->engine());
    if (lock.InForkedChild()) return true;
    const Jobless* const jobless = ticket->AsJobless();
    const std::optional<Ticket*> reader =
        jobless != nullptr ? jobless->NextReaderOfInput() : nullptr;
    if (!reader) input_is_above_ = true;
    for (Ticket* const next : {ticket->InputTo(), NextOfKey(*ticket), reader.value_or(nullptr)}) {
      if (next != nullptr && seen_above_.insert(next).second) above_.emplace_back(*next);
    }
    return input_is_above_ || !above_.empty();
  }

  Ticket& task_;
  const Ticket& input_;
  std::vector<Pinned> above_;
  std::unordered_set<const Ticket*> seen_above_;
  // It is also set if that cannot be ruled out.
  bool input_is_above_ = false;
  std::vector<const Ticket*> races_;
  std::size_t paths_found_ = 0;
  bool has_passed_key_ = false;
};

}  // namespace

void ThrowCycle(Cycle cycle) {
  throw std::logic_error(cycle == Cycle::kOwnKey
                             ? "jobpool: a job waits for a later job of its own key"
                             : "jobpool: a job waits for its own future");
}

std::exception_ptr CycleError(Cycle cycle) noexcept {
  try {
    ThrowCycle(cycle);
  } catch (...) {
    return std::current_exception();
  }
}

Cycle FindCycle(Ticket& task, Ticket& input) noexcept {
  try {
    return CycleSearch(task, input).Below(input);
  } catch (const std::bad_alloc&) {
    return Cycle::kNone;
  }
}

Cycle FindCycleBelowRace(Ticket& race) noexcept {
  try {
    return CycleSearch(race, race).BelowRace(race);
  } catch (const std::bad_alloc&) {
    return Cycle::kNone;
  }
}

}  // namespace jobpool::detail
