// WorkerLocal. Each value is listed twice, by its worker and by its WorkerLocal, and whichever of
// those goes first destroys it.
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/worker_local.hpp>
#include <os/lock.hpp>
#include <os/mutex.hpp>
#include <os/process.hpp>

#include "base/list.hpp"
#include "engine/engine.hpp"
#include "job/thread_state.hpp"
#include "job/worker_state.hpp"

#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

namespace jobpool::detail {

// It has a lock of its own, because its values may belong to the workers of several pools.
class LocalState final : public RefCounted {
 public:
  // With a null `engine`, it serves every pool.
  explicit LocalState(Engine* engine)
      : engine_(engine != nullptr ? Ref<Engine>(*engine) : Ref<Engine>()) {}

  Attachment& Get(LocalFactory& factory) {
    std::vector<Ref<LocalValue>>& locals = CallingWorker().locals;
    for (const Ref<LocalValue>& listed : locals) {
      const auto& value = static_cast<const Value&>(*listed);
      if (value.owner.get() == this) return *value.object;
    }
    return Add(locals, factory.Make());
  }

  // Returns once every value is destroyed, whichever thread does that.
  void Finish() noexcept {
    if (fork_detector_.Forked()) return;
    is_finished_.Store<os::kRelaxed>(true);
    const os::Lock lock(mutex_);
    while (Value* const value = values_.Front()) Destroy(*value);
    while (being_destroyed_ != 0) mutex_.Wait(finisher_);
  }

 private:
  struct Value final : LocalValue, Link<> {
    explicit Value(LocalState& state) : owner(state) {}

    void WorkerStops() noexcept override {
      LocalState& state = *owner;
      const os::Lock lock(state.mutex_);
      if (object != nullptr) state.Destroy(*this);
    }
    // Whether its WorkerLocal has gone, and has no more use for this record.
    bool IsLeftOver() const {
      if (!owner->is_finished_.LoadRelaxed() || owner->fork_detector_.Forked()) return false;
      const os::Lock lock(owner->mutex_);
      return object == nullptr;
    }

    const Ref<LocalState> owner;
    // Null once it has been taken to be destroyed.
    std::unique_ptr<Attachment> object;
  };

  WorkerState& CallingWorker() const {
    const PoolIdentity* const pool = engine_.get() != nullptr ? &engine_->identity() : nullptr;
    const ThreadState& thread = pool != nullptr ? pool->CallingThread() : ThisThread();
    if (thread.worker == nullptr || (pool != nullptr && thread.pool != pool)) {
      throw std::logic_error(
          "jobpool: WorkerLocal::Get on a thread that is not one of its workers");
    }
    return *thread.worker;
  }

  Attachment& Add(std::vector<Ref<LocalValue>>& locals, std::unique_ptr<Attachment> object) {
    // The values of WorkerLocals that have gone are forgotten here, so that they do not pile up.
    std::erase_if(locals, [](const Ref<LocalValue>& listed) {
      return static_cast<const Value&>(*listed).IsLeftOver();
    });
    auto value = Ref<Value>::Adopt(new Value(*this));
    locals.reserve(locals.size() + 1);
    Attachment& added = *object;
    value->object = std::move(object);
    if (!fork_detector_.Forked()) {
      const os::Lock lock(mutex_);
      values_.PushBack(*value);
    }
    locals.push_back(Ref<LocalValue>::Adopt(value.Leak()));
    return added;
  }

  void Destroy(Value& value) REQUIRES(mutex_) {
    values_.Remove(value);
    std::unique_ptr<Attachment> object = std::move(value.object);
    ++being_destroyed_;
    {
      const os::Unlocked unlocked(mutex_);
      object = nullptr;
    }
    if (--being_destroyed_ == 0) mutex_.Wake(finisher_);
  }

  os::Mutex mutex_;
  const Ref<Engine> engine_;
  // In a forked child the lock may be held for ever.
  const os::ForkDetector fork_detector_;
  // It only spares others the lock until then.
  os::Atomic<bool> is_finished_;
  List<Value> values_ GUARDED_BY(mutex_);
  std::size_t being_destroyed_ GUARDED_BY(mutex_) = 0;
  os::Parker finisher_;
};

LocalHandle::LocalHandle(Pool* pool, std::unique_ptr<LocalFactory> factory)
    : factory_(std::move(factory)),
      state_(new LocalState(pool != nullptr ? &PoolAccess::EngineOf(*pool) : nullptr)) {}

LocalHandle::~LocalHandle() {
  state_->Finish();
  state_->DropRef();
}

Attachment& LocalHandle::Get() { return state_->Get(*factory_); }

}  // namespace jobpool::detail
