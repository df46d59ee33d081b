#include "play.hpp"

#include <algorithm>
#include <exception>
#include <jobpool/coroutine.hpp>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <variant>

#define VERIFY(...) ((__VA_ARGS__) ? void() : host_.Fail(__FILE__, __LINE__, #__VA_ARGS__))

namespace jobpool::test::waits {
namespace {

struct Thrown {
  int id;
};

using Values = std::vector<int>;
using BothValues = std::tuple<Values, First<int>>;
using AnyFuture = std::variant<Future<int>, Future<Values>, Future<First<int>>, Future<BothValues>>;

// A job's hold on its node. It is empty once the pool has taken the job.
struct NoteDestruction {
  void operator()(Node* node) const { --node->alive; }
};
using Capture = std::unique_ptr<Node, NoteDestruction>;

Capture CaptureOf(Node& node) {
  ++node.alive;
  return Capture(&node);
}

class Player {
 public:
  Player(Plan& plan, Host& host) : plan_(plan), host_(host) {}

  void Play() {
    for (std::size_t i = 0; i < plan_.pools.size(); ++i) {
      plan_.pools[i].on_error = [this](const std::exception_ptr& error) { ThrowerOf(error); };
      pools_.push_back(&host_.MakePool(i, plan_.pools[i]));
      lanes_[i].emplace(*pools_[i], plan_.lanes[i]);
    }
    if (plan_.has_promises) {
      setter_.emplace(
          Options{.workers = 1, .queue_capacity = kUnlimited, .on_error = plan_.pools[0].on_error});
      semaphore_.emplace(*pools_[0], 1);
    }
    std::vector<AnyFuture> roots;
    pools_[0]->Pause();
    for (Node* root : plan_.roots) roots.push_back(Start(*root));
    pools_[0]->Resume();

    std::vector<std::function<void()>> calls;
    for (Node* caller : plan_.callers) calls.emplace_back([this, caller] { Run(*caller); });
    const bool early = plan_.shutdown != Shutdown::kAfterwards;
    calls.emplace_back([&] { early ? ShutDownEarly() : ReadAll(plan_.roots, roots); });
    host_.RunTogether(calls);
    if (!early) {
      for (Pool* pool : pools_) VERIFY(pool->WaitIdle() == Status::kOk);
    }
    // The jobs of each pool use the other, so one must have ended before the other is destroyed.
    if (pools_.size() == 2) {
      VERIFY(pools_[plan_.released_first]->Release() == Status::kOk);
      host_.DestroyPool(1 - plan_.released_first);
    }
    host_.DestroyPool(plan_.released_first);
    setter_.reset();
    if (early) ReadAll(plan_.roots, roots);
    VERIFY(!semaphore_ || semaphore_->Available() == 1);
    for (const Node& node : plan_.nodes) CheckBooks(node);
  }

 private:
  template <class R>
  struct NodeJob {
    R operator()() const {
      ++node->runs;
      if constexpr (std::is_same_v<R, int>) {
        return player->Run(*node);
      } else {
        return player->RunTask(*node);
      }
    }
    void OnDropped(Status /*reason*/) const noexcept { ++node->drops; }

    Player* player;
    Capture node;
  };

  // With no callers, a single pool is left for its destructor to drain.
  void ShutDownEarly() {
    host_.Pass(kMoment * static_cast<int>(plan_.moments_before_shutdown));
    Pool& first = *pools_[plan_.released_first];
    if (plan_.shutdown == Shutdown::kCancel) first.Cancel();
    if (plan_.shutdown == Shutdown::kCloseBoth) {
      for (Pool* pool : pools_) pool->Close();
    }
    if (!plan_.callers.empty()) VERIFY(first.Release() == Status::kOk);
  }

  JobQueue& At(Queue queue) {
    const bool is_lane = queue == Queue::kLaneA || queue == Queue::kLaneB;
    return is_lane ? lanes_[PoolOf(queue)]->JobQueue() : pools_[PoolOf(queue)]->JobQueue();
  }

  // --- Starting ---

  template <class R, class Push>
  auto OfferAs(Node& node, const Push& push) {
    NodeJob<R> job{this, CaptureOf(node)};
    auto result = push(std::move(job));
    node.accepted = job.node == nullptr;
    return result;
  }
  template <class Push>
  auto Offer(Node& node, const Push& push) {
    return node.kind == Kind::kTask ? OfferAs<Task<int>>(node, push) : OfferAs<int>(node, push);
  }

