// Circles are ruled out as they are among locks. Whatever a job can hold while it waits has a rank,
// and all that the job waits for needs only higher ranks.
#include "plan.hpp"

#include <algorithm>
#include <optional>
#include <stop_token>

#include "../dice.hpp"

namespace jobpool::test::waits {
namespace {

// The workers of A have no rank, because each runs the jobs of A that it waits for (P7). Those of B
// do the same for B, but a job that blocks one of them never waits for A.
enum Rank {
  kKeyOfPoolA,
  kPlaceInLaneA,
  kKeyOfLaneA,
  kFirstKeyOfPoolB,
  kWorkerOfB,
  kPlaceInLaneB,
  kKeyOfLaneB,
  kSecondKeyOfPoolB,
};

// No plan fills a queue of this size.
constexpr std::size_t kAmple = 1000;

// What the nodes above allow a node to do.
struct Scope {
  int lowest_rank = 0;
  // The nearest waiter has a place in this lane, so the lane's jobs can run in its stead.
  std::optional<Queue> stead{};
  // For each pool, whether a push may wait for room. Waiting for that runs no job.
  std::array<bool, 2> may_wait_for_room{true, true};
  bool safe = true;
  int depth = 0;
};

class Planner {
 public:
  Planner(Plan& plan, std::uint64_t seed, const Mix& mix) : plan_(plan), dice_(seed), mix_(mix) {}

  void Draw() {
    bounded_ = mix_.mishaps && dice_.OneIn(3);
    for (int pool = 0; pool < (mix_.two_pools ? 2 : 1); ++pool) {
      plan_.pools.push_back({.workers = dice_.Pick<std::size_t>({1, 1, 2, 2, 3, 4}),
                             .queue_capacity = bounded_ ? 5 + dice_.Below(3) : kAmple,
                             .callers_help = dice_.OneIn(2),
                             .prompt_expiry = dice_.OneIn(2)});
      plan_.lanes.push_back(
          {.workers = 1 + dice_.Below(2), .queue_capacity = bounded_ ? dice_.Below(3) : kAmple});
    }
    if (mix_.mishaps && dice_.OneIn(2)) {
      plan_.shutdown = dice_.Pick({Shutdown::kDrain, Shutdown::kCloseBoth, Shutdown::kCancel});
      plan_.moments_before_shutdown = dice_.Below(3);
    }
    plan_.released_first = dice_.Below(plan_.pools.size());
    crowds_left_ = mix_.crowds ? 1 : 0;

    const std::size_t roots = plan_.pools[0].workers + dice_.Below(3) - 1;
    const std::size_t trees = std::max<std::size_t>(roots + dice_.Below(3), 1);
    for (std::size_t tree = 0; tree < trees; ++tree) {
      most_nodes_ = mix_.nodes * (tree + 1) / trees;
      Scope scope{.safe = !mix_.mishaps};
      Node& node = Add(BlockingKind(), scope);
      if (tree < roots) scope = Below(node, scope, true);
      AddChildren(node, scope);
      (tree < roots ? plan_.roots : plan_.callers).push_back(&node);
    }
  }

 private:
  bool Spent(const Scope& scope) const {
    return plan_.nodes.size() >= most_nodes_ || scope.depth > 6;
  }

  Kind BlockingKind() {
    if (crowds_left_ == 0 || dice_.OneIn(2)) {
      return dice_.Pick({Kind::kWait, Kind::kWait, Kind::kBatch, Kind::kLane});
    }
    --crowds_left_;
    return Kind::kCrowd;
  }

  Node& Add(Kind kind, const Scope& scope) {
    Node& node = plan_.nodes.emplace_back();
    node.id = static_cast<int>(plan_.nodes.size());
    node.kind = kind;
    node.safe = scope.safe;
    return node;
  }

  bool Allows(const Scope& scope, Queue queue) const {
    if (PoolOf(queue) >= plan_.pools.size()) return false;
    if (queue == Queue::kPoolA) return scope.lowest_rank <= kWorkerOfB;
    if (queue == Queue::kPoolB || queue == scope.stead) return true;
    return scope.lowest_rank <= (queue == Queue::kLaneA ? kPlaceInLaneA : kPlaceInLaneB);
  }

  Queue AQueue(const Scope& scope, bool may_be_lane = true) {
    for (;;) {
      const bool lane = may_be_lane && dice_.OneIn(3);
      const Queue queue = dice_.OneIn(2) ? (lane ? Queue::kLaneA : Queue::kPoolA)
                                         : (lane ? Queue::kLaneB : Queue::kPoolB);
      if (Allows(scope, queue)) return queue;
    }
  }

  Rank AKeyOf(Queue queue) {
    if (queue == Queue::kPoolB) return dice_.Pick({kFirstKeyOfPoolB, kSecondKeyOfPoolB});
    if (queue == Queue::kPoolA) return kKeyOfPoolA;
    return queue == Queue::kLaneA ? kKeyOfLaneA : kKeyOfLaneB;
  }

  // The scope of what the job waits for. A key's number is its rank.
  Scope Below(const Node& job, Scope scope, bool blocks) const {
    const auto hold = [&](int rank) { scope.lowest_rank = std::max(scope.lowest_rank, rank + 1); };
    if (job.options.key) hold(static_cast<int>(*job.options.key));
    if (job.options.key || blocks) scope.stead.reset();
    scope.may_wait_for_room = {!bounded_, !bounded_};
    if (!blocks) return scope;
    scope.may_wait_for_room[PoolOf(job.queue)] = true;
    if (PoolOf(job.queue) == 1) hold(kWorkerOfB);
    if (job.queue == Queue::kLaneA) hold(kPlaceInLaneA);
    if (job.queue == Queue::kLaneB) hold(kPlaceInLaneB);
    if (job.queue == Queue::kLaneA || job.queue == Queue::kLaneB) scope.stead = job.queue;
    return scope;
  }

