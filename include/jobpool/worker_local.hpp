// A value for each worker.
#pragma once

#include <jobpool/detail/attachment.hpp>
#include <jobpool/detail/offer.hpp>
#include <jobpool/pool.hpp>

#include <concepts>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace jobpool {
namespace detail {

class LocalState;

class LocalFactory : public Attachment {
 public:
  virtual std::unique_ptr<Attachment> Make() = 0;
};

// The untyped part of WorkerLocal.
class JOBPOOL_API LocalHandle {
 public:
  // With a null `pool`, it serves the workers of any.
  LocalHandle(Pool* pool, std::unique_ptr<LocalFactory> factory);
  ~LocalHandle();
  LocalHandle(const LocalHandle&) = delete;
  LocalHandle& operator=(const LocalHandle&) = delete;

  Attachment& Get();

 private:
  std::unique_ptr<LocalFactory> factory_;
  LocalState* state_;
};

template <class Factory, class T>
inline constexpr bool kFactoryReturns = requires(Factory& factory) {
  T(factory());
};

// The order matters: to ask whether a WorkerLocal can be moved is to ask whether it is a factory.
template <class Factory, class T>
concept FactoryFor = kFactoryReturns<Factory, T> && std::move_constructible<Factory>;

}  // namespace detail

// A connection or a buffer that each worker has to itself, and so uses without a lock.
//
//   WorkerLocal buffers([] { return std::vector<char>(4096); });
//   Pool pool(2);  // declared later, so its jobs end before `buffers` does
//   pool.Push([&] { compress_with(buffers.Get()); });
//
// A value is destroyed when its worker stops, on that worker and after on_worker_stop, or else with
// the WorkerLocal. That destructor does not wait for jobs, so declare it before the pool. T need
// not be movable. A worker destroys its values newest first.
template <class T>
class WorkerLocal {
 public:
  // Makes no value yet. Each worker calls the one `factory` on first use, perhaps at the same time
  // as others. The workers of any number of pools may use it.
  template <detail::FactoryFor<T> Factory>
  explicit WorkerLocal(Factory factory)
      : handle_(nullptr, std::make_unique<FactoryOf<Factory>>(std::move(factory))) {}

  // The same for the workers of one pool, which may be a plug-in's host's. It may outlive the pool.
  // If it does not, the jobs that use it must have ended before it is destroyed.
  template <detail::FactoryFor<T> Factory>
  WorkerLocal(Pool& pool, Factory factory)
      : handle_(&pool, std::make_unique<FactoryOf<Factory>>(std::move(factory))) {}

  // Returns the calling worker's value, and makes it on first use. If the factory throws, so does
  // this, and the next call tries again. Throws std::logic_error on a thread that is no worker, or
  // is not of the pool that the constructor named.
  T& Get() { return static_cast<Value&>(handle_.Get()).value; }

 private:
  struct Value final : detail::Attachment {
    template <class Factory>
    Value(std::in_place_t /*tag*/, Factory& factory) : value(factory()) {}
    T value;
  };

  template <class Factory>
  struct FactoryOf final : detail::LocalFactory {
    explicit FactoryOf(Factory&& given) : factory(std::move(given)) {
      detail::RequireTarget(factory);
    }
    std::unique_ptr<detail::Attachment> Make() override {
      return std::make_unique<Value>(std::in_place, factory);
    }
    Factory factory;
  };

  detail::LocalHandle handle_;
};

template <std::invocable Factory>
WorkerLocal(Factory) -> WorkerLocal<std::invoke_result_t<Factory&>>;
template <std::invocable Factory>
WorkerLocal(Pool&, Factory) -> WorkerLocal<std::invoke_result_t<Factory&>>;

}  // namespace jobpool