  template <class T>
  Future<int> Follow(Node& node, Future<T> input, JobQueue& queue) {
    auto next = [this, job = NodeJob<int>{this, CaptureOf(node)}](const T& value) {
      CheckValue(*job.node->input, value);
      return job();
    };
    return node.link == Link::kThen ? std::move(input).Then(queue, std::move(next))
                                    : std::move(input).Then(std::move(next));
  }

  Future<int> StartJob(Node& node, JobQueue& queue) {
    if (node.link == Link::kNone) {
      return Offer(
          node, [&]<class F>(F&& job) { return queue.Submit(std::forward<F>(job), node.options); });
    }
    AnyFuture input = Start(*node.input);
    if (node.link != Link::kCatch) {
      return std::visit([&](auto& from) { return Follow(node, std::move(from), queue); }, input);
    }
    auto recover = [this, job = NodeJob<int>{this, CaptureOf(node)}](const std::exception_ptr& e) {
      CheckFailure(*job.node->input, e);
      return job();
    };
    return std::get<Future<int>>(std::move(input)).Catch(std::move(recover));
  }

  template <class T>
  Future<T> StartAs(Node& node) {
    return std::get<Future<T>>(Start(node));
  }

  SharedFuture<int> Share(Node& node) {
    Node& child = *node.children.front();
    if (!node.varies || child.kind >= Kind::kAll || child.link != Link::kNone) {
      return StartAs<int>(child).Share();
    }
    return Offer(child, [&]<class F>(F&& job) {
      return flights_.Submit(At(child.queue), child.id, std::forward<F>(job), child.options);
    });
  }

  Future<int> StartLayer(Node& node) {
    const auto pass_on = [](int value) { return value; };
    if (node.kind == Kind::kShared) {
      const SharedFuture<int> shared = Share(node);
      Future<int> other_reader = shared.Then(pass_on);
      Future<int> reader = shared.Then(pass_on);
      if (node.id % 2 == 0) other_reader.Cancel();
      return reader;
    }
    if (node.kind == Kind::kFinally) {
      ++node.calls_due;
      return StartAs<int>(*node.children.front()).Finally([&node](Status) { --node.calls_due; });
    }
    if (node.kind == Kind::kFlat) {
      const auto start = [this, &node] { return StartAs<int>(*node.children.front()); };
      return At(node.queue).Submit(start, node.options).Flatten();
    }
    if (node.kind == Kind::kPermit) {
      return semaphore_->Acquire().Then(*setter_,
                                        [id = node.id](const Semaphore::Permit&) { return id; });
    }
    Promise<int> promise(At(node.queue));
    Future<int> future = promise.GetFuture();
    setter_->Push([id = node.id, own = std::move(promise)]() mutable { own.Set(id); });
    return future;
  }

  AnyFuture StartJoin(Node& node) {
    if (node.kind >= Kind::kShared) return StartLayer(node);
    if (node.kind == Kind::kBoth) {
      Future<Values> all = StartAs<Values>(*node.children[0]);
      return WhenAll(std::move(all), StartAs<First<int>>(*node.children[1]));
    }
    std::vector<Future<int>> inputs;
    for (Node* child : node.children) inputs.push_back(StartAs<int>(*child));
    if (node.kind == Kind::kAll)
      return WhenAll(std::move(inputs), {.cancel_on_error = node.varies});
    return WhenAny(std::move(inputs));
  }

  // A job goes to `queue` if there is one, and otherwise to the queue that its node names.
  AnyFuture Start(Node& node, JobQueue* queue = nullptr) {
    AnyFuture future = node.kind >= Kind::kAll
                           ? StartJoin(node)
                           : StartJob(node, queue != nullptr ? *queue : At(node.queue));
    if (node.cancelled) std::visit([](auto& started) { started.Cancel(); }, future);
    return future;
  }

  std::vector<AnyFuture> StartChildren(Node& node, JobQueue* queue = nullptr) {
    std::vector<AnyFuture> futures;
    for (Node* child : node.children) futures.push_back(Start(*child, queue));
    return futures;
  }

  // --- Running and waiting ---

  static int Finish(const Node& node) {
    if (node.throws) throw Thrown{node.id};
    return node.id;
  }

