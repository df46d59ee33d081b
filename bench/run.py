#!/usr/bin/env python3
"""Compares jobpool with other pools. Tables go to stdout as Markdown, progress to stderr."""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from driver import arguments, pools, report, revision
from driver.bench import Bench
from driver.build import BenchError, Build
from sections import (
    algorithms,
    backlogs,
    compare,
    compile_time,
    compose,
    contention,
    graphs,
    http,
    lanes,
    loads,
    overhead,
    paths,
    real_work,
    resources,
    results,
    scaling,
    services,
    timers,
    tools,
)

SECTIONS: dict[str, Callable[[Bench], None]] = {
    "real": real_work.real_work,
    "loads": loads.ten_loads,
    "push": loads.push_cost,
    "results": results.results,
    "lanes": lanes.lanes,
    "timers": timers.timers,
    "compose": compose.compose,
    "graphs": graphs.graphs,
    "algorithms": algorithms.algorithms,
    "resources": resources.resources,
    "elastic": resources.elastic,
    "growth": resources.growth,
    "scaling": scaling.scaling,
    "paths": paths.paths,
    "backlogs": backlogs.backlogs,
    "services": services.services,
    "contention": contention.contention,
    "checksum": tools.checksum,
    "pgzip": tools.pgzip,
    "http": http.http,
    "compile": compile_time.compile_time,
    "overhead": overhead.overhead,
    "compare": compare.compare,
}
REPEATING = ("overhead", "compare")  # These run only loads that other sections have.
NOT_IN_COMPARE = (
    *scaling.LOADS,
    *paths.LOADS,
    *backlogs.LOADS,
    *services.LOADS,
    *contention.LOADS,
    graphs.SIMULATED,
)
LOADS = tuple(dict.fromkeys([*compare.WAYS, *lanes.LOADS, *NOT_IN_COMPARE]))
POOLS = [pool.name.lower() for pool in pools.SELECTABLE]
LOAD_GROUPS = {"floods": list(pools.FLOODS)} | {
    group: [load for load in LOADS if load.startswith(f"{group}-")]
    for group in "stream rounds loops sort keys weights delays stages clear graph scan stable".split()
}
SHORTHANDS = LOAD_GROUPS | {"tbb": ["onetbb", "onetbb-enqueue"]}
TBB_OF_TARGETS = (2023, 1)


def names_from(known: Sequence[str]) -> Callable[[str], list[str]]:
    return arguments.names_from(known, SHORTHANDS)


def parse_arguments() -> argparse.Namespace:
    sections = "".join(f"  {name:<12}{run.__doc__}\n" for name, run in SECTIONS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"sections:\n{sections}\n"
        "oneTBB, Taskflow and folly are looked for under $JOBPOOL_PEERS_PREFIX, or else\n"
        "$CONDA_PREFIX. If oneTBB is not there, the system's is used.",
    )
    add = parser.add_argument
    add("build", type=Path, help="a Meson build folder")
    default = f"default: all but {' and '.join(REPEATING)}"
    add("sections", nargs="*", type=names_from([*SECTIONS]), help=default)
    load_names = ", ".join([*LOAD_GROUPS, *LOADS])
    add("--loads", type=names_from(LOADS), default=[], help=f"of: {load_names}")
    add("--pools", type=names_from(POOLS), default=[], help=f"of: {', '.join(POOLS)}")
    add("--against", metavar="REV", help="also run jobpool as it was at this git revision")
    add("--cpus", type=int, help="the CPUs to size the loads for (default: those it may run on)")
    add("--rounds", type=int, help="runs to take the median of (default: 5)")
    add("--all-rounds", action="store_true", help="also repeat a load on peers far behind on it")
    add("--quick", action="store_true", help="a smoke test: one round of a twentieth of the work")
    add("--json", type=arguments.output_file, metavar="FILE", help="save the figures for chart.py")
    args = parser.parse_intermixed_args()

    if args.rounds is None:
        args.rounds = 1 if args.quick else 5
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if args.cpus is not None and args.cpus < 1:
        parser.error("--cpus must be at least 1")
    args.sections = [name for names in args.sections for name in names]
    if "compare" in args.sections and not args.against:
        parser.error("compare needs --against")
    if not args.sections:
        args.sections = sections_with(args.loads)
    return args


def sections_with(chosen: Sequence[str]) -> list[str]:
    """The sections that run these loads. With none chosen it is all that do not repeat others."""
    if not chosen:
        return [name for name in SECTIONS if name not in REPEATING]
    owners = {
        "real": real_work.LOADS,
        "loads": pools.TEN_LOADS,
        "push": ["push-cost"],
        "results": results.LOADS,
        "lanes": lanes.LOADS,
        "timers": timers.LOADS,
        "compose": compose.LOADS,
        "graphs": graphs.LOADS,
        "algorithms": list(algorithms.LOADS),
        "resources": ["lifecycle"],
        "elastic": ["cold"],
        "scaling": scaling.LOADS,
        "paths": list(paths.LOADS),
        "backlogs": list(backlogs.LOADS),
        "services": services.LOADS,
        "contention": contention.LOADS,
    }
    return [section for section, own in owners.items() if set(own) & set(chosen)]


def describe_machine(build: Build) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    model = models[0] if models else os.uname().machine
    return f"{len(os.sched_getaffinity(0))} CPUs ({model}), {build.describe()}"


def report_peers(build: Build) -> None:
    if missing := [pool.name for pool in pools.SELECTABLE if not build.has(pool.program)]:
        report.paragraph(f"Not installed, and so not compared: {', '.join(missing)}.")
    if version := build.tbb_version():
        found, wanted = (".".join(map(str, each)) for each in (version, TBB_OF_TARGETS))
        warning = f" The targets are set against {wanted}: see docs/benchmark.md."
        report.paragraph(f"oneTBB is {found}.{warning if version < TBB_OF_TARGETS else ''}")


def run(args: argparse.Namespace) -> None:
    build = Build(args.build)
    against = ""
    if args.against:
        installed = revision.install(build, args.against)
        build.add_revision(installed.prefix)
        against = installed.name
    scale = 0.05 if args.quick else 1
    bench = Bench(
        build, args.rounds, args.all_rounds, scale, args.pools, args.loads, args.cpus, against
    )
    machine = describe_machine(build)
    report.paragraph(f"{machine}. Medians of {args.rounds}.")
    if args.quick:
        report.paragraph("A quick run: its figures and verdicts mean nothing.")
    report_peers(build)

    for name in args.sections:
        report.paragraph(f"## {name}: {SECTIONS[name].__doc__}")
        SECTIONS[name](bench)
        bench.card.print_new_rows()
        compare.judge(bench)
        bench.card.print_new_rows()
        if args.json:  # after each section, so that an interrupted run keeps what it has
            saved = {"machine": machine, "rounds": args.rounds, "quick": args.quick}
            args.json.write_text(json.dumps(saved | {"contests": bench.record}, indent=1) + "\n")
    if len(args.sections) > 1:
        report.paragraph("## Summary")
        bench.card.print_summary()


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
