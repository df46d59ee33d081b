"""Allocations, wake-ups, memory and threads."""

from driver import pools, report
from driver.bench import Bench
from driver.report import at_most, number


def resources(bench: Bench) -> None:
    """allocations, idle wake-ups, and making and releasing a pool"""
    card = bench.card
    per_job = bench.probe("tiny", "allocations_per_job")
    card.value("allocations per job with 48 bytes of captures", per_job, at_most(0, ""))
    per_future = bench.probe("futures", "allocations_per_job")
    card.value("allocations per future", per_future, at_most(1, ""))
    wake_ups = bench.probe("idle", "wake_ups")
    card.value("wake-ups in a second of an idle pool of 1,000", wake_ups, at_most(0, ""))

    outcome = bench.race("lifecycle", [pools.JOBPOOL, pools.THREADS])
    card.ratio(
        "making and releasing 1,000 workers, against starting and joining bare threads",
        outcome.of(pools.JOBPOOL, "ms"),
        outcome.of(pools.THREADS, "ms"),
        "ms",
    )


def elastic(bench: Bench) -> None:
    """a lazy pool's cold start, growth and shrinking"""
    card = bench.card
    outcome = bench.race("cold", [pools.ELASTIC, pools.THREADS])
    card.ratio(
        "1,000 sleeps of 10 ms: time of a cold lazy pool against a thread per job",
        outcome.of(pools.ELASTIC, "ms"),
        outcome.of(pools.THREADS, "ms"),
        "ms",
        at_most(1.2),
    )
    threads = bench.probe("threads-started", "threads")
    card.value("threads started by a million tiny jobs, of 1,000", threads, at_most(32, ""))
    for load, label in (("shrink", "when idle"), ("shrink-trickle", "under a trickle")):
        timeouts = bench.probe(load, "idle_timeouts")
        card.value(f"shrinking 200 workers to 2 {label}", timeouts, at_most(2, "idle timeouts"))


def growth(bench: Bench) -> None:
    """ten times the jobs, workers, producers and capacity; memory against backlog"""
    base = bench.describe("tiny")
    for flag, small in (
        ("jobs", base["jobs"]),
        ("workers", base["workers"]),
        ("workers", 100),
        ("producers", 1),
        ("producers", 4),
        ("queue", base["queue"]),
    ):
        scale = 1 / bench.scale if flag == "jobs" else 1  # describe() has scaled them already
        sizes = {
            str(size): bench.measure(pools.JOBPOOL, "tiny", f"--{flag}={size}", scale=scale)
            for size in (10 * small, small)
        }
        label = f"tiny: time per job with {flag} {10 * small:,} against {small:,}"
        outcome = bench.contest(label, sizes)
        large_time, small_time = map(outcome.of, sizes)
        bench.card.ratio(label, large_time, small_time, "ns", at_most(1.25))
    backlog_memory(bench)


def backlog_memory(bench: Bench) -> None:
    rows = []
    queued = {}
    for capacity, backlog in ((10**5, 10**4), (10**6, 10**4), (10**6, 10**5), (10**6, 10**6)):
        flags = f"--queue={capacity}", f"--jobs={backlog}"
        measure = bench.measure(pools.RESOURCES, "backlog", *flags, scale=1 / bench.scale)
        outcome = bench.contest(f"backlog of {backlog} in {capacity}", {"": measure})
        queued[capacity, backlog] = kib = outcome.of("", "queued_kib")
        after = outcome.of("", "drained_kib")
        rows.append([*map(number, (capacity, backlog, kib, kib * 1024 / backlog, after))])
    report.table(["Capacity", "Backlog", "KiB resident", "Bytes per job", "KiB once drained"], rows)
    label = "memory for one backlog, with ten times the capacity"
    bench.card.ratio(label, queued[10**6, 10**4], queued[10**5, 10**4], "KiB", at_most(1.1))
