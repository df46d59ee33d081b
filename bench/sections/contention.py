"""Whether spinning puts jobpool behind a plain mutex pool when CPUs are scarce."""

import contextlib
import os
import sys
from collections.abc import Iterator

from driver import children
from driver.bench import Bench
from driver.pools import JOBPOOL, MUTEX
from driver.report import speedup

# Ends by itself if the benchmark is killed.
BUSY_LOOP = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100000))"


@contextlib.contextmanager
def one_cpu() -> Iterator[None]:
    """Children inherit the affinity."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextlib.contextmanager
def busy_neighbour() -> Iterator[None]:
    with children.child([sys.executable, "-c", BUSY_LOOP]):
        yield


def contention(bench: Bench) -> None:
    """pinned to one CPU, and beside a busy process, against the mutex pool"""
    for pool in bench.pools(JOBPOOL, MUTEX):
        bench.build.program(pool.program)  # while the compiler still has every CPU
    for setting, name in ((one_cpu, "on one CPU"), (busy_neighbour, "beside a busy process")):
        with setting():
            for load in bench.loads("tiny", "narrow", "producers", "cpu", "round-trip"):
                title = f"{load} {name}"
                outcome = bench.race(load, [JOBPOOL, MUTEX], title=title, scale=0.2)
                ours, other = outcome.of(JOBPOOL), outcome.of(MUTEX)
                bench.card.ratio(f"{title}: speed against mutex", ours, other, "ns", speedup(1))
