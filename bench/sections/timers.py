"""Delayed jobs, against Asio's steady_timer on its thread_pool."""

from dataclasses import replace

from driver import pools, report
from driver.bench import Bench, Outcome
from driver.report import at_most, number, speedup

JOBPOOL = replace(pools.JOBPOOL, program="bench_timers")
ASIO = replace(pools.ASIO, variant="timers")

PUSHING = {"push_ns": "pushing"}
ENDINGS = {"delays-fired": "firing", "delays-cancelled": "cancelling"}
LOADS = (*ENDINGS, "lateness")

TEN_MILLION_LIMIT_S = 60
LEVEL = at_most(1.1, floor=1.25)  # as on trickle


def timers(bench: Bench) -> None:
    """pushing, firing and cancelling delayed jobs, and how late they start, against Asio"""
    report.paragraph("Times and memory are per job. Ten million jobs are run once, in about 2 GB.")
    for load in bench.loads(*ENDINGS):
        delays(bench, load)
    if bench.loads("lateness"):
        lateness(bench)


def against_asio(bench: Bench, load: str, steps: dict[str, str]) -> Outcome:
    """Runs the load and judges these steps of it, each of which is keyed by its figure."""
    outcome = bench.race(load, [JOBPOOL, ASIO])
    for figure, step in steps.items():
        ours, other = outcome.of(JOBPOOL, figure), outcome.of(ASIO, figure)
        bench.card.ratio(f"{load}: speed of {step} against Asio", ours, other, "ns", speedup(1))
    return outcome


def delays(bench: Bench, load: str) -> None:
    card = bench.card
    steps = PUSHING | {"ns": ENDINGS[load]}
    outcome = against_asio(bench, load, steps)
    if bench.pools(ASIO):
        card.remark(f"{load}: memory of Asio", number(outcome.of(ASIO, "bytes"), "bytes"))
    if not bench.pools(JOBPOOL):
        return
    card.value(f"{load}: memory", outcome.of(JOBPOOL, "bytes"), at_most(200, "bytes"))

    measure = bench.measure(JOBPOOL, load, scale=10, limit_s=TEN_MILLION_LIMIT_S)
    larger = bench.contest(f"{load}, ten times as many", {"": measure}, rounds=1)
    for figure, step in steps.items():
        label = f"{load}: time of {step} with ten times as many"
        if larger.medians[""]:
            card.ratio(label, larger.of("", figure), outcome.of(JOBPOOL, figure), "ns", at_most(2))
        else:
            card.failure(label, f"over {TEN_MILLION_LIMIT_S} s", at_most(2))


def lateness(bench: Bench) -> None:
    outcome = bench.race("lateness", [JOBPOOL, ASIO])
    for name in ("p50", "p99"):
        ours, other = (outcome.of(pool, f"{name}_ns") for pool in (JOBPOOL, ASIO))
        bench.card.ratio(f"lateness: {name} against Asio", ours, other, "ns", LEVEL)
    if samples := outcome.samples.get(JOBPOOL.name):
        early = sum(sample["early"] for sample in samples)
        bench.card.value("lateness: jobs that started early, in all runs", early, at_most(0, ""))