  void DrawOptions(Node& job, const Scope& scope) {
    PushOptions& options = job.options;
    if (const Rank key = AKeyOf(job.queue); key >= scope.lowest_rank && dice_.OneIn(3)) {
      options.key = static_cast<std::uint64_t>(key);
    }
    if (dice_.OneIn(5)) options.start_after = kMoment * (1 + dice_.Below(2));
    if (dice_.OneIn(8)) options.priority = 1;
    if (!scope.may_wait_for_room[PoolOf(job.queue)]) options.wait = kMoment * 0;
    if (!mix_.mishaps) return;
    if (dice_.OneIn(10)) options.start_by = kMoment * dice_.Below(3);
    if (dice_.OneIn(16)) options.time_limit = kMoment;
    if (dice_.OneIn(16)) {
      std::stop_source source;
      source.request_stop();
      options.stop = source.get_token();
    }
  }

  // The job goes to the batch or lane of its `owner`, if it has one.
  Node& AddJob(Scope scope, const Node* owner = nullptr) {
    ++scope.depth;
    const bool in_batch = owner != nullptr && owner->kind != Kind::kLane;
    Node& job = Add(Kind::kLeaf, scope);
    job.queue = owner != nullptr ? owner->target : AQueue(scope);
    job.cancelled = mix_.mishaps && dice_.OneIn(12);
    // An exception that outlived its pool would be printed.
    job.throws = plan_.shutdown == Shutdown::kAfterwards && dice_.OneIn(10);
    if (!in_batch && !Spent(scope) && dice_.OneIn(3)) {
      job.link = owner != nullptr ? Link::kThen
                                  : dice_.Pick({Link::kThen, Link::kThenThere, Link::kCatch});
      job.input = job.link == Link::kCatch ? &AddJob(scope) : &AddFuture(scope);
      // Only a job whose queue is known may wait.
      if (job.link != Link::kThen) return job;
    } else {
      DrawOptions(job, scope);
    }
    if (Spent(scope) || dice_.OneIn(4)) return job;
    const bool blocks = job.input != nullptr || dice_.OneIn(3);
    job.kind = blocks ? BlockingKind() : Kind::kTask;
    job.varies = dice_.OneIn(2);
    AddChildren(job, Below(job, scope, blocks));
    return job;
  }

  Node& AddJoin(Kind kind, Scope scope) {
    Node& join = Add(kind, scope);
    if (kind == Kind::kBoth) {
      join.children = {&AddJoin(Kind::kAll, scope), &AddJoin(Kind::kAny, scope)};
      return join;
    }
    join.varies = dice_.OneIn(4);
    if (kind == Kind::kAny || join.varies) scope.safe = false;
    for (auto left = dice_.Pick({1, 2, 2, 2, 3}); left != 0; --left) {
      join.children.push_back(&AddJobOrLayer(scope));
    }
    join.cancelled = mix_.mishaps && dice_.OneIn(12);
    return join;
  }

  Node& AddJobOrLayer(Scope scope) {
    if (Spent(scope) || !dice_.OneIn(3)) return AddJob(scope);
    ++scope.depth;
    Node& node = Add(dice_.Pick({Kind::kShared, Kind::kShared, Kind::kFinally, Kind::kFlat,
                                 Kind::kFlat, Kind::kPromise, Kind::kPermit}),
                     scope);
    node.queue = AQueue(scope);
    node.varies = dice_.OneIn(2);
    node.cancelled = mix_.mishaps && dice_.OneIn(12);
    if (!scope.may_wait_for_room[PoolOf(node.queue)]) node.options.wait = kMoment * 0;
    if (node.kind >= Kind::kPromise) {
      plan_.has_promises = true;
    } else {
      node.children = {
          &AddJobOrLayer(node.kind == Kind::kFlat ? Below(node, scope, false) : scope)};
    }
    return node;
  }

  Node& AddFuture(const Scope& scope) {
    if (Spent(scope) || dice_.OneIn(2)) return AddJobOrLayer(scope);
    return AddJoin(dice_.Pick({Kind::kAll, Kind::kAll, Kind::kAny, Kind::kAny, Kind::kBoth}),
                   scope);
  }

  void AddChildren(Node& node, Scope scope) {
    node.target = AQueue(scope, node.kind != Kind::kLane);
    node.ending = dice_.Pick({Ending::kWait, Ending::kResults, Ending::kDestructor});
    node.sleeps = dice_.OneIn(3);
    if (node.kind == Kind::kCrowd) {
      node.size = 62 + dice_.Below(8);
      node.children = {&AddJob(scope, &node)};
      return;
    }
    if (dice_.OneIn(2)) node.size = 1 + dice_.Below(2);
    // A lane's destructor drops the jobs that are not yet due.
    if (node.kind == Kind::kLane && node.ending == Ending::kDestructor) scope.safe = false;
    const bool owns = node.kind == Kind::kBatch || node.kind == Kind::kLane;
    for (std::size_t left = 1 + dice_.Below(owns ? 3 : 2); left != 0; --left) {
      node.children.push_back(owns ? &AddJob(scope, &node) : &AddFuture(scope));
    }
  }

  Plan& plan_;
  Dice dice_;
  const Mix mix_;
  bool bounded_ = false;
  int crowds_left_ = 0;
  std::size_t most_nodes_ = 0;
};

}  // namespace

Plan::Plan(std::uint64_t seed, const Mix& mix) { Planner(*this, seed, mix).Draw(); }

}  // namespace jobpool::test::waits
