"""A pool that is offered too much, and the time that it takes to list a backlog."""

from driver import children
from driver.bench import Bench, Outcome
from driver.report import Target, at_most, number

LOADS = ("overload", "queued-jobs")


def services(bench: Bench) -> None:
    """three times the load that a pool can take, and QueuedJobs on a long backlog"""
    if not bench.can_run(["bench_services"], []):
        return
    if bench.loads("overload"):
        overload(bench)
    if bench.loads("queued-jobs"):
        outcome = contest(bench, "queued-jobs", "million", "thousand")
        label = "queued-jobs: listing 100 jobs of 1,000,000 against 100 of 1,000"
        bench.card.ratio(label, outcome.of("million"), outcome.of("thousand"), "ns", at_most(1.5))


def contest(bench: Bench, title: str, *ways: str) -> Outcome:
    program = bench.build.program("bench_services")

    def measure(way: str) -> children.Measure:
        return lambda: children.parse_figures(children.run([program, way]))

    return bench.contest(title, {way: measure(way) for way in ways})


def overload(bench: Bench) -> None:
    card = bench.card
    outcome = contest(bench, "overload", "default", "shedding", "urgent", "burst")
    in_time = "overload: capacity answered in time"
    card.remark(f"{in_time}, by default", number(outcome.of("default", "percent_in_time"), "%"))
    card.value(
        f"{in_time}, with `target_wait`",
        outcome.of("shedding", "percent_in_time"),
        Target(95, at_least=True, unit="%"),
    )
    card.value("overload: median answer", outcome.of("shedding", "median_ms"), at_most(60, "ms"))
    # One loss in any round misses these two.
    for way, figure, label in (
        ("urgent", "urgent_lost", "urgent jobs lost to a queue full of bulk"),
        ("burst", "lost", "jobs lost of a burst of 50"),
    ):
        worst = max(sample[figure] for sample in outcome.samples[way])
        card.value(f"overload: {label}", worst, at_most(0, ""))
