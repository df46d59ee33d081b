// The examples of docs/graphs.md and of graph.hpp, and what those say of their results.
#include <doctest/doctest.h>
#include <jobpool/jobpool.hpp>

#include <exception>
#include <stdexcept>
#include <string>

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

// Stand-ins for the steps of a build.
void FetchSources() {}
void CompileSources() {}
void WriteManual() {}
void RunTests() { throw std::runtime_error("2 tests failed"); }
void UploadSite() {}
void PublishRelease() {}

TEST_CASE("A graph with a failing step") {
  jobpool::Pool pool;
  std::string problem;
  jobpool::Graph build;
  const jobpool::Step fetch = build.Add(FetchSources, "fetch");
  const jobpool::Step compile = build.Add(CompileSources, "compile").After(fetch);
  const jobpool::Step manual = build.Add(WriteManual, "manual").After(fetch);
  const jobpool::Step test = build.Add(RunTests, "test").After(compile);  // throws
  const jobpool::Step site = build.Add(UploadSite, "site").After(manual);
  const jobpool::Step release = build.Add(PublishRelease, "release").After(test, manual);
  try {
    build.Run(pool, {.keep_going = true});
  } catch (const std::exception& error) {
    problem = error.what();
  }
  const std::string picture = build.Dot();
  CHECK(problem == "2 tests failed");
  CHECK(build.Outcome(test) == jobpool::Status::kFailed);
  CHECK(build.Outcome(release) == jobpool::Status::kCancelled);
  CHECK(build.Outcome(site) == jobpool::Status::kOk);
  // docs/graphs.svg is this, as `dot -Grankdir=LR -Nfontname=Helvetica -Tsvg` draws it.
  CHECK(picture == R"(digraph {
  node [shape=box, style=filled];
  s0 [label="fetch", fillcolor=palegreen];
  s1 [label="compile", fillcolor=palegreen];
  s2 [label="manual", fillcolor=palegreen];
  s3 [label="test", fillcolor=lightcoral, penwidth=3];
  s4 [label="site", fillcolor=palegreen];
  s5 [label="release", fillcolor=lightgrey, style="filled,dashed"];
  s0 -> s1;
  s0 -> s2;
  s1 -> s3;
  s2 -> s4;
  s2 -> s5;
  s3 -> s5;
}
)");
}

}  // namespace
