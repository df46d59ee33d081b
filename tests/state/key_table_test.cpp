#include "queue/key_table.hpp"

#include "fixtures.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <random>

namespace jobpool::detail {
namespace {

// A table, and a model that each call is checked against.
struct WithKeys {
  ~WithKeys() {
    while (!model.empty()) Leave(model.begin()->first, 0);
  }

  void Join(std::uint64_t key) {
    std::deque<Ref<Ticket>>& line = model[key];
    line.push_back(maker.Make({&lane, true}));
    spare.Reserve(1);
    REQUIRE(table.Join(*line.back(), key, spare) == (line.size() == 1));
  }
  void Leave(std::uint64_t key, std::size_t position) {
    std::deque<Ref<Ticket>>& line = model.at(key);
    const Ticket* const heir = position == 0 && line.size() > 1 ? line[1].get() : nullptr;
    CHECK(table.Leave(*line[position], spare) == heir);
    CHECK(line[position]->conditions()->key() == nullptr);
    line.erase(line.begin() + static_cast<std::ptrdiff_t>(position));
    if (!line.empty()) return;
    model.erase(key);
    CHECK(table.HeadOf(key) == nullptr);
  }
  bool Agrees() const {
    return std::ranges::all_of(model, [this](const auto& entry) {
      return table.HeadOf(entry.first) == entry.second.front().get();
    });
  }

  TicketMaker maker;
  LaneState lane{{}};
  SpareKeys spare;
  KeyTable table;
  std::map<std::uint64_t, std::deque<Ref<Ticket>>> model;
};

TEST_CASE_FIXTURE(WithKeys, "A key passes to its jobs in the order in which they joined") {
  CHECK(table.HeadOf(7) == nullptr);
  for (int job = 0; job < 4; ++job) Join(7);
  for (const std::size_t position : {1U, 0U, 0U, 0U}) {
    Leave(7, position);
    CHECK(Agrees());
  }
}

TEST_CASE_FIXTURE(WithKeys, "Every key is found while the table grows and shrinks, twice over") {
  constexpr std::uint64_t kKeys = 600;  // They need three pages of buckets.
  for (const std::uint64_t stride : {std::uint64_t{1}, std::uint64_t{1} << 40U}) {
    for (std::uint64_t key = 0; key < kKeys; ++key) {
      Join(key * stride);
      REQUIRE(Agrees());
    }
    for (std::uint64_t key = 0; key < kKeys; ++key) {
      Leave(key * stride, 0);
      REQUIRE(Agrees());
    }
  }
}

TEST_CASE_FIXTURE(WithKeys, "The table agrees with a map under random joins and leaves") {
  std::mt19937_64 draw(1);
  for (const std::uint64_t percent_joins : {80U, 15U, 70U, 50U, 10U}) {
    for (int step = 0; step < 3000; ++step) {
      const std::uint64_t key = draw() % 2000 * 0x0123456789ABCDEF;
      const auto found = model.lower_bound(key);
      if (draw() % 100 < percent_joins) {
        Join(key);
      } else if (found != model.end()) {
        Leave(found->first, static_cast<std::uint32_t>(draw()) % found->second.size());
      }
      if (step % 100 == 0) REQUIRE(Agrees());
    }
  }
}

}  // namespace
}  // namespace jobpool::detail
