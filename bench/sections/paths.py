"""The length of a job's common paths, in instructions."""

from driver import callgrind
from driver.bench import Bench
from driver.pools import Pool
from driver.report import at_most, number

PATHS = Pool("jobpool", "bench_paths")
ROUNDS = 20

# Each path, and the most instructions that it should take.
LENGTHS = {
    "push-backlog": ("`Push` with a backlog", 350),
    "push-inside": ("`Push` from inside", 350),
    "submit-later": ("`Submit`, and `Get` later", 700),
    "submit-inside": ("`Submit` and `Get` inside a job", 600),
    "keyed": ("a keyed job, over 100 keys", 1000),
    "nested-batch": ("a nested batch's job", 850),
}
# Each path with a context, and the same path without one.
CONTEXTS = {"push-context": "push-backlog", "submit-context": "submit-later"}
MOST_FOR_A_CONTEXT = 150
LOADS = (*LENGTHS, *CONTEXTS)


def paths(bench: Bench) -> None:
    """instructions for each job on the common paths, counted by callgrind"""
    libraries = callgrind.libraries(bench, PATHS)
    for load in bench.loads(*LENGTHS) if libraries else []:
        caption, goal = LENGTHS[load]
        contestants = {one.name: callgrind.measure(bench, one, load, ROUNDS) for one in libraries}
        outcome = bench.contest(load, contestants, rounds=1)
        now = outcome.of(PATHS, callgrind.FIGURE)
        bench.card.value(f"{load}: instructions for {caption}", now, at_most(goal, unit=""))
        for twin in libraries[1:]:
            then = outcome.of(twin, callgrind.FIGURE)
            label = f"{load}: {number(now)} against {number(then)} at {bench.revision}"
            # Rounded, so that a fraction of an instruction does not fail a path that is unchanged.
            bench.card.mean_ratio(label, round(now / then, 2), at_most(1))
    for load in bench.loads(*CONTEXTS) if libraries else []:
        context(bench, load)


def context(bench: Bench, load: str) -> None:
    plain = CONTEXTS[load]
    contestants = {one: callgrind.measure(bench, PATHS, one, ROUNDS) for one in (load, plain)}
    outcome = bench.contest(load, contestants, rounds=1)
    extra = outcome.of(load, callgrind.FIGURE) - outcome.of(plain, callgrind.FIGURE)
    label = f"{load}: instructions that a context adds to {plain}, beside its hooks"
    bench.card.value(label, extra, at_most(MOST_FOR_A_CONTEXT, unit=""))
