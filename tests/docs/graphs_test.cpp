// The examples of docs/graphs.md and of graph.hpp, and what those say of their results.
#include <doctest/doctest.h>
#include <jobpool/jobpool.hpp>

namespace {

TEST_CASE("A graph") {
  using jobpool::Graph, jobpool::Status, jobpool::Step;
  jobpool::Pool pool;
  int a = 0;
  int b = 0;
  int sum = 0;
  Graph graph;
  const Step left = graph.Add([&] { a = 20; });
  const Step right = graph.Add([&] { b = 22; });
  graph.Add([&] { sum = a + b; }).After(left, right);
  const Status status = graph.Run(pool);
  CHECK(status == Status::kOk);
  CHECK(sum == 42);
}

}  // namespace
