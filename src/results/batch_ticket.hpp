// The ticket of a batch's job.
#pragma once

#include "base/list.hpp"
#include "results/result_ticket.hpp"

#include <cstdint>
#include <exception>

namespace jobpool::detail {

class BatchState;

// Tags for a batch's lists. One link serves both its queued jobs and, later, its unread failures.
struct ByStage;
struct AmongResults;

// It passes each step of its job's life on to its batch.
class BatchTicket final : public ResultTicket, public Link<ByStage>, public Link<AmongResults> {
 public:
  BatchTicket(Engine& engine, const JobType& type, BatchState& batch) noexcept;

  std::uint64_t Index() const override { return index_; }
  Status Refusal() const override;
  std::exception_ptr Deliver(Status status, std::exception_ptr error) override;
  void DeliverSuccess() noexcept override;
  void FollowUp() override;

 private:
  friend class BatchState;

  TicketGroup* OwnGroup() const override;
  void OnQueued(bool first) override;
  void OnHoldLifted() override;
  void OnClaimed() override;
  FollowUpKind OnEnded(Status status) override;

  void JoinList();
  void LeaveList();
  void NumberEnd();
  void JoinResultsByEnd();

  BatchState& batch_;
  std::uint64_t index_ = 0;
  // How many of the batch's jobs had ended before it, if the results go in that order.
  std::uint32_t end_number_ = 0;
  bool from_own_job_ = false;
  // Which of the batch's lists it is on, while it is queued.
  enum class Among : std::uint8_t { kReady, kDelayed, kBehindKeys, kSuspended } among_{};
  bool among_failures_ = false;
};

}  // namespace jobpool::detail
