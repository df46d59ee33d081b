#include <asio/post.hpp>
#include <asio/thread_pool.hpp>

#include <future>
#include <utility>

#include "harness/countdown.hpp"
#include "harness/push_loads.hpp"
#include "harness/result_loads.hpp"

namespace bench {
namespace {

class AsioPool : public Countdown {
 public:
  explicit AsioPool(const Load& load) : pool_(load.workers) {}

  void Push(std::invocable auto job) { asio::post(pool_, Counted(job)); }

 private:
  asio::thread_pool pool_;
};

// A bare packaged_task allocates less than asio::use_future does.
Figures Futures(const Load& load) {
  asio::thread_pool pool(load.workers);
  const auto submit = [&](ValueJob job) {
    std::packaged_task<std::size_t()> task(job);
    auto future = task.get_future();
    asio::post(pool, [task = std::move(task)]() mutable { task(); });
    return future;
  };
  return SubmitAndGet(load, submit, [](auto& future) { return future.get(); });
}

}  // namespace

std::map<std::string, Runners> Variants() {
  return {{"", PushRunners<AsioPool>({{Method::kFutures, Futures}})}};
}

}  // namespace bench
