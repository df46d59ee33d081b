// What is behind a Batch, and a Pipeline.
#pragma once

#include <jobpool/batch.hpp>
#include <jobpool/detail/receipt.hpp>
#include <os/atomic.hpp>
#include <os/clock.hpp>

#include "admission.hpp"
#include "core.hpp"
#include "list.hpp"
#include "ref.hpp"
#include "result_ticket.hpp"
#include "wait_list.hpp"

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>

namespace jobpool::detail {

class BatchState;
struct AmongQueued;
struct AmongResults;

// Passes each step of its job's life on to its batch.
class BatchTicket final : public ResultTicket, public Link<AmongQueued>, public Link<AmongResults> {
 public:
  BatchTicket(Core& pool, const JobType& job_type, BatchState& batch);

  std::uint64_t Index() const override { return index_; }
  Status Refusal() const override;
  void OnQueued() override;
  void OnClaimed() override;
  std::exception_ptr Deliver(Status status, std::exception_ptr error) override;
  bool OnEnded(Status status) override;
  void FollowUp() override;

  // Whether its token had fired by the time that it returned, so that its work may be cut short.
  bool interrupted() const { return interrupted_; }

 private:
  friend class BatchState;

  BatchState& batch() const;

  std::uint64_t index_ = 0;
  std::uint32_t failure_rank_ = 0;  // 1 for the batch's first exception, and so on.
  bool from_own_job_ = false;
  bool interrupted_ = false;
};

// Guarded by the pool's lock. In a forked child only Cancel may be called.
class BatchState final : public RefCounted, public TicketGroup {
 public:
  using Results = List<BatchTicket, AmongResults>;

  BatchState(Core& core, const BatchOptions& options, bool keeps_results);

  bool Forked() const { return core_.Forked(); }

  Status Queue(const Offer& offer, const PushOptions& options);
  void QueueComplete();
  Status WaitAll(os::Time deadline);
  void Cancel();
  Receipt Next();

  // The owner's last call: waits for the jobs, and gives up its reference.
  void Finish() noexcept;

  // For a pipeline, which is the only caller of Queue and the only reader. It becomes the reader of
  // each ticket that these return.
  bool HasReady() const { return ready_.Peek(); }
  // Every result that is ready. Waits for one if there is none; there must be one to come.
  Results TakeReady();
  bool HasFailed() const;
  void Report(std::exception_ptr error) { core_.Report(std::move(error)); }
  // Puts results back in front, so that WaitAll sees their exceptions.
  void Return(Results& results);

 private:
  friend class BatchTicket;

  template <std::predicate Condition>
  bool Await(WaitList& list, Condition condition, os::Time deadline, bool may_run_jobs)
      REQUIRES(core_.mutex);
  Status FindPlace(Admission& admission, const BatchTicket& ticket) REQUIRES(core_.mutex);
  void RejectOwnJob() const;
  bool ResultIsReady() const REQUIRES(core_.mutex);
  std::exception_ptr ReadFirstError() REQUIRES(core_.mutex);
  void Notify() REQUIRES(core_.mutex);
  void Dispose() noexcept;

  const Ref<Core> keep_;
  Core& core_;
  const Order order_;
  const std::size_t window_;
  const bool cancel_on_error_;
  const bool keeps_results_;

  std::uint32_t failures_ GUARDED_BY(core_.mutex) = 0;
  std::exception_ptr first_error_ GUARDED_BY(core_.mutex);  // Only if it keeps no results.
  Status first_drop_ GUARDED_BY(core_.mutex) = Status::kOk;
  bool complete_ GUARDED_BY(core_.mutex) = false;
  bool orphaned_ GUARDED_BY(core_.mutex) = false;  // Its own job destroyed the Batch.
  WaitList waiters_ GUARDED_BY(core_.mutex);

  // What each job writes, on one cache line.
  alignas(64) List<BatchTicket, AmongQueued> queued_ GUARDED_BY(core_.mutex);
  // In input order, from acceptance; else from the job's end. The batch is each one's reader.
  Results results_ GUARDED_BY(core_.mutex);
  os::Flag ready_;                                      // Whether the first of those has ended.
  std::size_t unfinished_ GUARDED_BY(core_.mutex) = 0;  // Accepted, or certain to be.
  std::uint64_t next_index_ GUARDED_BY(core_.mutex) = 0;
};

}  // namespace jobpool::detail
