// An intrusive list, so that nothing under the lock has to allocate to wait or to register.
#pragma once

#include <os/compiler.hpp>

namespace jobpool::detail {

// A base for elements. `Tag` tells the links apart in an element that can be on two lists.
template <class Tag = void>
struct Link {
  Link* previous = nullptr;
  Link* next = nullptr;
};

template <class T, class Tag = void>
class List {
 public:
  bool Empty() const { return first_ == nullptr; }

  // These are null past either end.
  T* Front() const { return static_cast<T*>(first_); }
  T* Back() const { return static_cast<T*>(last_); }
  static T* After(const Link<Tag>& link) { return static_cast<T*>(link.next); }
  T* Before(const Link<Tag>& link) const {
    return &link != first_ ? static_cast<T*>(link.previous) : nullptr;
  }

  JOBPOOL_BEGIN_IGNORING("-Wdangling-pointer")  // An element on the stack leaves in time.
  void PushBack(Link<Tag>& link) {
    link = {last_, nullptr};
    (last_ != nullptr ? last_->next : first_) = &link;
    last_ = &link;
  }
  // `next` is on the list, or null for the back.
  void InsertBefore(Link<Tag>* next, Link<Tag>& link) {
    if (next == nullptr) return PushBack(link);
    link = {next != first_ ? next->previous : nullptr, next};
    (next != first_ ? next->previous->next : first_) = &link;
    next->previous = &link;
  }
  JOBPOOL_END_IGNORING

  // The first element's `previous` is never read. So taking from the front does not write to the
  // next element, which may still be in another CPU's cache.
  void Remove(Link<Tag>& link) {
    if (first_ == &link) {
      first_ = link.next;
      if (first_ == nullptr) last_ = nullptr;
    } else {
      link.previous->next = link.next;
      (link.next != nullptr ? link.next->previous : last_) = link.previous;
    }
  }

  T* PopFront() {
    T* front = Front();
    if (front != nullptr) Remove(*front);
    return front;
  }

 private:
  Link<Tag>* first_ = nullptr;
  Link<Tag>* last_ = nullptr;
};

}  // namespace jobpool::detail
