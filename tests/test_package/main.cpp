#include <jobpool/jobpool.hpp>

#include <cstdio>

int main() {
  jobpool::Pool pool;
  const int answer = pool.Submit([] { return 6 * 7; }).Get();
  std::printf("jobpool %s says %d\n", JOBPOOL_VERSION, answer);
  return answer == 42 ? 0 : 1;
}
