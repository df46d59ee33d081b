#include <jobpool/opentelemetry.hpp>

#include <doctest/doctest.h>
#include <opentelemetry/trace/default_span.h>
#include <opentelemetry/trace/scope.h>
#include <opentelemetry/trace/tracer.h>

#include <chrono>
#include <cstdint>
#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>
#include <jobpool/testing.hpp>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "support/sync.hpp"

namespace jobpool::test {
namespace {

using namespace std::chrono_literals;
namespace nostd = opentelemetry::nostd;
namespace trace = opentelemetry::trace;
using Paths = std::multiset<std::string>;

struct PathSpan : trace::DefaultSpan {
  explicit PathSpan(std::string own)
      : DefaultSpan(trace::SpanContext::GetInvalid()), path(std::move(own)) {}
  std::string path;
};

// The API has no tracer that records. Like the SDK's, this one makes the active span the parent. It
// notes each span as the names from its root down, such as "/request/job".
class PathTracer : public trace::Tracer {
 public:
  using Tracer::StartSpan;
  nostd::shared_ptr<trace::Span> StartSpan(
      nostd::string_view name, const opentelemetry::common::KeyValueIterable& /*attributes*/,
      const trace::SpanContextKeyValueIterable& /*links*/,
      const trace::StartSpanOptions& /*options*/) noexcept override {
    const nostd::shared_ptr<trace::Span> active = GetCurrentSpan();
    const auto* parent = dynamic_cast<const PathSpan*>(active.get());
    std::string path = parent != nullptr ? parent->path : "";
    path.append("/").append(name.data(), name.size());
    const std::lock_guard lock(mutex_);
    paths_.insert(path);
    return nostd::shared_ptr<trace::Span>(new PathSpan(path));
  }
  void ForceFlushWithMicroseconds(std::uint64_t /*timeout*/) noexcept override {}
  void CloseWithMicroseconds(std::uint64_t /*timeout*/) noexcept override {}

  Paths paths() {
    const std::lock_guard lock(mutex_);
    return paths_;
  }

 private:
  std::mutex mutex_;
  Paths paths_;
};

struct WithTracer {
  trace::Scope Enter(const char* name) { return {tracer->StartSpan(name)}; }
  auto JobWithSpan(const char* name) {
    return [this, name] { const trace::Scope scope = Enter(name); };
  }

