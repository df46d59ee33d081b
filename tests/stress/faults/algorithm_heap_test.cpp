// What becomes of the algorithms that allocate when that fails.

#include <doctest/doctest.h>

#include <algorithm>
#include <jobpool/jobpool.hpp>
#include <string>
#include <vector>

#include "stress/faults/fault.hpp"

namespace jobpool::test {
namespace {

TEST_CASE("With no memory, StableSort throws and has changed nothing") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool(2);
    std::vector<std::string> given;
    for (int i = 0; i < 600; ++i) given.push_back(std::to_string(i * 37 % 101) + " is not short");
    std::vector<std::string> words = given;
    if (fault.Survives([&] { StableSort(pool, words); })) std::ranges::sort(given);
    CHECK(words == given);
  });
}

TEST_CASE("With no memory, a scan, FindIf or CopyIf throws or is right") {
  ForEveryN(Resource::kMemory, [](Fault& fault) {
    Pool pool(2);
    std::vector<int> numbers(600, 1);
    std::vector<int> copies(1);
    const auto is_last = [](int number) { return number == 600; };
    const auto run = [&] {
      InclusiveScan(pool, numbers, numbers.begin());
      CopyIf(pool, numbers, copies.begin(), is_last);
      copies[0] += *FindIf(pool, numbers, is_last);
    };
    if (fault.Survives(run)) CHECK(copies[0] == 1200);
  });
}

}  // namespace
}  // namespace jobpool::test
