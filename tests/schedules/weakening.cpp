#include "weakening.hpp"

#include "scheduler.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdio>
#include <utility>

namespace schedules {
namespace {

struct Call {
  Site site;
  const char* method = nullptr;
};

struct Half {
  bool operator==(const Half&) const = default;

  std::string Name() const {
    return std::string(file) + ':' + std::to_string(line) + ':' + std::string(method) + ':' +
           std::string(half);
  }

  int line = 0;
  std::string_view half;
  std::string_view method;
  std::string_view file;
};

Half weakened;
Call next_call;
bool listing = false;
// They are not on the heap, which is checked for leaks.
std::array<Half, 1024> listed;
std::size_t listed_count = 0;

void List(const Half& half) {
  const Half* const begin = listed.data();
  if (std::count(begin, begin + listed_count, half) != 0) return;
  listed.at(listed_count++) = half;
  std::printf("order %s\n", half.Name().c_str());
}

bool Keeps(const Call& call, std::string_view half) {
  if (listing) List({call.site.line, half, call.method, call.site.file});
  return call.site.line != weakened.line || half != weakened.half ||
         call.method != weakened.method ||
         !std::string_view(call.site.file).ends_with(weakened.file);
}

// Removes the last colon of `text` and what follows it, and returns what followed it.
std::string_view TakeLastField(std::string_view& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {};
  return std::exchange(text, text.substr(0, colon)).substr(colon + 1);
}

}  // namespace

void NoteCaller(Site caller, const char* method) { next_call = {caller, method}; }

Order::Order(std::memory_order order, Site site) {
  if (order == std::memory_order_seq_cst || order == std::memory_order_consume) {
    Fail("the scheduler models neither seq_cst nor consume");
  }
  const Call call = next_call.method != nullptr ? std::exchange(next_call, {}) : Call{site, "raw"};
  const bool both = order == std::memory_order_acq_rel;
  acquire = (both || order == std::memory_order_acquire) && Keeps(call, "acquire");
  release = (both || order == std::memory_order_release) && Keeps(call, "release");
}

bool Weaken(std::string_view target) {
  weakened.half = TakeLastField(target);
  weakened.method = TakeLastField(target);
  const std::string_view line = TakeLastField(target);
  weakened.file = target;
  const char* const end = line.data() + line.size();
  return std::from_chars(line.data(), end, weakened.line).ptr == end && weakened.line > 0 &&
         (weakened.half == "acquire" || weakened.half == "release");
}

std::string WeakeningFlag() { return weakened.line == 0 ? "" : " --weaken " + weakened.Name(); }

void ListOrders() { listing = true; }

}  // namespace schedules
