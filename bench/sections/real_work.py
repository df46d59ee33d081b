"""Streams, rounds, loops, recursion, sorts and a pipeline, with as many workers as CPUs."""

from functools import partial

from driver import report
from driver.bench import Bench, Outcome
from driver.children import Samples
from driver.pools import SERIAL
from driver.real_loads import CONTESTANTS, REAL_LOADS, RealLoad
from driver.report import number

LOADS = tuple(load.name for load in REAL_LOADS)
FAR_BEHIND = 3  # times the best peer
LONG_PASS_NS = 3e8  # a shorter pass is cheap enough to repeat anyway


def real_work(bench: Bench) -> None:
    """streams, rounds, loops, recursion, sorts and a pipeline, against every peer that has them"""
    outcomes = {}
    for load in REAL_LOADS:
        if bench.loads(load.name):
            among = [*load.ours, *load.peers, SERIAL]
            outcomes[load] = bench.race(load.name, among, excuse=partial(far_behind, load))
    print_times(bench, outcomes)
    for load, outcome in outcomes.items():
        judge(bench, load, outcome)


def far_behind(load: RealLoad, samples: Samples) -> list[str]:
    """The slow peers that no target names, and that cannot turn out best."""
    fastest = {
        peer.name: min(sample["ns"] for sample in samples[peer.name])
        for peer in load.peers
        if samples.get(peer.name)
    }
    named = {peer.name for goal in load.goals for peer in goal.against}
    limit = max(LONG_PASS_NS, FAR_BEHIND * min(fastest.values(), default=0))
    return [name for name, time in fastest.items() if time > limit and name not in named]


def unit_for(nanoseconds: float) -> tuple[str, float]:
    """The unit in which to show times like this one, and its length in nanoseconds."""
    return ("ms", 1e6) if nanoseconds >= 1e6 else ("µs", 1e3) if nanoseconds >= 1e4 else ("ns", 1)


def print_times(bench: Bench, outcomes: dict[RealLoad, Outcome]) -> None:
    ran = {name for outcome in outcomes.values() for name in outcome.medians}
    shown = [pool for pool in (SERIAL, *CONTESTANTS) if pool.name in ran]

    def row(load: RealLoad, outcome: Outcome) -> list[str]:
        unit, length = unit_for(outcome.of(SERIAL))
        times = [
            number(outcome.of(pool) / length) + ("†" if pool.name in outcome.cut_short else "")
            for pool in shown
        ]
        speed = outcome.best(load.peers)[1] / outcome.of(load.ours[-1])
        return [load.name, f"{unit} per {load.unit}", *times, number(speed, "×")]

    workers = bench.describe(LOADS[0])["workers"]
    report.paragraph(
        f"Times with {workers} workers; less is better. The last column is jobpool's speed against "
        "the best peer, helped on the loads that have that column."
    )
    header = ["Load", "Unit", *(pool.name for pool in shown), "Speed"]
    report.table(header, (row(*item) for item in outcomes.items()))
    if any(outcome.cut_short for outcome in outcomes.values()):
        report.paragraph(f"† Not repeated: over {FAR_BEHIND} times as slow as the best peer.")
    report.table(["Pool", "Used as"], ([pool.name, pool.note] for pool in shown))


def judge(bench: Bench, load: RealLoad, outcome: Outcome) -> None:
    unit, length = unit_for(outcome.of(SERIAL))
    for goal in load.goals:
        peer, best = outcome.best(goal.against)
        label = f"{load.name}: speed of {goal.ours.name} against {peer}"
        bench.card.speed(label, outcome.of(goal.ours) / length, best / length, unit, goal.speed)
