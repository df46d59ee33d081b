// An intrusive list, so that nothing under the lock has to allocate to wait or to register.
#pragma once

#include <concepts>

namespace jobpool::detail {

// A base for elements. `Tag` tells the links apart in one that is on two lists.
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

  void PushBack(Link<Tag>& link) {
    link = {last_, nullptr};
    (last_ != nullptr ? last_->next : first_) = &link;
    last_ = &link;
  }

  void Remove(Link<Tag>& link) {
    (link.previous != nullptr ? link.previous->next : first_) = link.next;
    (link.next != nullptr ? link.next->previous : last_) = link.previous;
  }

  T* PopFront() {
    T* front = Front();
    if (front != nullptr) Remove(*front);
    return front;
  }

  // `visit` may remove the element that it is given.
  template <std::invocable<T&> Visit>
  void ForEach(Visit visit) const {
    for (T* element = Front(); element != nullptr;) {
      T* next = static_cast<T*>(element->Link<Tag>::next);
      visit(*element);
      element = next;
    }
  }

 private:
  Link<Tag>* first_ = nullptr;
  Link<Tag>* last_ = nullptr;
};

}  // namespace jobpool::detail
