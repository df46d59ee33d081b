// A reference to a function, for the library's compiled half.
#pragma once

#include <jobpool/detail/offer.hpp>

#include <concepts>

namespace jobpool::detail {

// Refers to something that can be called with no arguments, and that must outlive it.
struct Callback {
  template <std::invocable F>
  static Callback To(F& function) {
    return {[](void* erased) { (*static_cast<F*>(erased))(); }, Erase(function)};
  }

  void operator()() const { function(context); }

  void (*function)(void*);
  void* context;
};

}  // namespace jobpool::detail