  int Run(Node& node) {
    host_.Pass({});
    if (node.kind == Kind::kWait) {
      std::vector<AnyFuture> futures = StartChildren(node);
      node.varies ? ReadInGraph(node, futures) : ReadAll(node.children, futures);
    }
    if (node.kind == Kind::kBatch) RunBatch(node);
    if (node.kind == Kind::kCrowd) RunCrowd(node);
    if (node.kind == Kind::kLane) RunLane(node);
    return Finish(node);
  }

  // A child is started only once the last has ended, or in a branch of its own. So a waiter cannot
  // know of it in advance.
  Task<int> RunTask(Node& node) {
    std::vector<Task<>> branches;
    for (Node* child : node.children) {
      Task<> step = StartAndAwait(node, *child);
      if (node.varies) {
        branches.push_back(std::move(step));
      } else {
        co_await step;
      }
    }
    co_await WhenAll(std::move(branches));
    co_return Finish(node);
  }

  Task<> StartAndAwait(const Node& task, Node& child) {
    try {
      if (task.sleeps) co_await Sleep(At(task.target), kMoment);
    } catch (const Error&) {
      VERIFY(!child.safe);
    }
    AnyFuture future = Start(child);
    Task<> reading = std::visit([&](auto& started) { return Await(child, started); }, future);
    co_await reading;
  }

  template <class T>
  Task<> Await(Node& node, Future<T>& future) {
    std::exception_ptr failure;
    try {
      const T value = co_await future;
      CheckValue(node, value);
    } catch (...) {
      failure = std::current_exception();
    }
    if (failure) CheckFailure(node, failure);
  }

  template <class FutureOrResult>
  void Read(Node& node, FutureOrResult& outcome) {
    std::exception_ptr failure;
    try {
      CheckValue(node, outcome.Get());
    } catch (...) {
      failure = std::current_exception();
    }
    if (failure) CheckFailure(node, failure);
  }

  void ReadAll(const std::vector<Node*>& nodes, std::vector<AnyFuture>& futures) {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      std::visit([&](auto& future) { Read(*nodes[i], future); }, futures[i]);
    }
  }

  // The graph keeps to the job's own queue, so its steps hold nothing that the job could not.
  void ReadInGraph(Node& node, std::vector<AnyFuture>& futures) {
    const auto read = [&](std::size_t i) {
      std::visit([&](auto& future) { Read(*node.children[i], future); }, futures[i]);
    };
    Graph graph;
    const Step first = graph.Add([] {});
    std::vector<Step> steps;
    steps.reserve(futures.size());
    for (std::size_t i = 0; i < futures.size(); ++i) {
      steps.push_back(graph.Add([&read, i] { read(i); }).After(first));
    }
    const Status status = graph.Run(At(node.queue));
    VERIFY(status == Status::kOk || !node.safe);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (graph.Outcome(steps[i]) != Status::kOk) read(i);
    }
  }

  bool QueueIn(Batch<int>& batch, Node& node) {
    const Status status = Offer(
        node, [&]<class F>(F&& job) { return batch.Queue(std::forward<F>(job), node.options); });
    VERIFY(node.accepted == (status == Status::kOk) && (node.accepted || !node.safe));
    return node.accepted;
  }

  void RunBatch(Node& node) {
    std::vector<Node*> accepted;
    const auto check_ended = [&] {
      for (const Node* child : accepted) VERIFY(child->alive == 0);
    };
    {
      Batch<int> batch(At(node.target), {.order = node.sleeps ? Order::kInput : Order::kCompletion,
                                         .window = node.size});
      for (Node* child : node.children) {
        if (QueueIn(batch, *child)) accepted.push_back(child);
      }
      if (node.children.front()->cancelled) batch.Cancel();
      if (node.ending == Ending::kResults) {
        batch.QueueComplete();
        std::size_t results = 0;
        for (const Result<int>& result : batch.Results()) {
          Read(*accepted.at(static_cast<std::size_t>(result.index())), result);
          ++results;
        }
        VERIFY(results == accepted.size());
      } else if (node.ending == Ending::kWait) {
        try {
          batch.WaitAll();
        } catch (const Thrown&) {
        }
        check_ended();
      }
    }
    check_ended();
  }

  Task<int> Linger(const Node& crowd) {
    const PushOptions never_due{.wait = kMoment * 0, .start_after = Deadline()};
    const std::function<int()> job = [] { return 0; };
    try {
      if (crowd.sleeps) {
        co_await Sleep(At(crowd.target), Deadline());
      } else {
        Future<int> never = At(crowd.target).Submit(job, never_due);
        co_await never;
      }
    } catch (const Error&) {
    }
    co_return 0;
  }

