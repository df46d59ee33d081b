// Scopes with the lock, and without it.
#pragma once

#include <os/annotations.hpp>
#include <os/mutex.hpp>

namespace jobpool::os {

class SCOPED_CAPABILITY Lock {
 public:
  explicit Lock(Mutex& mutex) ACQUIRE(mutex) : mutex_(mutex) { mutex_.Lock(); }
  ~Lock() RELEASE() { mutex_.Unlock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  Mutex& mutex_;
};

// The same, with Mutex::LockPromptly.
class SCOPED_CAPABILITY PromptLock {
 public:
  explicit PromptLock(Mutex& mutex) ACQUIRE(mutex) : mutex_(mutex) { mutex_.LockPromptly(); }
  ~PromptLock() RELEASE() { mutex_.Unlock(); }
  PromptLock(const PromptLock&) = delete;
  PromptLock& operator=(const PromptLock&) = delete;

 private:
  Mutex& mutex_;
};

// Lets go of a held lock for a scope. Whatever was read under it is stale afterwards.
class SCOPED_CAPABILITY Unlocked {
 public:
  // If `prompt`, the scope ends with LockPromptly.
  explicit Unlocked(Mutex& mutex, bool prompt = false) RELEASE(mutex)
      : mutex_(mutex), prompt_(prompt) {
    mutex_.Unlock();
  }
  ~Unlocked() RELEASE() NO_THREAD_SAFETY_ANALYSIS {
    prompt_ ? mutex_.LockPromptly() : mutex_.Lock();
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  Mutex& mutex_;
  const bool prompt_;
};

}  // namespace jobpool::os
