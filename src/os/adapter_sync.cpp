#include <jobpool/detail/adapter_sync.hpp>
#include <os/process.hpp>
#include <os/sanitizer.hpp>

#include <memory>
#include <mutex>

namespace jobpool::detail {

struct AdapterLock::State {
  std::mutex mutex;
};

AdapterLock::AdapterLock() : state_(std::make_unique<State>()) {}
AdapterLock::~AdapterLock() = default;
void AdapterLock::lock() noexcept { state_->mutex.lock(); }
void AdapterLock::unlock() noexcept { state_->mutex.unlock(); }

struct PerProcess::Entry {
  os::ForkDetector process;
  void* object = nullptr;
  const Entry* inherited = nullptr;  // This keeps a leak checker from reporting the parent's.
};

// There is no once-guard, which a fork could leave locked: racing threads each make an object, and
// one wins. The compare-exchange publishes the winner's to the loads.
void* PerProcess::Get(void* (*make)(), void (*discard)(void*)) {
  Entry* found = __atomic_load_n(&entry_, __ATOMIC_ACQUIRE);
  if (found == nullptr || found->process.Forked()) {
    auto made = std::make_unique<Entry>();
    made->object = make();
    made->inherited = found;
    os::NoteRelease(this);
    if (__atomic_compare_exchange_n(&entry_, &found, made.get(), false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
      return made.release()->object;
    }
    discard(made->object);
  }
  os::NoteAcquire(this);
  return found->object;
}

}  // namespace jobpool::detail
