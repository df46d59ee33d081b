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
def one_cpu(bench: Bench) -> Iterator[None]:
    """Children inherit the affinity, and size their loads for it in spite of --cpus."""
    allowed, cpus = os.sched_getaffinity(0), bench.cpus
    os.sched_setaffinity(0, {max(allowed)})
    bench.cpus = None
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
        bench.cpus = cpus


@contextlib.contextmanager
def busy_neighbour(bench: Bench) -> Iterator[None]:
    """Keeps half of the CPUs busy."""
    cpus = bench.cpus or len(os.sched_getaffinity(0))
    with contextlib.ExitStack() as neighbours:
        for _ in range(max(1, cpus // 2)):
            neighbours.enter_context(children.child([sys.executable, "-c", BUSY_LOOP]))
        yield


def contention(bench: Bench) -> None:
    """pinned to one CPU, and beside a busy process, against the mutex pool"""
    for pool in bench.pools(JOBPOOL, MUTEX):
        bench.build.program(pool.program)  # while the compiler still has every CPU
    for setting, name in ((one_cpu, "on one CPU"), (busy_neighbour, "beside a busy process")):
        with setting(bench):
            for load in bench.loads("tiny", "narrow", "producers", "cpu", "round-trip"):
                title = f"{load} {name}"
                outcome = bench.race(load, [JOBPOOL, MUTEX], title=title, scale=0.2)
                ours, other = outcome.of(JOBPOOL), outcome.of(MUTEX)
                bench.card.ratio(f"{title}: speed against mutex", ours, other, "ns", speedup(1))
