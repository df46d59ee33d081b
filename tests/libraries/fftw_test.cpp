// FFTW on the pool.
#include <fftw3.h>

#include <cmath>
#include <cstddef>
#include <vector>

#include "libraries/situations.hpp"

namespace jobpool::test {
namespace {

void RunFftw(void* (*work)(char*), char* jobs, std::size_t size, int count, void* pool) {
  std::vector<char> done(static_cast<std::size_t>(count));
  const auto run = [&](std::size_t i) {
    if (done[i] == 0) work(jobs + i * size);
    done[i] = 1;
  };
  try {
    jobpool::For(*static_cast<jobpool::Pool*>(pool), 0, done.size(), run);
  } catch (const jobpool::Error&) {  // The pool was closed or cancelled.
    for (std::size_t i = 0; i < done.size(); ++i) run(i);
  }
}

TEST_CASE("FFTW gives the same bytes on the pool as on its own threads") {
  constexpr int kSide = 256;
  constexpr std::size_t kPoints = std::size_t{kSide} * kSide;
  REQUIRE(fftw_init_threads() != 0);
  fftw_plan_with_nthreads(kLibraryThreads);
  fftw_complex* const in = fftw_alloc_complex(kPoints);
  fftw_complex* const out = fftw_alloc_complex(kPoints);
  fftw_plan plan = fftw_plan_dft_2d(kSide, kSide, in, out, FFTW_FORWARD, FFTW_ESTIMATE);
  const auto transform = [&] {
    for (std::size_t i = 0; i < kPoints; ++i) {
      in[i][0] = std::sin(static_cast<double>(i));
      in[i][1] = out[i][0] = out[i][1] = 0;
    }
    fftw_execute(plan);
    return BytesOf(out, kPoints);
  };
  CheckEverySituation(transform(), [&](Pool& pool) {
    fftw_threads_set_callback(RunFftw, &pool);
    return transform();
  });
  fftw_threads_set_callback(nullptr, nullptr);
  fftw_destroy_plan(plan);
  fftw_free(in);
  fftw_free(out);
  fftw_cleanup_threads();
}

}  // namespace
}  // namespace jobpool::test
