"""The loads of other sections on which the pool's own cost for each job decides the time."""

from driver.bench import Bench
from driver.pools import SERIAL
from driver.real_loads import JOBS_FROM_JOBS

from . import lanes, real_work, results, timers


def overhead(bench: Bench) -> None:
    """only the targets on short futures, keys, priorities, lanes, recursion and delayed pushes"""
    if bench.loads("futures"):
        results.futures(bench)
    for name in bench.loads(*lanes.THROUGHPUTS):
        lanes.throughput(bench, name)
    for load in JOBS_FROM_JOBS:
        if bench.loads(load.name):
            peers = dict.fromkeys(peer for goal in load.goals for peer in goal.against)
            real_work.judge(bench, load, bench.race(load.name, [*load.ours, *peers, SERIAL]))
    for name in bench.loads(*timers.ENDINGS):
        timers.against_asio(bench, name, timers.PUSHING)
