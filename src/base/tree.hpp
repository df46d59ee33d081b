// An intrusive sorted set, so that nothing under the lock has to allocate to keep things in order.
#pragma once

#include "base/list.hpp"

#include <concepts>
#include <cstdint>

namespace jobpool::detail {

// A base for elements. One that is in no tree may be on a List with the same `Tag`.
template <class Tag = void>
struct TreeLink : Link<Tag> {
  TreeLink* parent = nullptr;
};

// Elements are in the order of `a.Precedes(b)`, and equal ones in the order inserted.
//
// It is a treap: a search tree that is also a heap of hashes, which keeps its depth logarithmic.
// Adding at the back and removing anywhere take constant time on average.
template <class T, class Tag = void>
class Tree {
 public:
  bool Empty() const { return root_ == nullptr; }

  // These are null past either end.
  T* Front() const { return static_cast<T*>(first_); }
  T* Back() const { return static_cast<T*>(last_); }
  static T* After(T& element) { return static_cast<T*>(Neighbour(&element, kRight)); }
  static T* Before(T& element) { return static_cast<T*>(Neighbour(&element, kLeft)); }

  // The first element for which `is_before` is false. It must be true of all that precede that.
  template <std::predicate<const T&> IsBefore>
  T* FirstNot(IsBefore is_before) const {
    if (Empty() || !is_before(*Front())) return Front();
    Node* found = nullptr;
    for (Node* node = root_; node != nullptr;) {
      const bool before = is_before(*static_cast<T*>(node));
      if (!before) found = node;
      node = Child(node, before ? kRight : kLeft);
    }
    return static_cast<T*>(found);
  }

  void Insert(T& element) {
    Node* const node = &element;
    *node = {};
    Node* parent = last_;
    Side side = kRight;
    if (!Empty() && element.Precedes(*Back())) {
      // Most elements belong near the back, so the search climbs from there only as far as it must.
      Node* top = last_;
      while (top->parent != nullptr && element.Precedes(*static_cast<T*>(top->parent)))
        top = top->parent;
      for (Node* below = top; below != nullptr; below = Child(parent, side)) {
        parent = below;
        side = element.Precedes(*static_cast<T*>(parent)) ? kLeft : kRight;
      }
    }
    Attach(parent, side, node);
    if (parent == nullptr || (parent == first_ && side == kLeft)) first_ = node;
    if (parent == last_ && side == kRight) last_ = node;
    while (node->parent != nullptr && Hash(node) > Hash(node->parent)) RotateUp(node);
  }

  // It compares nothing, so the element's sort key may already have changed.
  void Remove(T& element) {
    Node* const node = &element;
    if (node == first_) first_ = Neighbour(node, kRight);
    if (node == last_) last_ = Neighbour(node, kLeft);
    while (Child(node, kLeft) != nullptr && Child(node, kRight) != nullptr) {
      RotateUp(Child(node, Hash(Child(node, kLeft)) > Hash(Child(node, kRight)) ? kLeft : kRight));
    }
    Attach(node->parent, SideOf(node), Child(node, Child(node, kLeft) != nullptr ? kLeft : kRight));
  }

 private:
  using Node = TreeLink<Tag>;
  enum Side { kLeft, kRight };

  static Side Other(Side side) { return side == kLeft ? kRight : kLeft; }
  static Node* Child(const Node* node, Side side) {
    return static_cast<Node*>(side == kLeft ? node->previous : node->next);
  }
  static Side SideOf(const Node* node) {
    return node->parent != nullptr && Child(node->parent, kLeft) == node ? kLeft : kRight;
  }
  static std::uint64_t Hash(const Node* node) {
    constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
    const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(node) * kOdd;
    return (mixed ^ mixed >> 32) * kOdd;
  }

  static Node* Neighbour(Node* node, Side side) {
    if (Node* below = Child(node, side)) {
      while (Child(below, Other(side)) != nullptr) below = Child(below, Other(side));
      return below;
    }
    while (node->parent != nullptr && SideOf(node) == side) node = node->parent;
    return node->parent;
  }

  // Either node may be null.
  void Attach(Node* parent, Side side, Node* child) {
    if (child != nullptr) child->parent = parent;
    if (parent == nullptr) {
      root_ = child;
    } else {
      (side == kLeft ? parent->previous : parent->next) = child;
    }
  }

  void RotateUp(Node* node) {
    Node* const parent = node->parent;
    const Side side = SideOf(node);
    Attach(parent->parent, SideOf(parent), node);
    Attach(parent, side, Child(node, Other(side)));
    Attach(node, Other(side), parent);
  }

  Node* root_ = nullptr;
  Node* first_ = nullptr;
  Node* last_ = nullptr;
};

}  // namespace jobpool::detail
