#include "engine/dependencies.hpp"

#include "engine/engine_lock.hpp"
#include "engine/inputs.hpp"
#include "engine/task_run.hpp"
#include "job/inside.hpp"
#include "policy/tuning.hpp"

#include <utility>

namespace jobpool::detail {

bool MayNeedHelp(const Ticket& ticket, const Helper& helper) {
  using Stage = Ticket::Stage;
  if (ticket.HasOutcome()) return false;
  if (ticket.MayAwaitOthers() || helper.IsRunning(ticket)) return true;
  if (ticket.stage() == Stage::kQueued) return helper.Helps() || KeyAwaitedBy(ticket) != nullptr;
  if (ticket.stage() == Stage::kClaimed) return helper.Helps() && ticket.type().ComesBack();
  return ticket.stage() == Stage::kOffered;
}

// --- Locks ---

template <std::invocable Step>
void Dependencies::WithLockOf(Engine& engine, Step step) NO_THREAD_SAFETY_ANALYSIS {
  if (&engine == &home_) return step();
  const EngineUnlock unlocked(home_);
  const EngineLock lock(engine);
  if (!lock.InForkedChild()) step();
}

template <std::invocable<Helper&> Step>
void Dependencies::InPoolOf(const Node& node, Helper& home, Step step) {
  WithLockOf(*node.engine, [&] {
    if (node.engine.get() == &home_) return step(home);
    node.engine->AssertHeld();
    node.engine->backlog().lineup().RecallAll();
    Helper helper(*node.engine, Helper::Role::kIfInside);
    step(helper);
  });
}

// --- The graph ---

Dependencies::Dependencies(const Helper& home)
    : home_(home.engine()),
      thread_(&home.thread()),
      threads_pool_(home.Helps() && !home.inside() ? nullptr : thread_->pool),
      scope_(thread_->innermost) {}

Dependencies::~Dependencies() {
  home_.AssertHeld();
  for (std::size_t steps = 1; !nodes_.empty(); ++steps) {
    Remove(nodes_.begin()->second);
    LetOthersIn(home_, steps);
  }
}

bool Dependencies::IsFor(const Helper& home) const {
  const ThreadState& thread = home.thread();
  return &thread == thread_ && thread.innermost == scope_ &&
         (home.Helps() && !home.inside() ? nullptr : thread.pool) == threads_pool_;
}

Dependencies::Node& Dependencies::NodeOf(Id id, Engine& engine) {
  const auto [found, is_new] = nodes_.try_emplace(id, inbox_, id, engine);
  const Subject::Kind kind = id.subject.kind;
  if (is_new && (kind == Subject::Kind::kTicket || kind == Subject::Kind::kKey))
    MarkStale(found->second);
  return found->second;
}

Dependencies::Node& Dependencies::NodeOf(Ticket& ticket, bool speculative) {
  Node& node = NodeOf({{Subject::Kind::kTicket, &ticket}, speculative}, ticket.engine());
  if (node.ticket.get() == nullptr) node.ticket = Ref<Ticket>(ticket);
  return node;
}

// Null if the input will end without this thread. Of another pool's ticket, only what never changes
// can be read here.
Dependencies::Node* Dependencies::InputNodeOf(const Node& node, Ticket& input,
                                              const Helper& helper) {
  const bool matters = &input.engine() == &helper.engine()
                           ? MayNeedHelp(input, helper)
                           : input.MayAwaitOthers() || input.conditions() != nullptr ||
                                 Inside::Of(input.engine().identity()) || &input.engine() == &home_;
  return matters ? &NodeOf(input, node.id.speculative || node.ticket->IsRace()) : nullptr;
}

bool Dependencies::Add(Ticket& ticket, bool is_future) {
  Node& node = NodeOf(ticket, false);
  if (std::exchange(node.is_root, true)) return false;
  node.is_future = is_future;
  ++node.users;
  return true;
}

// The node has one input at most.
void Dependencies::SetOnlyInput(Node& node, Node* input) {
  if (input != nullptr) ++input->users;
  if (!node.inputs.empty()) Release(*node.inputs.front());
  node.inputs.clear();
  if (input != nullptr) node.inputs.push_back(input);
}

void Dependencies::Release(Node& node) {
  if (--node.users == 0) MarkStale(node);
}

// Returns whether some are left for another step.
bool Dependencies::ReleaseSomeInputs(Node& node) {
  for (std::size_t left = tuning::kStepsPerLock; left != 0 && !node.inputs.empty(); --left) {
    Release(*node.inputs.back());
    node.inputs.pop_back();
  }
  node.next_input = 0;
  SetPending(node, false);
  if (!node.inputs.empty()) MarkStale(node);
  return !node.inputs.empty();
}

void Dependencies::MarkStale(Node& node) {
  if (!std::exchange(node.is_stale, true)) stale_.PushBack(node);
}

// Lanes go first, so that a job is run as soon as it is found. The newest join goes before the
// rest.
void Dependencies::SetPending(Node& node, bool pending) {
  if (std::exchange(node.is_pending, pending) == pending) return;
  if (!pending) return pending_.Remove(node);
  Node* next = pending_.Front();
  while (node.ticket.get() != nullptr && next != nullptr && next->ticket.get() == nullptr) {
    next = pending_.After(*next);
  }
  pending_.InsertBefore(next, node);
}

// It needs the lock of the node's pool, if `ready`. A cleared job can be dropped whatever its lane
// allows, so it goes first.
void Dependencies::SetReady(Node& node, bool ready) NO_THREAD_SAFETY_ANALYSIS {
  if (node.ready_in != nullptr) std::exchange(node.ready_in, nullptr)->ready.Remove(node);
  if (!ready) return;
  LaneState& lane = node.engine->LaneOrOwn(SubLaneOf(*node.ticket));
  Node& line = NodeOf({{Subject::Kind::kLaneSlot, &lane, node.ticket->gate()}, node.id.speculative},
                      *node.engine);
  if (line.lane.get() == nullptr) line.lane = Ref<LaneState>(lane);
  const bool is_cleared = node.engine->backlog().IsCleared(*node.ticket);
  line.ready.InsertBefore(is_cleared ? line.ready.Front() : nullptr, node);
  node.ready_in = &line;
  SetPending(line, true);
}

void Dependencies::Remove(Node& node) {
  WithLockOf(*node.engine,
             [&]() NO_THREAD_SAFETY_ANALYSIS { node.engine->schedule().watches().Remove(node); });
  nodes_.erase(Id(node.id));
}

// --- Update ---

// A watch that this thread's own job has just fired is still waiting for the commit.
bool Dependencies::Update(Helper& home) {
  home_.AssertHeld();
  if (stale_.Empty()) {
    Watch* fired = home_.schedule().watches().TakeFired(inbox_);
    if (fired == nullptr) fired = inbox_.Pop();
    if (fired == nullptr) return MarkNextStale();
    MarkStale(static_cast<Node&>(*fired));
  }
  Node& node = *stale_.PopFront();
  node.is_stale = false;
  if (node.id.subject.kind == Subject::Kind::kLaneSlot) {
    // This thread may not take the start that it was told of, so the next one is told too.
    WithLockOf(*node.engine, [&]() NO_THREAD_SAFETY_ANALYSIS {
      node.engine->schedule().FireWatchesForStart(*node.lane);
    });
    SetPending(node, true);
  } else if (node.id.subject.kind == Subject::Kind::kClear) {
    cleared_from_ = nodes_.begin()->first;
  } else if (node.users == 0) {
    SetReady(node, false);
    if (!ReleaseSomeInputs(node)) Remove(node);
  } else {
    InPoolOf(node, home, [&](Helper& helper) {
      node.ticket.get() != nullptr ? LookAtTicket(node, helper) : LookAtKey(node, helper);
    });
  }
  return true;
}

void Dependencies::LookAtTicket(Node& node, Helper& helper) NO_THREAD_SAFETY_ANALYSIS {
  Engine& engine = *node.engine;
  Ticket& ticket = *node.ticket;
  engine.leases().CollectIfPosted(ticket);
  const bool is_over = ticket.stage() == Ticket::Stage::kEnded || !MayNeedHelp(ticket, helper);
  if (node.is_root && !node.is_future && is_over) {
    node.is_root = false;
    Release(node);
    if (node.users == 0) return;
  }
  engine.schedule().watches().Add(node, ticket);
  if (helper.IsRunning(ticket) && cycle_ == Cycle::kNone) cycle_ = Cycle::kOwnFuture;
  SetReady(node, helper.FindsReady(ticket));
  if (helper.inside() && ticket.stage() == Ticket::Stage::kQueued) WatchForClear(engine);

  if (const TaskRun* const task = TaskRun::Of(ticket);
      task != nullptr && task->fork_number() != node.fork_number) {
    if (ReleaseSomeInputs(node)) return;
    node.fork_number = task->fork_number();
  }
  if (InputOf(ticket, 1) != nullptr) {
    if (node.next_input == 0) SetPending(node, true);
  } else if (node.inputs.size() > 1) {
    ReleaseSomeInputs(node);
    MarkStale(node);
  } else if (const Key* const key = KeyAwaitedBy(ticket)) {
    LaneState& lane = *ticket.conditions()->lane;
    Node& input = NodeOf({{Subject::Kind::kKey, &lane, key->value}, node.id.speculative}, engine);
    if (input.lane.get() == nullptr) input.lane = Ref<LaneState>(lane);
    SetOnlyInput(node, &input);
  } else {
    Ticket* const input = InputOf(ticket, 0);
    SetOnlyInput(node, input != nullptr ? InputNodeOf(node, *input, helper) : nullptr);
  }
}

void Dependencies::WatchForClear(Engine& engine) NO_THREAD_SAFETY_ANALYSIS {
  Node& node = NodeOf({{Subject::Kind::kClear, &engine}, false}, engine);
  engine.schedule().watches().Add(node, Subject::Clear());
}

// Returns false once there is no node left to look at again.
bool Dependencies::MarkNextStale() {
  if (!cleared_from_) return false;
  auto next = nodes_.lower_bound(*cleared_from_);
  if (next != nodes_.end()) {
    if (next->second.ticket.get() != nullptr) MarkStale(next->second);
    ++next;
  }
  cleared_from_ = next != nodes_.end() ? std::optional(next->first) : std::nullopt;
  return true;
}

void Dependencies::LookAtKey(Node& node, Helper& helper) NO_THREAD_SAFETY_ANALYSIS {
  Watches& watches = node.engine->schedule().watches();
  Ticket* const head = node.lane->HeadOf(node.id.subject.key);
  if (head != nullptr && helper.IsRunning(*head)) cycle_ = Cycle::kOwnKey;
  const bool needs_help =
      head != nullptr && (head->stage() != Ticket::Stage::kClaimed || head->type().ComesBack());
  Node* const input = needs_help ? &NodeOf(*head, node.id.speculative) : nullptr;
  // This thread may not be the one to run a new head, so the next one is told too.
  if (input != nullptr && (node.inputs.empty() || node.inputs.front() != input)) {
    watches.Fire(node.id.subject);
  }
  SetOnlyInput(node, input);
  watches.Add(node, node.id.subject);
}

// --- Advance ---

bool Dependencies::Advance(Helper& home, Callback before_job) {
  Node* const node = pending_.Front();
  if (node == nullptr) return false;
  const bool is_lane = node->ticket.get() == nullptr;
  if (is_lane && node->ready.Empty()) {
    SetPending(*node, false);
    return true;
  }
  // `before_job` needs the lock of the goal's pool.
  const bool is_foreign = node->engine.get() != &home_;
  if (is_lane && is_foreign)
    std::exchange(before_job, Callback{[](void* /*nothing*/) {}, nullptr})();
  InPoolOf(*node, home, [&](Helper& helper) {
    is_lane ? TryLane(*node, helper, before_job) : FindNextInput(*node, helper);
  });
  return true;
}

void Dependencies::TryLane(Node& node, Helper& helper,
                           Callback before_job) NO_THREAD_SAFETY_ANALYSIS {
  const auto watch = [&](Subject subject) NO_THREAD_SAFETY_ANALYSIS {
    node.engine->schedule().watches().Add(node, subject);
    SetPending(node, false);
  };
  Node& job = *node.ready.Front();
  const Obstacle obstacle = helper.ObstacleTo(*job.ticket, node.id.speculative);
  if (obstacle == Obstacle::kPool) return watch(Subject::Pool());
  if (obstacle == Obstacle::kLaneSlot) return watch(node.id.subject);
  if (obstacle == Obstacle::kLaneRate)
    return watch({Subject::Kind::kLaneRate, node.lane.get(), node.id.subject.key});
  SetReady(job, false);
  if (obstacle == Obstacle::kNoWorker) return;
  // A job in the job queue fires no watch when it is taken.
  MarkStale(job);
  if (obstacle == Obstacle::kNotReady) return;
  before_job();
  helper.Run(*job.ticket);
}

void Dependencies::FindNextInput(Node& node, const Helper& helper) {
  Ticket* const ticket = InputOf(*node.ticket, node.next_input++);
  if (ticket == nullptr) return SetPending(node, false);
  if (Node* const input = InputNodeOf(node, *ticket, helper)) {
    node.inputs.push_back(input);
    ++input->users;
  }
}

}  // namespace jobpool::detail