  const ContextHooks hooks = OpenTelemetryContext();
  const std::unique_ptr<PathTracer> tracer = std::make_unique<PathTracer>();
};

TEST_CASE_FIXTURE(WithTracer, "opentelemetry: jobs, retries and continuations have their parents") {
  TestClock clock;
  Pool pool({.workers = 2, .context = hooks, .clock = &clock});
  int attempts = 0;
  const auto flaky = [&] {
    const trace::Scope scope = Enter("attempt");
    if (++attempts < 3) throw std::runtime_error("again");
    pool.Push(JobWithSpan("inner"));
  };
  Future<void> future;
  {
    const trace::Scope scope = Enter("a");
    pool.Push(JobWithSpan("job"), {.start_after = 1min});
    future = pool.Submit(Retry(flaky, {.first_delay = 1s}));
  }
  {
    const trace::Scope scope = Enter("b");
    future = std::move(future).Then(JobWithSpan("then"));
  }
  pool.Push(JobWithSpan("unrelated"), {.start_after = 2min});
  clock.Advance(1h);
  CHECK(tracer->paths() == Paths{"/a", "/a/job", "/a/attempt", "/a/attempt", "/a/attempt",
                                 "/a/attempt/inner", "/b", "/b/then", "/unrelated"});
}

TEST_CASE_FIXTURE(WithTracer, "opentelemetry: a stolen fork's parent is the span of its ForkJoin") {
  Pool pool({.workers = 3, .context = hooks});
  Latch on_three_threads(3);
  const auto fork = [&] {
    const trace::Scope scope = Enter("fork");
    on_three_threads.ArriveAndWait();
  };
  const trace::Scope request = Enter("a");
  pool.Push([&] {
    const trace::Scope scope = Enter("job");
    ForkJoin(pool, fork, fork, fork);
  });
  pool.WaitIdle();
  CHECK(tracer->paths() == Paths{"/a", "/a/job", "/a/job/fork", "/a/job/fork", "/a/job/fork"});
}

TEST_CASE_FIXTURE(WithTracer, "opentelemetry: a job that its waiter runs leaves the Scope alone") {
  Pool pool({.workers = 1, .context = hooks});
  pool.Push([&] {
    const Future<void> earlier = pool.Submit(JobWithSpan("earlier"));
    const trace::Scope outer = Enter("outer");
    {
      const trace::Scope inner = Enter("inner");
      earlier.Wait();
      Enter("after_wait");
    }
    Enter("after_inner");
  });
  pool.WaitIdle();
  CHECK(tracer->paths() == Paths{"/earlier", "/outer", "/outer/inner", "/outer/inner/after_wait",
                                 "/outer/after_inner"});
}

TEST_CASE_FIXTURE(WithTracer, "opentelemetry: a task takes its Scopes to another thread") {
  Pool first({.workers = 1, .context = hooks});
  Pool second({.workers = 1, .context = hooks});
  const auto task = [&]() -> Task<> {
    const trace::Scope outer = Enter("task");
    {
      const trace::Scope inner = Enter("step");
      co_await ResumeOn(second);
      Enter("resumed");
    }
    Enter("after_step");
  };
  second.Pause();
  {
    const trace::Scope scope = Enter("a");
    first.Push(task);
  }
  first.Submit(JobWithSpan("meanwhile")).Get();
  second.Resume();
  first.WaitIdle();
  second.Submit(JobWithSpan("later")).Get();
  CHECK(tracer->paths() == Paths{"/a", "/a/task", "/a/task/step", "/a/task/step/resumed",
                                 "/a/task/after_step", "/meanwhile", "/later"});
}

TEST_CASE_FIXTURE(WithTracer, "opentelemetry: a token detaches the later ones, and only once") {
  using opentelemetry::context::RuntimeContext;
  const trace::Scope scope = Enter("a");
  const auto token = RuntimeContext::Attach(RuntimeContext::SetValue("key", true));
  const trace::Scope later = Enter("later");
  CHECK(RuntimeContext::Detach(*token));
  CHECK_FALSE(RuntimeContext::Detach(*token));
  Enter("next");
  CHECK(tracer->paths() == Paths{"/a", "/a/later", "/a/next"});
}

TEST_CASE_FIXTURE(WithTracer, "opentelemetry: a thread may push after its stack is destroyed") {
  struct PushesLast {
    ~PushesLast() { pool.Push(test.JobWithSpan("last")); }
    WithTracer& test;
    Pool& pool;
  };
  Pool pool({.workers = 1, .context = hooks});
  const trace::Scope scope = Enter("a");
  std::thread([&, stack = hooks.capture()] {
    static thread_local const PushesLast last{*this, pool};
    hooks.install(stack);
  }).join();
  pool.WaitIdle();
  CHECK(tracer->paths() == Paths{"/a", "/last"});
}

// This is the recipe of docs/recipes.md.
TEST_CASE("Trace a request through its jobs") {
  const auto tracer = std::make_unique<PathTracer>();
  const auto store = [] {};

  jobpool::Pool pool({.context = jobpool::OpenTelemetryContext()});
  const auto handle = [&](const std::string& route) {
    const opentelemetry::trace::Scope request(tracer->StartSpan(route));
    pool.Push([&] {
      const opentelemetry::trace::Scope child(tracer->StartSpan("store"));
      store();
    });
  };

  const auto serve = [&](const std::string& client) {
    for (int number = 0; number < 500; ++number) handle(client + std::to_string(number));
  };
  std::thread other(serve, "a");
  serve("b");
  other.join();
  pool.WaitIdle();
  Paths expected;
  for (const std::string root : {"/a", "/b"}) {
    for (int number = 0; number < 500; ++number) {
      expected.insert({root + std::to_string(number), root + std::to_string(number) + "/store"});
    }
  }
  CHECK(tracer->paths() == expected);
}

}  // namespace
}  // namespace jobpool::test
