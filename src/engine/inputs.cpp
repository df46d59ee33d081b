#include "engine/inputs.hpp"

#include "engine/cancel.hpp"
#include "engine/engine_lock.hpp"
#include "engine/pinned.hpp"
#include "engine/task_run.hpp"
#include "job/jobless.hpp"

#include <new>
#include <optional>
#include <utility>
#include <vector>

namespace jobpool::detail {
namespace {

struct ToCancel {
  Pinned ticket;
  // Whether CancelTicket's answer depends on it.
  bool counts;
};

// Returns whether it added any. A stop callback cannot throw, so with no memory for the list the
// inputs are left to end by themselves.
bool AddInputs(Engine& engine, Ticket& ticket, bool counts, std::vector<ToCancel>& later)
    REQUIRES(engine) {
  TaskRun* const task = TaskRun::Of(ticket);
  if (task != nullptr && std::exchange(task->input_is_cancelled, true)) return false;
  try {
    std::size_t added = 0;
    while (Ticket* const input = InputOf(ticket, added)) {
      later.push_back({Pinned(*input), counts});
      LetOthersIn(engine, ++added);
    }
    return added != 0;
  } catch (const std::bad_alloc&) {
    if (task != nullptr) task->input_is_cancelled = false;
    return false;
  }
}

// A ticket is cancelled before its inputs, so that their ends do not let it start.
bool CancelOne(Ticket& ticket, bool counts, std::vector<ToCancel>& later) {
  Engine& engine = ticket.engine();
  const EngineLock lock(engine);
  if (lock.InForkedChild()) return !ticket.runs();
  if (Jobless* const jobless = ticket.AsJobless()) {
    if (const std::optional<bool> answer = jobless->Cancel()) return *answer;
  }
  if (!ticket.MayAwaitOthers()) return CancelJob(engine, ticket);
  const bool has_job = ticket.type().result_offset != 0;
  const bool has_inputs = AddInputs(engine, ticket, counts && !has_job, later);
  return has_job ? CancelJob(engine, ticket) : has_inputs;
}

}  // namespace

Ticket* InputOf(const Ticket& ticket, std::size_t index) {
  // A continuation may return a Task, which begins only once the continuation's input has ended.
  Ticket* const input = ticket.Input(index);
  const TaskRun* const task = TaskRun::Of(ticket);
  return input == nullptr && task != nullptr ? task->Input(index) : input;
}

const Key* KeyAwaitedBy(const Ticket& ticket) {
  const bool waits = ticket.stage() == Ticket::Stage::kQueued && ticket.IsHeld() &&
                     (ticket.conditions()->holds & kForKey) != 0;
  return waits ? ticket.conditions()->key() : nullptr;
}

Ticket* NextOfKey(const Ticket& ticket) {
  Conditions* const job = ticket.conditions();
  if (job == nullptr || job->keyed == 0 || job->key() == nullptr) return nullptr;
  return job->key()->head == &ticket ? job->key()->behind.Front() : List<Ticket>::After(ticket);
}

bool CancelTicket(Ticket& ticket) {
  const Ref<Engine> keep(ticket.engine());  // The job that is dropped may own the Pool.
  std::vector<ToCancel> later;
  bool never_starts = CancelOne(ticket, true, later);
  while (!later.empty()) {
    const ToCancel next = std::move(later.back());
    later.pop_back();
    if (!CancelOne(*next.ticket, next.counts, later) && next.counts) never_starts = false;
  }
  return never_starts;
}

}  // namespace jobpool::detail
