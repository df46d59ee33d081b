// One job for all who ask for the same thing at the same time.
#pragma once

#include <jobpool/detail/offer.hpp>
#include <jobpool/detail/pool_access.hpp>
#include <jobpool/detail/receipt.hpp>
#include <jobpool/job.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/shared_future.hpp>
#include <jobpool/where.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

namespace jobpool {
namespace detail {

class FlightTable;

// The operations on one type of key.
struct KeyType {
  void* (*copy)(const void* key);
  bool (*equal)(const void* one, const void* other);
  void (*destroy)(void* copy) noexcept;
};

// The untyped part of SingleFlight.
class JOBPOOL_API FlightsHandle {
 public:
  explicit FlightsHandle(const KeyType& type);
  ~FlightsHandle();
  FlightsHandle(const FlightsHandle&) = delete;
  FlightsHandle& operator=(const FlightsHandle&) = delete;

  Receipt Submit(Target target, const void* key, std::size_t hash, const Offer& offer,
                 const PushOptions& options) const;

 private:
  FlightTable* table_;
};

template <class Hash, class Key>
concept Hashes = std::default_initializable<Hash> && requires(const Hash& hash, const Key& key) {
  { hash(key) } -> std::convertible_to<std::size_t>;
};

}  // namespace detail

// Runs at most one job at a time for each key, and gives its outcome to all who ask meanwhile. It
// is no cache: it keeps nothing for a key whose job has ended. Any thread may call it, and it may
// be destroyed while its jobs run.
//
//   SingleFlight<std::string, int> readings;
//   const SharedFuture<int> reading = readings.Submit(pool, "boiler", Measure);
template <class Key, class T, class Hash = std::hash<Key>>
requires std::copy_constructible<Key> && std::equality_comparable<Key> && detail::Hashes<Hash, Key>
class SingleFlight {
 public:
  // Joins the key's job if one has been accepted and has not ended, and leaves `job` untouched.
  // Otherwise it submits `job` to `where`. A job that waits for its own key gets std::logic_error.
  //
  // The options are those of the call that submits, except for `stop`. That is each caller's own:
  // while the job has other readers, it only ends that caller's future as kCancelled. Otherwise it
  // cancels the job, and the next call starts afresh even if that is still running.
  template <JobReturning<T> F>
  SharedFuture<T> Submit(Where where, const Key& key, F&& job, const PushOptions& options = {}) {
    return detail::PoolAccess::MakeShared<T>(
        detail::WithOffer<T>(std::forward<F>(job), [&](const detail::Offer& offer) {
          return flights_.Submit(where.target(), std::addressof(key), Hash()(key), offer, options);
        }));
  }

 private:
  JOBPOOL_HIDDEN static constexpr detail::KeyType kKeyType{
      [](const void* key) -> void* { return new Key(*static_cast<const Key*>(key)); },
      [](const void* one, const void* other) -> bool {
        return *static_cast<const Key*>(one) == *static_cast<const Key*>(other);
      },
      [](void* copy) noexcept { delete static_cast<Key*>(copy); }};

  detail::FlightsHandle flights_{kKeyType};
};

}  // namespace jobpool
