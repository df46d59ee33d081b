"""Futures, batches, pipelines and loops, against their counterparts."""

import math

from driver import report
from driver.bench import Bench
from driver.pools import ASIO, FOLLY, JOBPOOL, TASKFLOW, TBB
from driver.report import Target, at_most, number, speedup

PIPELINES = ("pipeline-2us", "pipeline-200us")
LOOPS = ("foreach-even", "foreach-skewed")
LOADS = ("futures", "batch", *PIPELINES, *LOOPS)
LARGE_WINDOW = 512


def results(bench: Bench) -> None:
    """futures, Batch, Pipeline and ForEach against their counterparts"""
    workers = bench.describe("futures")["workers"]
    report.paragraph(
        f"Times are per job, with {workers} threads working. oneTBB's include the calling thread."
    )
    if bench.loads("futures"):
        futures(bench)
    if bench.loads("batch"):
        against_tbb(bench, "batch", "batch: speed against `tbb::task_group`", speedup(1))
    for load in bench.loads(*PIPELINES):
        pipeline(bench, load)
    for load in bench.loads(*LOOPS):
        against_tbb(bench, load, f"{load}: time against `tbb::parallel_for`", at_most(1.1))


def futures(bench: Bench) -> None:
    among = (JOBPOOL, TASKFLOW, FOLLY, ASIO)
    outcome = bench.race("futures", among)
    peer, best = outcome.best((TASKFLOW, FOLLY))
    label = f"futures: speed against {peer}"
    bench.card.ratio(label, outcome.of(JOBPOOL), best, "ns", speedup(2))
    for pool in bench.pools(*among):
        bench.card.remark(f"futures: {pool.name}", number(outcome.of(pool), "ns"))


def pipeline(bench: Bench, load: str) -> None:
    windows = {LARGE_WINDOW: ""}
    default = bench.contest(f"{load}, window", {"": bench.measure(JOBPOOL, load)}, rounds=1)
    if math.isfinite(window := default.of("", "window")):
        windows[int(window)] = " (the default)"
    for size, remark in windows.items():
        label = f"{load}, window {size}{remark}: speed against `tbb::parallel_pipeline`"
        against_tbb(bench, load, label, speedup(1), f"--window={size}")


def against_tbb(bench: Bench, load: str, label: str, target: Target, *flags: str) -> None:
    outcome = bench.race(load, [JOBPOOL, TBB], *flags, title=" ".join([load, *flags]))
    if bench.pools(TBB):
        bench.card.ratio(label, outcome.of(JOBPOOL), outcome.of(TBB), "ns", target)
    else:
        bench.card.remark(" ".join([load, *flags]), number(outcome.of(JOBPOOL), "ns"))
