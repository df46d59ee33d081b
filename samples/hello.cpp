// The smallest use of a pool: push jobs, and let the destructor wait for them.

#include <cstdio>
#include <jobpool/jobpool.hpp>

int main() {
  jobpool::Pool pool(4, 16);  // workers, queue capacity
  for (int i = 0; i < 10; ++i) {
    pool.JobQueue().Push([i] { std::printf("hello %d\n", i); });
  }
}
