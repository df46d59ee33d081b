"""jobpool against itself at the revision that --against names."""

from driver import pools
from driver.bench import Bench
from driver.pools import ELASTIC, FLOODS, JOBPOOL, PUSH_MANY, Pool
from driver.real_loads import REAL_LOADS
from driver.report import at_most

from . import algorithms, compose, graphs, lanes, results, timers

# The figures that are times, with their units and what a row calls them.
TIMES = {
    "ns": ("ns", "time"),
    "push_ns": ("ns", "time to push"),
    "ms": ("ms", "time"),
    "p50_ns": ("ns", "p50"),
    "p99_ns": ("ns", "p99"),
    "cpu_ns": ("ns", "CPU"),
}

# Every timed load, with the ways in which jobpool runs it.
WAYS: dict[str, tuple[Pool, ...]] = {
    **{load.name: load.ours for load in REAL_LOADS},
    **{load: (JOBPOOL, *(pools.VARIANTS if load in FLOODS else ())) for load in pools.TEN_LOADS},
    **{load: (JOBPOOL,) for load in results.LOADS},
    **{load: (lanes.JOBPOOL,) for load in lanes.RACES},
    **{load: (timers.JOBPOOL,) for load in timers.LOADS},
    **{load: (compose.JOBPOOL,) for load in compose.LOADS},
    **{load: (compose.JOBPOOL, compose.HELPED) for load in compose.STAGES},
    **{load: (graphs.JOBPOOL,) for load in graphs.TIMED},
    **{load: (algorithms.JOBPOOL,) for load in algorithms.LOADS},
    "push-cost": (JOBPOOL, PUSH_MANY),
    "lifecycle": (JOBPOOL,),
    "cold": (ELASTIC,),
}


def compare(bench: Bench) -> None:
    """every timed load on jobpool and on the revision of --against, with no peers"""
    for load in bench.loads(*WAYS):
        if comparable := [pool for pool in WAYS[load] if bench.twin(pool)]:
            bench.race(load, comparable)


def judge(bench: Bench) -> None:
    """Adds the rows for the races that the revision has run since the last call."""
    for race in bench.rematches:
        # A flood may lose a fifth of its speed to what makes real work faster.
        target = at_most(1.25 if race.load in FLOODS else 1.05)
        measured = race.outcome.medians[race.now.name] | race.outcome.medians[race.then.name]
        for figure in [figure for figure in TIMES if figure in measured] or ["ns"]:
            unit, what = TIMES[figure]
            label = f"{race.title}: {what} of {race.now.name} against {race.then.name}"
            now, then = (race.outcome.of(pool, figure) for pool in (race.now, race.then))
            bench.card.ratio(label, now, then, unit, target)
    bench.rematches.clear()
