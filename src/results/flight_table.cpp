#include "results/flight_table.hpp"

#include <os/lock.hpp>

#include "results/result_ticket.hpp"

#include <memory>

namespace jobpool::detail {

// A key that is added meanwhile comes after all that have been compared, so none is missed.
FlightTable::Use FlightTable::Find(const void* key, std::size_t hash) {
  std::unique_ptr<Entry> own;
  for (Place from{hash, 0};;) {
    Entry* next = nullptr;
    {
      const os::Lock lock(mutex_);
      next = entries_.FirstNot([&](const Entry& entry) { return entry.place < from; });
      if (next != nullptr && next->place.first == hash) {
        ++next->uses;
        from.second = next->place.second + 1;
      } else if (own != nullptr) {
        own->place = {hash, added_++};
        entries_.Insert(*own);
        return Use(*own.release());
      } else {
        next = nullptr;
      }
    }
    if (next == nullptr) {
      own = std::make_unique<Entry>(*this, key);
    } else if (Use use(*next); type_.equal(next->key, key)) {
      return use;
    }
  }
}

FlightTable::Use::~Use() {
  if (entry_ == nullptr) return;
  {
    FlightTable& table = *entry_->table;
    const os::Lock lock(table.mutex_);
    if (--entry_->uses != 0) return;
    table.entries_.Remove(*entry_);
  }
  delete entry_;
}

Receipt FlightTable::Use::Join() const {
  const os::Lock lock(entry_->table->mutex_);
  return entry_->job;
}

Receipt FlightTable::Use::JoinOrList(Caller& caller) const {
  const os::Lock lock(entry_->table->mutex_);
  caller.is_listed = !entry_->job.Valid();
  if (caller.is_listed) entry_->callers.PushBack(caller);
  return entry_->job;
}

Receipt FlightTable::Use::Delist(Caller& caller, bool leads) const {
  const os::Lock lock(entry_->table->mutex_);
  if (!std::exchange(caller.is_listed, false)) return std::move(caller.given);
  List<Caller>& others = entry_->callers;
  others.Remove(caller);
  if (!leads) return {};
  std::size_t count = 0;
  for (const Caller* other = others.Front(); other != nullptr;
       other = List<Caller>::After(*other)) {
    ++count;
  }
  caller.overtaken.reserve(count);
  while (Caller* const other = others.PopFront()) {
    other->is_listed = false;
    other->given = caller.own;
    caller.overtaken.emplace_back(*other->own.ticket());
  }
  entry_->job = caller.own;
  return {};
}

void FlightTable::Use::Land(const ResultTicket& job) const {
  Receipt reader;
  const os::Lock lock(entry_->table->mutex_);
  if (entry_->job.ticket() == &job) reader = std::move(entry_->job);
}

bool FlightTable::Use::LeaveUnlessLast(ResultTicket& job) const {
  const os::Lock lock(entry_->table->mutex_);
  if (entry_->job.ticket() != &job) return job.DropReaderAbove(1);
  if (job.DropReaderAbove(2)) return true;
  job.DropReaderAbove(1);
  entry_->job.Forget();
  return false;
}

}  // namespace jobpool::detail
