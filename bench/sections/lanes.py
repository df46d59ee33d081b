"""Priorities, keys, weights and rates, against folly and Asio where they have a counterpart."""

import math
from dataclasses import replace

from driver import pools, report
from driver.bench import Bench
from driver.pools import FOLLY, Pool
from driver.real_loads import UNHELPED
from driver.report import at_most, number

JOBPOOL = replace(pools.JOBPOOL, program="bench_lanes")
STRANDS = replace(pools.ASIO, variant="strands")
SERIAL_EXECUTORS = replace(FOLLY, variant="serial")
PRIORITY_QUEUE = replace(FOLLY, variant="priorities")
KEYED_PEERS = (STRANDS, SERIAL_EXECUTORS)

# Each has its least speed, against the best of its peers.
THROUGHPUTS: dict[str, tuple[float, tuple[Pool, ...]]] = {
    **{f"keys-{keys}-300ns": (0.8, KEYED_PEERS) for keys in (1, 64, 5000)},
    **{f"keys-{keys}-1us": (1, KEYED_PEERS) for keys in (1, 64, 5000)},
    "priorities": (1.3, (PRIORITY_QUEUE,)),
    "three-lanes": (1.2, (PRIORITY_QUEUE,)),
}
RACES = (*THROUGHPUTS, "urgent")
WEIGHTS = {
    "weights-even": "10 µs and 10 µs",
    "weights-short": "2 µs and 500 µs",
    "weights-long": "500 µs and 2 µs",
}
MANY = {"many-lanes": "lanes", "many-priorities": "priorities"}
LOADS = (*RACES, *WEIGHTS, *MANY, "urgent-in-loop", "idle-lanes", "rate")

BULK_JOB_NS = 100_000
LOOP_ELEMENT_NS = 1_000_000
STARTS_PER_SECOND = 1000


def lanes(bench: Bench) -> None:
    """priorities, keys, weights and rates, against folly and Asio's strands"""
    workers = bench.describe("priorities")["workers"]
    report.paragraph(
        f"Times are per job, with {workers} workers. With jobs of 300 ns no pool can do better"
        f" than {number(300 / workers, 'ns')}, or 300 ns on one key."
    )
    for load in bench.loads(*THROUGHPUTS):
        throughput(bench, load)
    if bench.loads("urgent"):
        urgent(bench)
    if bench.loads("urgent-in-loop"):
        urgent_in_loop(bench)
    for load in bench.loads(*WEIGHTS):
        weights(bench, load)
    for load in bench.loads(*MANY):
        many(bench, load)
    if bench.loads("idle-lanes"):
        outcome = bench.contest("idle-lanes", {"": bench.measure(JOBPOOL, "idle-lanes")}, rounds=1)
        label = "idle-lanes: memory for each lane"
        bench.card.value(label, outcome.of("", "bytes"), at_most(1024, "bytes"))
    if bench.loads("rate"):
        rate(bench)


def throughput(bench: Bench, load: str) -> None:
    speed, peers = THROUGHPUTS[load]
    outcome = bench.race(load, [JOBPOOL, *peers])
    peer, best = outcome.best(peers)
    bench.card.speed(f"{load}: speed against {peer}", outcome.of(JOBPOOL), best, "ns", speed)
    for pool in bench.pools(JOBPOOL, *peers):
        bench.card.remark(f"{load}: {pool.name}", number(outcome.of(pool), "ns"))


def urgent(bench: Bench) -> None:
    outcome = bench.race("urgent", [JOBPOOL, PRIORITY_QUEUE])
    card = bench.card
    p50, p99 = (outcome.of(JOBPOOL, figure) for figure in ("p50_ns", "p99_ns"))
    card.ratio("urgent: p50 against the length of a bulk job", p50, BULK_JOB_NS, "ns", at_most(1))
    card.ratio("urgent: p50 against folly", p50, outcome.of(FOLLY, "p50_ns"), "ns")
    card.ratio("urgent: p99 against folly", p99, outcome.of(FOLLY, "p99_ns"), "ns", at_most(1))


def urgent_in_loop(bench: Bench) -> None:
    outcome = bench.race("urgent-in-loop", [UNHELPED, pools.TBB])
    p50 = outcome.of(UNHELPED, "p50_ns")
    label = "urgent-in-loop: p50 against"
    bench.card.ratio(f"{label} the length of an element", p50, LOOP_ELEMENT_NS, "ns", at_most(2))
    bench.card.ratio(f"{label} oneTBB", p50, outcome.of(pools.TBB, "p50_ns"), "ns")


def weights(bench: Bench, load: str) -> None:
    outcome = bench.contest(load, {"": bench.measure(JOBPOOL, load)})
    heavy, light = outcome.of("", "heavy_inside_ms"), outcome.of("", "light_inside_ms")
    bench.card.ratio(f"{load}: time inside jobs of {WEIGHTS[load]}", heavy, light, "ms")
    heavy, light = outcome.of("", "heavy_ms"), outcome.of("", "light_ms")
    bench.card.ratio(f"{load}: the workers' time, with the pool's own", heavy, light, "ms")
    error = abs(heavy / light / 3 - 1) if light else math.inf
    bench.card.value(f"{load}: distance of that from 3 to 1", 100 * error, at_most(5, "%"))


def many(bench: Bench, load: str) -> None:
    few, *more = sizes = (10, 1000, 100_000)
    contestants = {str(size): bench.measure(JOBPOOL, load, f"--size={size}") for size in sizes}
    outcome = bench.contest(load, contestants)
    for size in more:
        label = f"{load}: time with {size:,} {MANY[load]} against {few}"
        target = at_most(math.log10(size) / math.log10(few))
        bench.card.ratio(label, outcome.of(str(size)), outcome.of(str(few)), "ns", target)


def rate(bench: Bench) -> None:
    """One run is already a mean of five seconds, and a median could hide an excess."""
    outcome = bench.contest("rate", {"": bench.measure(JOBPOOL, "rate")}, rounds=1)
    card = bench.card
    reached = outcome.of("", "per_second")
    card.remark("rate: starts a second", f"{reached:,.1f}")
    error = abs(reached / STARTS_PER_SECOND - 1)
    card.value(f"rate: distance from {STARTS_PER_SECOND:,}", 100 * error, at_most(1, "%"))
    card.value("rate: starts above rate × time + burst", outcome.of("", "excess"), at_most(0, ""))
