// Where exceptions go when there is no future or batch to take them (P8).
#include <algorithm>

#include "api/fixtures.hpp"

namespace jobpool::test {
namespace {

TEST_CASE("P8: whatever a job throws reaches on_error once, and the worker lives") {
  ErrorLog errors;
  Pool pool({.workers = 1, .on_error = errors.Hook()});
  pool.JobQueue().Push(Throw{"plain"});
  pool.JobQueue().Push(VoidJob([] { throw 42; }));
  pool.JobQueue().Push(Throw{"timed"}, {.start_by = kDistant});
  CHECK(pool.Submit(Return{1}).Get() == 1);
  CHECK(errors.Items() == Strings{"plain", "42", "timed"});
  CHECK(pool.Stats().failed == 3);
}

TEST_CASE("P8: with no on_error, each exception is one line on stderr") {
  const std::string text = StderrOf([] {
    Pool pool(1, 4);
    pool.JobQueue().Push(Throw{"100%s sure\nof this"});
    pool.JobQueue().Push(VoidJob([] { throw 42; }));
  });
  CHECK(text.find("100%s sure") != std::string::npos);
  CHECK(std::ranges::count(text, '\n') == 2);
}

TEST_CASE("P8: an on_error that throws is called once, and kills no worker") {
  int calls = 0;
  const std::string text = StderrOf([&] {
    Pool pool({.workers = 1, .on_error = [&](const std::exception_ptr&) {
                 ++calls;
                 Throw{"from the hook"}();
               }});
    pool.JobQueue().Push(Throw{"from the job"});
    CHECK(pool.Submit(Return{1}).Get() == 1);
  });
  CHECK(calls == 1);
  CHECK(text.find("from the hook") != std::string::npos);
}

TEST_CASE("P8: what the other hooks throw reaches on_error") {
  ErrorLog errors;
  Pool pool({.workers = 1,
             .on_error = errors.Hook(),
             .on_worker_start = [](std::size_t) { Throw{"start"}(); },
             .on_worker_stop = [](std::size_t) { Throw{"stop"}(); },
             .on_job_end = [](const JobEnd&) { Throw{"end"}(); }});
  CHECK(pool.Submit(Return{1}).Get() == 1);
  CHECK(pool.Release() == Status::kOk);
  CHECK(errors.Items() == Strings{"start", "end", "stop"});
}

}  // namespace
}  // namespace jobpool::test
