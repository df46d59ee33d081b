"""Uses whose cost could grow faster than their size, each at two sizes."""

from collections.abc import Mapping
from dataclasses import dataclass

from driver import report
from driver.bench import Bench
from driver.children import Crash
from driver.pools import SCALING, Pool
from driver.report import Target, at_most

# A cost that is level gives 1, or a little more as caches overflow. One that grows gives about 10.
LEVEL = at_most(2)


@dataclass(frozen=True)
class Step:
    """One load with `flag` set to `large`, against the same with `small`."""

    load: str
    flag: str
    large: int
    small: int
    label: str  # takes the two sizes, after a figure's name
    figures: Mapping[str, str]
    target: Target = LEVEL
    old_too: bool = True  # False if it is known to crash earlier revisions


TIME = {"ns": "time"}
TIME_AND_CPU = {"ns": "time", "cpu_ns": "CPU"}
CHAIN = "per future at depth {:,} against {:,}"
SLOW_ITEMS = "per item and free worker with {} slow items against {}"
THREADS = "per job from {:,} threads against {:,}"
STEPS = (
    Step("future-chain", "jobs", 4000, 400, CHAIN, TIME),
    Step("future-chain", "jobs", 100_000, 4000, CHAIN, TIME, old_too=False),
    Step("stragglers", "size", 9, 7, SLOW_ITEMS, TIME, at_most(1.25)),
    Step("shared-window", "producers", 200, 4, THREADS, TIME_AND_CPU),
    Step("own-windows", "producers", 1000, 16, THREADS, TIME_AND_CPU),
    Step("rethrows", "jobs", 20_000, 2000, "per `WaitAll` with {:,} thrown against {:,}", TIME),
)
LOADS = (*dict.fromkeys(step.load for step in STEPS), "cancel-stall")


def scaling(bench: Bench) -> None:
    """deep waits, slow items, many waiters and large batches: whether the cost stays level"""
    twin = bench.twin(SCALING)
    libraries = [SCALING, *([twin] if twin else [])]
    if twin:
        report.paragraph(f"The rows at {bench.revision} are for comparison, and have no target.")
    for step in STEPS:
        if bench.loads(step.load):
            for library in libraries if step.old_too else [SCALING]:
                take_step(bench, step, library)
    if bench.loads("cancel-stall"):
        for library in libraries:
            cancel_stall(bench, library)


def heading(bench: Bench, load: str, library: Pool) -> str:
    return load if library is SCALING else f"{load} at {bench.revision}"


def take_step(bench: Bench, step: Step, library: Pool) -> None:
    name, sizes = heading(bench, step.load, library), step.label.format(step.large, step.small)
    target = step.target if library is SCALING else None
    contestants = {
        str(size): bench.measure(library, step.load, f"--{step.flag}={size}")
        for size in (step.large, step.small)
    }
    try:
        outcome = bench.contest(f"{name}: {sizes}", contestants)
    except Crash as crash:
        bench.card.failure(f"{name}: time {sizes}", crash.signal_name, target)
        return
    for figure, what in step.figures.items():
        large, small = (outcome.of(size, figure) for size in contestants)
        bench.card.ratio(f"{name}: {what} {sizes}", large, small, "ns", target)


def cancel_stall(bench: Bench, library: Pool) -> None:
    """A lock that is held for the whole backlog stalls a push for most of the Cancel."""
    name = heading(bench, "cancel-stall", library)
    outcome = bench.contest(name, {"": bench.measure(library, "cancel-stall")})
    label = f"{name}: longest `TryPush` against a `Batch::Cancel` of a million"
    stall, cancel = outcome.of("", "stall_ms"), outcome.of("", "cancel_ms")
    bench.card.ratio(label, stall, cancel, "ms", at_most(0.1) if library is SCALING else None)