  void RunCrowd(Node& node) {
    Batch<int> batch(At(node.target));
    const std::function<Task<int>()> linger = [this, &node] { return Linger(node); };
    std::uint64_t lingering = 0;
    for (std::size_t i = 0; i < node.size; ++i) {
      if (batch.Queue(linger, {.wait = kMoment * 0}) == Status::kOk) ++lingering;
    }
    // The crowd may have taken all the room for good.
    Node& child = *node.children.front();
    child.options.wait = kMoment * 0;
    if (QueueIn(batch, child)) {
      for (const Result<int>& result : batch.Results()) {
        if (result.index() != lingering) continue;
        Read(child, result);
        break;
      }
    }
    batch.Cancel();
  }

  void RunLane(Node& node) {
    std::vector<AnyFuture> futures;
    const auto check_ended = [&] {
      for (const Node* child : node.children) VERIFY(child->alive == 0);
    };
    {
      Lane lane(*pools_[PoolOf(node.target)], {.workers = node.size});
      futures = StartChildren(node, &lane.JobQueue());
      if (node.ending != Ending::kDestructor) {
        VERIFY(lane.WaitIdle() == Status::kOk);
        check_ended();
      }
    }
    check_ended();
    ReadAll(node.children, futures);
  }

  // --- Checking ---

  void CheckValue(const Node& node, int value) {
    VERIFY(node.alive == 0 && node.drops == 0 && node.calls_due == 0);
    if (node.kind >= Kind::kPromise) return VERIFY(value == node.id);
    if (node.kind >= Kind::kShared) return CheckValue(*node.children.front(), value);
    if (node.link == Link::kCatch && node.runs == 0) return CheckValue(*node.input, value);
    VERIFY(value == node.id && node.runs == 1 && !node.throws);
  }
  void CheckValue(const Node& node, const Values& values) {
    VERIFY(values.size() == node.children.size());
    for (std::size_t i = 0; i < values.size(); ++i) CheckValue(*node.children[i], values[i]);
  }
  void CheckValue(const Node& node, const First<int>& first) {
    CheckValue(*node.children.at(first.index), first.value);
  }
  void CheckValue(const Node& node, const BothValues& both) {
    CheckValue(*node.children[0], std::get<0>(both));
    CheckValue(*node.children[1], std::get<1>(both));
  }

  // Whether the node's future could have the exception of job `thrower`, or an Error if that is 0.
  // It reads only the plan, because the losers of a WhenAny may still be running.
  static bool CouldFail(const Node& node, int thrower) {
    const auto could = [&](const Node* input) { return CouldFail(*input, thrower); };
    if (node.kind >= Kind::kShared && thrower == 0 && !node.safe) return true;
    if (node.kind >= Kind::kAll) return std::ranges::any_of(node.children, could);
    if (thrower == 0 ? !node.safe : node.throws && node.id == thrower) return true;
    return node.input != nullptr && could(node.input);
  }

  void CheckFailure(Node& node, const std::exception_ptr& failure) {
    const int thrower = ThrowerOf(failure);
    VERIFY(CouldFail(node, thrower));
    VERIFY(node.alive == 0 && node.runs == (thrower == node.id ? 1 : 0));
    node.reported_as_not_run = node.runs == 0;
  }

  // There is no circle, so there is no std::logic_error.
  int ThrowerOf(const std::exception_ptr& failure) {
    try {
      std::rethrow_exception(failure);
    } catch (const Thrown& thrown) {
      return thrown.id;
    } catch (const Error&) {
    } catch (const std::exception& error) {
      host_.Fail(__FILE__, __LINE__, error.what());
    }
    return 0;
  }

  void CheckBooks(const Node& node) {
    VERIFY(node.alive == 0 && node.runs + node.drops <= 1 && node.calls_due == 0);
    VERIFY(node.link != Link::kNone || node.runs + node.drops == (node.accepted ? 1 : 0));
    VERIFY(!node.reported_as_not_run || node.runs == 0);
    VERIFY(!node.safe || node.drops == 0);
  }

  Plan& plan_;
  Host& host_;
  std::vector<Pool*> pools_;
  std::array<std::optional<Lane>, 2> lanes_;
  std::optional<Pool> setter_;
  std::optional<Semaphore> semaphore_;
  SingleFlight<int, int> flights_;
};

}  // namespace

void Play(Plan& plan, Host& host) { Player(plan, host).Play(); }

}  // namespace jobpool::test::waits
