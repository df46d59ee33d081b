"""The ten loads, on every pool."""

import math
import os
from functools import partial

from driver import pools, report
from driver.bench import Bench, Outcome
from driver.children import Samples
from driver.pools import CPP_PEERS, FLOODS, JOBPOOL
from driver.report import at_most, number, speedup

TRICKLE_FIGURES = {"p50_ns": "trickle p50", "p99_ns": "trickle p99", "cpu_ns": "trickle CPU"}
FAR_BEHIND = 5  # times the best peer
SLOW_NS = 3000  # per job; a faster peer is cheap enough to repeat anyway


def ten_loads(bench: Bench) -> None:
    """the ten loads against every peer"""
    outcomes = {}
    for load in bench.loads(*pools.TEN_LOADS):
        among = [JOBPOOL, *CPP_PEERS, pools.GRPOOL, *([pools.SERIAL] if load == "cpu" else [])]
        among += pools.VARIANTS if load in FLOODS else []
        outcomes[load] = bench.race(load, among, excuse=None if load == "trickle" else far_behind)

    print_times(bench, outcomes)
    judge_floods(bench, {load: outcomes[load] for load in FLOODS if load in outcomes})
    for load, outcome in outcomes.items():
        if load == "trickle":
            judge_trickle(bench, outcome)
        elif load not in FLOODS:
            judge_against_best(bench, load, outcome)


def far_behind(samples: Samples) -> list[str]:
    """The C++ peers that cannot turn out best. Repeating them would take most of the run's time."""
    fastest = {
        peer.name: min(sample["ns"] for sample in samples[peer.name])
        for peer in CPP_PEERS
        if samples.get(peer.name)
    }
    slow = [name for name, time in fastest.items() if time > SLOW_NS]
    return [name for name in slow if fastest[name] > FAR_BEHIND * min(fastest.values())]


def flood_mean(times: list[float]) -> float:
    """The geometric mean; NaN unless all the floods were run to their end."""
    complete = len(times) == len(FLOODS) and all(map(math.isfinite, times))
    return math.pow(math.prod(times), 1 / len(FLOODS)) if complete else math.nan


def print_times(bench: Bench, outcomes: dict[str, Outcome]) -> None:
    shown = bench.pools(*pools.ON_TEN_LOADS)
    times: dict[str, list[float]] = {}
    for load, outcome in outcomes.items():
        for figure, label in (TRICKLE_FIGURES if load == "trickle" else {"ns": load}).items():
            times[label] = [outcome.of(pool, figure) for pool in shown]
    if all(load in times for load in FLOODS):
        by_pool = zip(*(times[load] for load in FLOODS))
        times["floods, geometric mean"] = [flood_mean(list(own)) for own in by_pool]

    def cell(label: str, name: str, time: float) -> str:
        cut_short = label in outcomes and name in outcomes[label].cut_short
        return number(time) + ("†" if cut_short else "")

    names = [pool.name for pool in shown]
    workers = bench.describe("tiny")["workers"]
    report.paragraph(f"Nanoseconds per job, with loads sized for {workers} CPUs; less is better.")
    report.table(
        ["Load", *names],
        ([label, *map(partial(cell, label), names, row)] for label, row in times.items()),
    )
    if any(outcome.cut_short for outcome in outcomes.values()):
        report.paragraph(f"† Not repeated: over {FAR_BEHIND} times as slow as the best peer.")
    report.table(
        ["Pool", "Queue", "Used as"],
        ([pool.name, "bounded" if pool.bounded else "unbounded", pool.note] for pool in shown),
    )
    if "cpu" in outcomes:
        threads = min(len(os.sched_getaffinity(0)), bench.describe("cpu")["workers"])
        limit = number(outcomes["cpu"].of(pools.SERIAL) / threads, "ns")
        report.paragraph(f"The limit on cpu is the serial time over {threads} CPUs: {limit}.")


def judge_floods(bench: Bench, floods: dict[str, Outcome]) -> None:
    card = bench.card
    speedups = []
    for load, outcome in floods.items():
        peer, best = outcome.best(CPP_PEERS)
        own = outcome.of(JOBPOOL)
        card.ratio(f"{load}: speed against {peer}", own, best, "ns", speedup(2, floor=1.5))
        speedups.append(best / own)
    card.mean_ratio("floods: geometric mean of those", flood_mean(speedups), speedup(3))

    for label, ours, other, target in (
        ("speed against grpool", JOBPOOL, pools.GRPOOL, speedup(5)),
        ("time with `JobDone` against `WaitIdle`", pools.WAIT_COUNT, JOBPOOL, at_most(1.25)),
        ("time elastic against fixed", pools.ELASTIC, JOBPOOL, at_most(1.1)),
        ("speed of `PushMany` against `Push`", pools.PUSH_MANY, JOBPOOL, speedup(3)),
    ):
        for load, outcome in floods.items():
            card.ratio(f"{load}: {label}", outcome.of(ours), outcome.of(other), "ns", target)


def judge_against_best(bench: Bench, load: str, outcome: Outcome) -> None:
    peer, best = outcome.best(CPP_PEERS)
    if load == "round-trip":
        label, target = f"{load}: speed against {peer}", speedup(2, floor=1 / 1.25)
    else:
        label, target = f"{load}: time against {peer}", at_most(1.05, floor=1.25)
    bench.card.ratio(label, outcome.of(JOBPOOL), best, "ns", target)


def judge_trickle(bench: Bench, outcome: Outcome) -> None:
    for figure, label in TRICKLE_FIGURES.items():
        peer, best = outcome.best((pool for pool in CPP_PEERS if pool.sleeps), figure)
        ours = outcome.of(JOBPOOL, figure)
        bench.card.ratio(f"{label} against {peer}", ours, best, "ns", at_most(1.1, floor=1.25))


def push_cost(bench: Bench) -> None:
    """PushMany against Push, for the pushing thread alone"""
    report.paragraph("The pushing thread fills a queue of 1,024 while the workers are held.")
    outcome = bench.race("push-cost", [JOBPOOL, pools.PUSH_MANY])
    label = "pushing alone: speed of `PushMany` against `Push`"
    bench.card.ratio(label, outcome.of(pools.PUSH_MANY), outcome.of(JOBPOOL), "ns", speedup(3))
