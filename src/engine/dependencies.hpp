// What a waiting thread may have to run before its continuations, joins and tasks can end (P7).
#pragma once

#include <jobpool/detail/callback.hpp>

#include "base/list.hpp"
#include "base/ref.hpp"
#include "engine/cycle.hpp"
#include "engine/engine.hpp"
#include "engine/helper.hpp"
#include "engine/wait.hpp"
#include "queue/watches.hpp"

#include <compare>
#include <concepts>
#include <cstddef>
#include <map>
#include <optional>
#include <vector>

namespace jobpool::detail {

// Whether the helper may yet have to run the ticket's job or something that it waits for, or is in
// a cycle with it. It needs the lock of the ticket's pool, which is the helper's.
bool MayNeedHelp(const Ticket& ticket, const Helper& helper);

// The jobs that a wait depends on form a graph. It may be a million deep, may reach into other
// pools, and changes whenever a task goes on. This is one thread's copy of the part that it has
// seen. Each node watches what it stands for, so it is looked at again only when that has changed.
//
//   A ticket's node  leads to its inputs, or to its key while it is held for that.
//   A key's node     leads to the job that holds the key, unless that needs no help.
//   A lane's node    lists the lane's ready jobs of one gate. If the first may not start, none may.
//   A pool's node    hears when jobs of that pool are cleared.
//
// It lives under the lock of the goal's pool, its *home*. Each method takes one short step. For a
// node of another pool it lets go of that lock, so no thread holds two pools' locks at once. The
// methods throw std::bad_alloc, after which the object can only be destroyed.
class Dependencies {
 public:
  explicit Dependencies(const Helper& home);
  ~Dependencies();
  Dependencies(const Dependencies&) = delete;
  Dependencies& operator=(const Dependencies&) = delete;

  // Whether it was made for the same thread, in the same role.
  bool IsFor(const Helper& home) const;
  // It is set once a node turns out to be a job that this thread is running.
  Cycle cycle() const { return cycle_; }
  Inbox& inbox() { return inbox_; }
  Goal::Cursors& cursors() { return cursors_; }

  // Adds one of the goal's own tickets. It counts until its job has ended, or if it `is_future`
  // until the wait has. Returns false if it was there already.
  bool Add(Ticket& ticket, bool is_future);
  // Looks at one node that is new, has changed or is no longer wanted. Returns false if there is
  // none. Only then may Advance be called.
  bool Update(Helper& home);
  // Runs one job, calling `before_job` first, or else finds one more input. Returns false if there
  // is nothing to do until the inbox is woken.
  bool Advance(Helper& home, Callback before_job);

 private:
  struct Id {
    auto operator<=>(const Id&) const = default;

    Subject subject;
    // It is below a WhenAny. See Helper::ObstacleTo.
    bool speculative;
  };

  // Tags for the lists that a node is on.
  struct Stale;
  struct Pending;
  struct Ready;

  struct Node : Watch, Link<Stale>, Link<Pending>, Link<Ready> {
    Node(Inbox& inbox, Id own_id, Engine& pool) : Watch(inbox), id(own_id), engine(pool) {}

    const Id id;
    Ref<Engine> engine;
    Ref<LaneState> lane;
    Ref<Ticket> ticket;
    // The nodes that lead to it, and the goal if it is a root. A lane's or pool's is never removed.
    std::size_t users = 0;
    std::vector<Node*> inputs;
    // For a join: the index of the next input to look at.
    std::size_t next_input = 0;
    // For a task: which of its WhenAlls the inputs are of.
    std::uint32_t fork_number = 0;
    // A lane's node has the first, and each ticket on that list the second.
    List<Node, Ready> ready;
    Node* ready_in = nullptr;
    bool is_root = false;
    bool is_future = false;
    bool is_stale = false;
    bool is_pending = false;
  };

  template <std::invocable Step>
  void WithLockOf(Engine& engine, Step step);
  template <std::invocable<Helper&> Step>
  void InPoolOf(const Node& node, Helper& home, Step step);

  Node& NodeOf(Id id, Engine& engine);
  Node& NodeOf(Ticket& ticket, bool speculative);
  Node* InputNodeOf(const Node& node, Ticket& input, const Helper& helper);
  void SetOnlyInput(Node& node, Node* input);
  void Release(Node& node);
  void MarkStale(Node& node);
  void SetPending(Node& node, bool pending);
  void SetReady(Node& node, bool ready);
  bool ReleaseSomeInputs(Node& node);
  void Remove(Node& node);

  void LookAtTicket(Node& node, Helper& helper);
  void WatchForClear(Engine& engine);
  bool MarkNextStale();
  void LookAtKey(Node& node, Helper& helper);
  void TryLane(Node& node, Helper& helper, Callback before_job);
  void FindNextInput(Node& node, const Helper& helper);

  Engine& home_;
  const ThreadState* const thread_;
  const PoolIdentity* const threads_pool_;
  const Inside* const scope_;
  Cycle cycle_ = Cycle::kNone;
  Inbox inbox_;
  Goal::Cursors cursors_;
  std::map<Id, Node> nodes_;
  // The nodes that Update must look at, besides those whose watches have fired.
  List<Node, Stale> stale_;
  // After a Clear any job may have to be dropped, so every node from this one on is looked at
  // again.
  std::optional<Id> cleared_from_;
  // The lanes that may have a job to run, and after them the joins that have inputs left to find.
  List<Node, Pending> pending_;
};

}  // namespace jobpool::detail
