// Eigen's tensors on the pool.
#define EIGEN_USE_THREADS
#include <unsupported/Eigen/CXX11/Tensor>

#include <cmath>
#include <cstddef>
#include <functional>
#include <utility>

#include "libraries/situations.hpp"

namespace jobpool::test {
namespace {

struct EigenPool final : Eigen::ThreadPoolInterface {
  struct Job {
    void operator()() const { work(); }
    void OnDropped(jobpool::Status /*why*/) const noexcept { work(); }
    std::function<void()> work;
  };
  EigenPool(jobpool::Pool& on, int count) : pool(on), threads(count) {}
  void Schedule(std::function<void()> work) override {
    if (const Job job{std::move(work)}; pool.Push(job) != jobpool::Status::kOk) job();
  }
  int NumThreads() const override { return threads; }
  int CurrentThreadId() const override {
    const auto index = pool.WorkerIndex();
    return index && std::cmp_less(*index, threads) ? static_cast<int>(*index) : -1;
  }
  jobpool::Pool& pool;
  int threads;
};

// A product of matrices has a scheduler of its own, and the rest go through a parallel loop.
Bytes MultiplyTensors(const Eigen::ThreadPoolDevice& device) {
  constexpr int kSide = 128;
  Eigen::Tensor<float, 2> input(kSide, kSide);
  for (int i = 0; i < kSide * kSide; ++i) input(i) = std::sin(static_cast<float>(i));
  Eigen::Tensor<float, 2> product(kSide, kSide);
  const Eigen::array<Eigen::IndexPair<int>, 1> inner = {Eigen::IndexPair<int>(1, 0)};
  product.device(device) = input.contract(input, inner);
  input.device(device) = product.tanh();
  return BytesOf(input.data(), std::size_t{kSide} * kSide);
}

TEST_CASE("Eigen gives the same bytes on the pool as on its own threads") {
  Eigen::ThreadPool own(kLibraryThreads);
  CheckEverySituation(MultiplyTensors({&own, own.NumThreads()}), [](Pool& pool) {
    EigenPool eigen_pool(pool, 4);
    const Eigen::ThreadPoolDevice device(&eigen_pool, eigen_pool.NumThreads());
    CHECK(eigen_pool.CurrentThreadId() < 4);
    return MultiplyTensors(device);
  });
}

}  // namespace
}  // namespace jobpool::test
