// What the engine asks of a future that has no job of its own.
#pragma once

#include <optional>

namespace jobpool::detail {

class Ticket;

// It is a part of a Ticket: a promise, a join, or one reader of a shared future, for example.
class Jobless {
 public:
  // It is called under the lock, and may let go of that. It returns what CancelTicket is to say, or
  // nothing if the ticket's inputs are to be cancelled in its place.
  virtual std::optional<bool> Cancel() { return std::nullopt; }

  // The next ticket that waits for the same input, which Ticket::InputTo does not show, or null.
  // It gives nothing if that can no longer be told. It needs the lock.
  virtual std::optional<Ticket*> NextReaderOfInput() const { return nullptr; }

  // Tells a WhenAny that one of its inputs may need the WhenAny's own end, so that it must look for
  // a cycle whenever another fails. Returns false if it knew that. It needs no lock.
  virtual bool MarkSuspect() { return false; }

 protected:
  ~Jobless() = default;
};

}  // namespace jobpool::detail
