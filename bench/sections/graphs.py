"""Parallel tasks against oneTBB, and graphs against Taskflow."""

from dataclasses import replace
from pathlib import Path

from driver import pools, report, simulated
from driver.bench import Bench
from driver.pools import TASKFLOW, TBB
from driver.report import at_most, number

from .simulation import LEVEL_OR_AHEAD

JOBPOOL = replace(pools.JOBPOOL, program="bench_graphs")

# Each load, and the speed that it should have against the peer.
TASKS = {"fib-when-all": 3.0, "fib-awaits": 0.5}
EMPTY_GRAPHS = {"graph-chain": 1.2, "graph-wavefront": 1.2}
PACKAGES = "graph-packages"
SIMULATED = "graph-simulated"
TIMED = (*TASKS, *EMPTY_GRAPHS, PACKAGES)
LOADS = (*TIMED, SIMULATED)

STEP_BYTES = 128
JOB_BYTES = 16
DPKG_STATUS = Path("/var/lib/dpkg/status")


def graphs(bench: Bench) -> None:
    """parallel tasks against `tbb::task_group`, and Graph against Taskflow"""
    workers = bench.describe("graph-chain")["workers"]
    report.paragraph(
        f"Times are for a whole recursion or for each step, with {workers} threads working."
        " Those of oneTBB include the calling thread."
    )
    for load in bench.loads(*TASKS):
        tasks(bench, load)
    for load in bench.loads(*EMPTY_GRAPHS):
        empty_graph(bench, load)
    if bench.loads(PACKAGES):
        packages(bench)
    if bench.loads(SIMULATED):
        simulated_wavefront(bench)


def tasks(bench: Bench, load: str) -> None:
    outcome = bench.race(load, [JOBPOOL, TBB])
    ours, theirs = (outcome.of(pool) / 1e6 for pool in (JOBPOOL, TBB))
    bench.card.speed(f"{load}: speed against `tbb::task_group`", ours, theirs, "ms", TASKS[load])
    for pool in bench.pools(JOBPOOL, TBB):
        time, memory = outcome.of(pool) / 1e6, outcome.of(pool, "peak_kib")
        bench.card.remark(f"{load}: {pool.name}", f"{number(time, 'ms')}, {number(memory, 'KiB')}")
    if bench.pools(JOBPOOL):
        label = f"{load}: peak memory with ten times the leaves"
        tenth = bench.contest(label, {"": bench.measure(JOBPOOL, load, scale=0.1)})
        large, small = outcome.of(JOBPOOL, "peak_kib"), tenth.of("", "peak_kib")
        bench.card.ratio(label, large, small, "KiB", at_most(1.1))


def empty_graph(bench: Bench, load: str) -> None:
    card = bench.card
    outcome = bench.race(load, [JOBPOOL, TASKFLOW])
    for figure, what in (("build_ns", "building"), ("ns", "running")):
        ours, theirs = outcome.of(JOBPOOL, figure), outcome.of(TASKFLOW, figure)
        card.speed(f"{load}: {what} against Taskflow", ours, theirs, "ns", EMPTY_GRAPHS[load])
    for pool in bench.pools(JOBPOOL, TASKFLOW):
        build, run, size = (outcome.of(pool, name) for name in ("build_ns", "ns", "step_bytes"))
        figures = f"{number(build, 'ns')} + {number(run, 'ns')}, {number(size, 'bytes')}"
        card.remark(f"{load}: {pool.name}", figures)
    if not bench.pools(JOBPOOL):
        return
    beside_job = outcome.of(JOBPOOL, "step_bytes") - JOB_BYTES
    card.value(f"{load}: a step beside its job", beside_job, at_most(STEP_BYTES, "bytes"))
    larger = bench.contest(f"{load}, larger", {"": bench.measure(JOBPOOL, load, scale=10)})
    for figure, what, unit in (
        ("build_ns", "building", "ns"),
        ("ns", "running", "ns"),
        ("step_bytes", "memory", "bytes"),
    ):
        label = f"{load}: {what} for each step, with ten times the steps"
        card.ratio(label, larger.of("", figure), outcome.of(JOBPOOL, figure), unit, at_most(1.25))


def packages(bench: Bench) -> None:
    if not DPKG_STATUS.exists():
        report.paragraph(f"{PACKAGES} is not measured, for want of {DPKG_STATUS}.")
        return
    outcome = bench.race(PACKAGES, [JOBPOOL, TASKFLOW])
    ours, theirs = outcome.of(JOBPOOL), outcome.of(TASKFLOW)
    bench.card.ratio(f"{PACKAGES}: speed against Taskflow", ours, theirs, "ns", LEVEL_OR_AHEAD)
    for pool in bench.pools(JOBPOOL, TASKFLOW):
        time, steps, edges = (outcome.of(pool, name) for name in ("ns", "steps", "dependencies"))
        figures = f"{number(time, 'ns')}; {number(steps, 'steps')}, {number(edges, 'dependencies')}"
        bench.card.remark(f"{PACKAGES}: {pool.name}", figures)


def simulated_wavefront(bench: Bench) -> None:
    chosen = bench.pools(simulated.JOBPOOL, simulated.TASKFLOW)
    if not chosen or "clang" in bench.build.describe():
        report.paragraph(f"{SIMULATED} is not measured: it needs g++ on x86-64 Linux.")
        return
    row = simulated.WAVEFRONT
    outcome = simulated.Machine(bench.build, bench.rounds, at_once=1).run([row], chosen)[row]
    ours, theirs = outcome.of(simulated.JOBPOOL), outcome.of(simulated.TASKFLOW)
    bench.card.ratio(f"simulated {row}: speed against Taskflow", ours, theirs, "ns", LEVEL_OR_AHEAD)
    for pool in chosen:
        share = number(outcome.of(pool, simulated.SHARE), "%")
        bench.card.remark(f"simulated {row}: {pool.name}'s time in steps", share)
