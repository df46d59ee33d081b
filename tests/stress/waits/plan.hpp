// Random trees of composed waits, in which no wait is part of a circle.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <jobpool/jobpool.hpp>
#include <vector>

namespace jobpool::test::waits {

// What a plan may contain. A failure in a narrow mix is easier to read.
struct Mix {
  bool two_pools = false;
  // Jobs are refused, expire or are cancelled, and the pools may shut down early.
  bool mishaps = false;
  // A batch may have more than 64 suspended tasks.
  bool crowds = false;
  // The trees stop branching once they have about this many nodes.
  std::size_t nodes = 0;
};

// Pools A and B each have their own queue, and a lane with a limit that all the trees share.
enum class Queue { kPoolA, kLaneA, kPoolB, kLaneB };
inline std::size_t PoolOf(Queue queue) { return queue < Queue::kPoolB ? 0 : 1; }

enum class Kind {
  kLeaf,
  kTask,   // It awaits its children.
  kWait,   // It blocks on its children's futures.
  kBatch,  // It blocks on a batch of its children.
  kCrowd,  // It blocks on a batch of tasks that never wake, until its one child has a result.
  kLane,   // It blocks on a lane of its own, which has its children.
  // The rest have no job in the books.
  kAll,
  kAny,
  kBoth,  // It is the WhenAll of a kAll and a kAny.
  // These give the value of their one child.
  kShared,   // It is one of the child's readers.
  kFinally,  // It counts its calls.
  kFlat,     // A job starts the child, and returns its future.
  // These have no child, and are completed by a pool that never waits.
  kPromise,
  kPermit,
};

// How a job follows its input. With kThenThere it goes to the input's pool or lane.
enum class Link { kNone, kThen, kThenThere, kCatch };

// How a batch or a lane is waited for. A lane has no results, and uses WaitIdle for those too.
enum class Ending { kWait, kResults, kDestructor };

struct Node {
  int id = 0;  // It is also the value that the job gives.
  Kind kind = Kind::kLeaf;
  Queue queue = Queue::kPoolA;
  PushOptions options;
  Link link = Link::kNone;
  Node* input = nullptr;
  std::vector<Node*> children;
  // Where its batch is, or the pool of its lane, or where its task sleeps.
  Queue target = Queue::kPoolA;
  // The window of its batch, the limit of its lane, or the size of its crowd.
  std::size_t size = kUnlimited;
  Ending ending = Ending::kWait;
  // A task sleeps before each child, or a crowd sleeps instead of awaiting jobs that are never due.
  bool sleeps = false;
  // A kTask awaits its children in parallel, a kWait blocks in the steps of a Graph, a kAll cancels
  // on an error, or a kShared's child is submitted through a SingleFlight.
  bool varies = false;
  bool throws = false;
  bool cancelled = false;
  // Nothing in the plan could refuse or drop it.
  bool safe = false;

  // The rest is what became of the job. It has no lock, so ThreadSanitizer checks that a wait
  // orders the job's writes (P5).
  bool accepted = false;
  int runs = 0;
  int drops = 0;
  int alive = 0;
  int calls_due = 0;
  bool reported_as_not_run = false;
};

enum class Shutdown { kAfterwards, kDrain, kCloseBoth, kCancel };

inline constexpr std::chrono::microseconds kMoment(100);

struct Plan {
  Plan(std::uint64_t seed, const Mix& mix);

  std::vector<Options> pools;
  std::vector<LaneOptions> lanes;
  // These jobs are queued before any starts, so that every worker of A takes one.
  std::vector<Node*> roots;
  // Each of these is run by a thread outside the pools.
  std::vector<Node*> callers;
  Shutdown shutdown = Shutdown::kAfterwards;
  bool has_promises = false;
  std::size_t released_first = 0;
  std::size_t moments_before_shutdown = 0;
  std::deque<Node> nodes;
};

}  // namespace jobpool::test::waits
