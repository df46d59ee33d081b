"""The real-work loads: who runs each, and how fast jobpool should be."""

from dataclasses import dataclass, replace

from . import pools
from .pools import FOLLY, HELPED, MOODYCAMEL, OPENMP, TBB_ENQUEUE, Pool

JOBPOOL = replace(pools.JOBPOOL, note="the caller only waits")
UNHELPED = replace(JOBPOOL, program=HELPED.program)  # the same column, from the other program
HELPED_STREAM = replace(HELPED, program="bench_compose")
TBB = replace(pools.TBB, note="`task_group` and the algorithms; the caller is one of the workers")
TASKFLOW = replace(pools.TASKFLOW, note="`silent_async`, `TaskGroup` and the algorithms")

CONTESTANTS = (JOBPOOL, HELPED, TBB, OPENMP, TBB_ENQUEUE, TASKFLOW, MOODYCAMEL, FOLLY)

CALLER_WAITS = (TBB_ENQUEUE, TASKFLOW, MOODYCAMEL, FOLLY)
EVERY_PEER = (TBB, OPENMP, *CALLER_WAITS)
FORKING_PEERS = (TBB, OPENMP, TASKFLOW)
NOT_OPENMP = (TBB, TASKFLOW)  # it has neither a sort nor a pipeline


@dataclass(frozen=True)
class Goal:
    """The least speed of `ours` against the best of some peers. With no speed it is a figure."""

    ours: Pool
    against: tuple[Pool, ...]
    speed: float | None = None


@dataclass(frozen=True)
class RealLoad:
    name: str
    caption: str
    unit: str  # what one time is for
    peers: tuple[Pool, ...]
    goals: tuple[Goal, ...]

    @property
    def ours(self) -> tuple[Pool, ...]:
        """The ways in which jobpool runs it. The last gives the headline figure."""
        return tuple(dict.fromkeys(goal.ours for goal in self.goals))


def jobs(name: str, caption: str) -> RealLoad:
    # Once a few tasks are queued, OpenMP calls a new one on the spot, which no push may do.
    goal = Goal(JOBPOOL, (TBB, *CALLER_WAITS), 1)
    return RealLoad(name, caption, "job", EVERY_PEER, (goal,))


def rounds(name: str, caption: str) -> RealLoad:
    goals = (Goal(JOBPOOL, CALLER_WAITS, 1), Goal(HELPED, (TBB,), 1))
    return RealLoad(name, caption, "round", EVERY_PEER, goals)


def loops(name: str, caption: str, speed: float, openmp: float = 0.8) -> RealLoad:
    goals = (Goal(UNHELPED, (TBB,)), Goal(HELPED, (TBB,), speed), Goal(HELPED, (OPENMP,), openmp))
    return RealLoad(name, caption, "loop", FORKING_PEERS, goals)


def algorithm(
    name: str, caption: str, speed: float, peers: tuple[Pool, ...] = FORKING_PEERS
) -> RealLoad:
    goals = (Goal(UNHELPED, (TBB,)), Goal(HELPED, (TBB,), speed))
    return RealLoad(name, caption, "pass", peers, goals)


def from_jobs(
    name: str, caption: str, unit: str, speed: float, peers: tuple[Pool, ...]
) -> RealLoad:
    return RealLoad(name, caption, unit, peers, (Goal(JOBPOOL, (TBB,), speed),))


JOBS_FROM_JOBS = (
    from_jobs("spawning", "Jobs that push two more", "job", 0.85, EVERY_PEER),
    from_jobs("nested", "Nested batches", "pass", 0.8, FORKING_PEERS),
    from_jobs("fib-futures", "Fibonacci by futures", "pass", 1, (TBB,)),
)

REAL_LOADS = (
    jobs("stream-100ns", "Pushing jobs of 100 ns"),
    jobs("stream-250ns", "Pushing jobs of 250 ns"),
    jobs("stream-500ns", "Pushing jobs of 500 ns"),
    jobs("stream-1us", "Pushing jobs of 1 µs"),
    jobs("stream-5us", "Pushing jobs of 5 µs"),
    rounds("rounds-8x1us", "Rounds of 8 jobs of 1 µs"),
    rounds("rounds-8x10us", "Rounds of 8 jobs of 10 µs"),
    rounds("rounds-64x1us", "Rounds of 64 jobs of 1 µs"),
    loops("loops-2000", "Loops of 2,000 square roots", 1.2, openmp=1),
    loops("loops-20000", "Loops of 20,000 square roots", 1),
    *JOBS_FROM_JOBS,
    algorithm("fib", "Fibonacci by forks", 8),
    algorithm("queens", "Twelve queens by forks", 4),
    algorithm("skynet", "Ten-way recursion by loops", 5, (TBB,)),
    algorithm("skynet-forks", "Ten-way recursion by forks", 5, (TBB,)),
    algorithm("quicksort", "Quicksort by forks", 1.1),
    algorithm("sort-random", "Sort, random", 1.1, NOT_OPENMP),
    algorithm("sort-sorted", "Sort, already sorted", 1.1, NOT_OPENMP),
    algorithm("sort-few", "Sort, few distinct", 1.1, NOT_OPENMP),
    algorithm("reduce", "Sum of doubles", 1),
    RealLoad(
        "pipeline",
        "Pipeline of 2 µs items",
        "item",
        NOT_OPENMP,
        (Goal(JOBPOOL, (TBB,)), Goal(HELPED_STREAM, (TBB,), 1)),
    ),
)
