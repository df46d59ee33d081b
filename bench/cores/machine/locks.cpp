// The C library's mutex, condition variable and semaphore. Its own are not instrumented, and call
// the real kernel.
#include <pthread.h>
#include <semaphore.h>

#include <limits>
#include <utility>

#include "machine/kernel.hpp"
#include "machine/memory.hpp"
#include "machine/scheduler.hpp"

namespace cores {
namespace {

// A mutex has the same three states as glibc's.
constexpr int kFree = 0;
constexpr int kHeld = 1;
constexpr int kHeldWithSleepers = 2;

// Each object keeps its state in its first words, which start as zero.
int& State(pthread_mutex_t* mutex) { return *reinterpret_cast<int*>(mutex); }
int& Signals(pthread_cond_t* condition) { return reinterpret_cast<int*>(condition)[0]; }
int& Waiters(pthread_cond_t* condition) { return reinterpret_cast<int*>(condition)[1]; }
int& Count(sem_t* semaphore) { return *reinterpret_cast<int*>(semaphore); }

void Lock(pthread_mutex_t* mutex) {
  Update(mutex);
  if (State(mutex) == kFree) {
    State(mutex) = kHeld;
    return;
  }
  while (true) {
    Update(mutex);
    if (std::exchange(State(mutex), kHeldWithSleepers) == kFree) return;
    SleepWhileEqual(&State(mutex), kHeldWithSleepers);
  }
}

void Unlock(pthread_mutex_t* mutex) {
  Update(mutex);
  if (std::exchange(State(mutex), kFree) == kHeldWithSleepers) Wake(mutex, 1);
}

void Signal(pthread_cond_t* condition, long most) {
  Read(condition);
  if (Waiters(condition) == 0) return;
  Update(condition);
  ++Signals(condition);
  Wake(condition, most);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  Lock(mutex);
  return 0;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  Unlock(mutex);
  return 0;
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  Update(condition);
  const int seen = Signals(condition);
  ++Waiters(condition);
  Unlock(mutex);
  SleepWhileEqual(&Signals(condition), seen);
  --Waiters(condition);
  Lock(mutex);
  return 0;
}

int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  Signal(condition, 1);
  return 0;
}

int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  Signal(condition, std::numeric_limits<long>::max());
  return 0;
}

int pthread_cond_destroy(pthread_cond_t* /*condition*/) noexcept { return 0; }

int sem_init(sem_t* semaphore, int /*shared*/, unsigned count) noexcept {
  Count(semaphore) = static_cast<int>(count);
  return 0;
}

int sem_post(sem_t* semaphore) noexcept {
  Update(semaphore);
  ++Count(semaphore);
  Wake(semaphore, 1);
  return 0;
}

int sem_wait(sem_t* semaphore) {
  for (Update(semaphore); Count(semaphore) == 0; Update(semaphore)) Sleep(semaphore);
  --Count(semaphore);
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

}  // namespace cores
