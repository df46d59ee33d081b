// How lanes of equal priority share the workers' time (P15).
#pragma once

#include "policy/tuning.hpp"

#include <algorithm>
#include <utility>

namespace jobpool::detail {

// One lane's account of the time that it has had, divided by its weight. The lane that has used the
// least goes next. A job's length is known only afterwards, so it is charged as much as the lane's
// last job when it starts, and the difference when it ends.
//
// Only the differences between lanes that compete mean anything. So a lane that joins them is first
// brought into line with its `rival`, the one that would go next.
class Share {
 public:
  explicit Share(unsigned weight) : weight_(weight) {}

  double used() const { return used_; }
  double Cost(tuning::Duration time) const { return static_cast<double>(time.count()) / weight_; }
  // How long its next job may be expected to take. A guess is one that fills a slice by itself.
  tuning::Duration TypicalJob() const { return was_timed_ ? last_job_ : tuning::kSliceTime; }

  // For a lane that had no use for a worker. It brings no credit, and owes at most its last turn.
  // Behind another newcomer it also pays a `typical` job, or a stream of them would starve the
  // rest.
  void JoinFromIdle(const Share& rival, tuning::Duration typical) {
    const double least = rival.used_ + (rival.is_newcomer_ ? Cost(typical) : 0);
    Align(least, std::max(least, rival.used_ + Debt()));
    is_newcomer_ = true;
  }

  // For a lane that had jobs all along, but was at its limit for a moment. It keeps what it is
  // owed, as far back as the rival's last turn.
  void Rejoin(const Share& rival) { Align(rival.used_ - rival.Debt(), rival.used_ + Debt()); }

  // Returns what was charged, which EndTurn needs.
  tuning::Duration BeginTurn() {
    is_newcomer_ = false;
    used_before_turn_ = used_;
    used_ += Cost(last_job_);
    return last_job_;
  }

  void EndTurn(tuning::Duration charged, tuning::Duration took) {
    last_job_ = std::max(took, tuning::Duration(1));
    used_ += Cost(last_job_ - charged);
    was_timed_ = true;
  }

  // These two are for jobs that were charged nothing when they started. The first leaves `used` as
  // it is, so that the lane need not be sorted again for each.
  void NoteJob(tuning::Duration took) {
    last_job_ = std::max(took, tuning::Duration(1));
    unpaid_ += last_job_;
  }
  // Returns whether there were any.
  bool PayForJobs() {
    if (unpaid_ == tuning::Duration::zero()) return false;
    used_ += Cost(std::exchange(unpaid_, {}));
    used_before_turn_ = used_ - Cost(last_job_);
    is_newcomer_ = false;
    was_timed_ = true;
    return true;
  }

 private:
  double Debt() const { return std::max(used_ - used_before_turn_, 0.0); }
  void Align(double least, double most) {
    const double debt = Debt();
    used_ = std::clamp(used_, least, most);
    used_before_turn_ = used_ - std::min(debt, used_ - least);
  }

  double used_ = 0;
  double used_before_turn_ = 0;
  tuning::Duration last_job_{1};
  tuning::Duration unpaid_{};
  unsigned weight_;
  bool is_newcomer_ = false;
  bool was_timed_ = false;
};

}  // namespace jobpool::detail
