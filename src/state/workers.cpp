#include "state/workers.hpp"

#include "base/check.hpp"
#include "policy/tuning.hpp"

namespace jobpool::detail {

Workers::Workers(Effects& effects, const Settings& settings)
    : counts_{.limit = settings.limit},
      effects_(effects),
      useful_(static_cast<std::uint32_t>(settings.cpus)),
      cpus_(useful_),
      idle_ones_retire_(settings.idle_ones_retire),
      worker_spin_(tuning::kSpin, settings.cpus),
      pusher_spin_(tuning::kSpin, settings.cpus),
      waiter_spin_(tuning::kSpin, settings.cpus),
      floor_(settings.floor) {}

void Workers::SetLimit(std::size_t limit) {
  counts_.limit = limit;
  start_failed_ = false;
  effects_.Add(Effects::kRoom | Effects::kNoMoreRoom | Effects::kLease | Effects::kDispatcher);
}

void Workers::Arrive(Mailbox& mailbox) {
  live_.PushBack(mailbox.state);
  JOBPOOL_CHECK(counts_.arriving != 0);
  --counts_.arriving;
}

// The dispatcher holds up both opening and stopping while any worker is starting.
void Workers::FinishStart() {
  JOBPOOL_CHECK(counts_.starting != 0);
  if (--counts_.starting == 0) effects_.Add(Effects::kDispatcher);
}

void Workers::Register(Mailbox& mailbox, bool spins, bool pool_is_stopping) {
  JOBPOOL_CHECK(!mailbox.forks.announced);
  if (idle_ones_retire_) mailbox.free_since = os::Now();
  const bool is_surplus = pool_is_stopping || counts_.threads > counts_.limit;
  const bool needs_timer = idle_ones_retire_ && !retirement_timed_ && counts_.threads > Floor();
  if (needs_timer) retirement_timed_ = true;
  if (is_surplus || needs_timer) effects_.Add(Effects::kDispatcher);
  effects_.Add(Effects::kWork | Effects::kNoMoreRoom);
  ++counts_.free;
  channel_.Register(mailbox, spins);
}

Mailbox::Message Workers::Receive(Mailbox& mailbox) {
  const Message message = channel_.Receive(mailbox);
  if (message == Message::kSearch) --counts_.searching;
  if (message == Message::kRun) --counts_.arriving;
  return message;
}

void Workers::AcknowledgeStop(Mailbox& mailbox) {
  live_.Remove(mailbox.state);
  channel_.Acknowledge(mailbox);
  effects_.Add(Effects::kDispatcher);
}

void Workers::BeginStart(std::size_t index) {
  JOBPOOL_CHECK(counts_.MayGrow());
  ++counts_.threads;
  ++counts_.starting;
  ++counts_.arriving;
  index_bound_ = std::max(index_bound_, index + 1);
}

void Workers::FailStart() {
  --counts_.threads;
  --counts_.starting;
  --counts_.arriving;
  start_failed_ = true;
}

void Workers::Pair(TakenJob job) {
  Mailbox& mailbox = channel_.Newest();
  mailbox.job = std::move(job);
  --counts_.free;
  ++counts_.arriving;
  channel_.Send(effects_, mailbox, Message::kRun);
}

const Mailbox& Workers::SendStopToOldest() {
  JOBPOOL_CHECK(counts_.free != 0);
  Mailbox& mailbox = channel_.Oldest();
  --counts_.free;
  channel_.Send(effects_, mailbox, Message::kStop);
  return mailbox;
}

Mailbox* Workers::Lend() {
  if (counts_.free + counts_.searching == 0) return nullptr;
  --(counts_.free != 0 ? counts_.free : counts_.searching);
  return &channel_.Lend();
}

}  // namespace jobpool::detail
