// Lock annotations, which clang's -Wthread-safety checks.
#pragma once

#if defined(__clang__)
#define JOBPOOL_ANNOTATE(x) __attribute__((x))
#else
#define JOBPOOL_ANNOTATE(x)
#endif

#define CAPABILITY(kind) JOBPOOL_ANNOTATE(capability(kind))
#define SCOPED_CAPABILITY JOBPOOL_ANNOTATE(scoped_lockable)
#define GUARDED_BY(mutex) JOBPOOL_ANNOTATE(guarded_by(mutex))
#define REQUIRES(...) JOBPOOL_ANNOTATE(requires_capability(__VA_ARGS__))
#define EXCLUDES(...) JOBPOOL_ANNOTATE(locks_excluded(__VA_ARGS__))
#define ACQUIRE(...) JOBPOOL_ANNOTATE(acquire_capability(__VA_ARGS__))
#define RELEASE(...) JOBPOOL_ANNOTATE(release_capability(__VA_ARGS__))
#define ASSERT_HELD(...) JOBPOOL_ANNOTATE(assert_capability(__VA_ARGS__))
#define RETURN_CAPABILITY(mutex) JOBPOOL_ANNOTATE(lock_returned(mutex))
#define NO_THREAD_SAFETY_ANALYSIS JOBPOOL_ANNOTATE(no_thread_safety_analysis)
