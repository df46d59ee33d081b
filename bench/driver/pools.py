"""The contestants."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pool:
    name: str
    program: str
    variant: str = ""
    bounded: bool = True
    sleeps: bool = True  # its workers sleep between the jobs of a trickle, and must be woken
    note: str = ""


JOBPOOL = Pool("jobpool", "bench_jobpool", note="waits with `WaitIdle`")
WAIT_COUNT = Pool("wait-count", "bench_jobpool", "wait-count", note="jobpool with `JobDone`")
ELASTIC = Pool("elastic", "bench_jobpool", "elastic", note="jobpool, lazy and warm")
PUSH_MANY = Pool("push-many", "bench_jobpool", "push-many", note="jobpool, 256 jobs a `PushMany`")
VARIANTS = (WAIT_COUNT, ELASTIC, PUSH_MANY)

MUTEX = Pool("mutex", "bench_mutex", note="a deque, a mutex and condition variables")
MOODYCAMEL = Pool(
    "moodycamel", "bench_moodycamel", bounded=False, note="`BlockingConcurrentQueue` with tokens"
)
TBB = Pool(
    "oneTBB",
    "bench_tbb",
    bounded=False,
    sleeps=False,
    note="`task_arena::enqueue`; its workers spin between the jobs of a trickle",
)
ASIO = Pool("Asio", "bench_asio", bounded=False, note="`post` to a `thread_pool`")
TASKFLOW = Pool("Taskflow", "bench_taskflow", bounded=False, note="`silent_async`")
FOLLY = Pool(
    "folly",
    "bench_folly",
    bounded=False,
    note="`CPUThreadPoolExecutor` on a `ThrottledLifoSem` queue, with jemalloc",
)
CPP_PEERS = (MUTEX, MOODYCAMEL, TBB, ASIO, TASKFLOW, FOLLY)

GRPOOL = Pool(
    "grpool",
    "bench_grpool",
    sleeps=False,
    note="Go: a job may run on the thread that pushed it, and a sleeping job holds no thread",
)

# These take part only in the real work.
HELPED = Pool("helped", "bench_forks", "helped", note="jobpool with `callers_help`")
OPENMP = Pool("OpenMP", "bench_openmp", note="tasks and loops; the caller is one of the workers")
TBB_ENQUEUE = Pool("oneTBB-enqueue", "bench_tbb", "enqueue", note="`task_arena::enqueue`")

ON_TEN_LOADS = (JOBPOOL, *VARIANTS, *CPP_PEERS, GRPOOL)
SELECTABLE = (*ON_TEN_LOADS, HELPED, OPENMP, TBB_ENQUEUE)

# Yardsticks and probes, which --pools does not filter.
THREADS = Pool("threads", "bench_no_pool")
SERIAL = Pool("serial", "bench_no_pool", "serial", note="the same code on one thread, with no pool")
RESOURCES = Pool("resources", "bench_resources")
SCALING = Pool("scaling", "bench_scaling")

FLOODS = ("tiny", "narrow", "crowd", "producers")
WORK_LOADS = ("cpu", "short-io", "blocking", "mixed")
TEN_LOADS = (*FLOODS, *WORK_LOADS, "round-trip", "trickle")
