#!/usr/bin/env python3
"""Compares jobpool with other pools on a simulated machine with many cores.

Tables go to stdout as Markdown, progress to stderr. docs/many-cores.md describes the machine.
"""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path

from driver import report, simulated
from driver.arguments import names_from, output_file, positive
from driver.build import BenchError, Build
from driver.simulated import JOBPOOL, LOADS, POOLS, Machine, Row
from sections import simulation
from sections.simulation import Simulation

SECTIONS: dict[str, Callable[[Simulation], None]] = {
    "targets": simulation.targets,
    "robustness": simulation.robustness,
    "curve": simulation.curve,
}
POOL_NAMES = [pool.name.lower() for pool in POOLS]


def row_shape(text: str) -> tuple[int, int, int]:
    if text.count(",") != 2:
        raise argparse.ArgumentTypeError(f"{text!r} is not CORES,PUSHERS,JOB_NS")
    cores, pushers, job_ns = map(positive, text.split(","))
    if cores + pushers > simulated.MOST_THREADS:
        most = simulated.MOST_THREADS
        raise argparse.ArgumentTypeError(f"cores and pushers may add up to {most} at most")
    shortest, longest = simulated.SHORTEST_JOB_NS, simulated.LONGEST_JOB_NS
    if not shortest <= job_ns <= longest:
        raise argparse.ArgumentTypeError(f"a job takes from {shortest} to {longest} ns")
    return cores, pushers, job_ns


def parse_arguments() -> argparse.Namespace:
    sections = "".join(f"  {name:<12}{run.__doc__}\n" for name, run in SECTIONS.items())
    parser = argparse.ArgumentParser(
        prog="./dev cores",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"sections:\n{sections}\n"
        "Taskflow is looked for under $JOBPOOL_PEERS_PREFIX, or else $CONDA_PREFIX.",
    )
    add = parser.add_argument
    add("build", type=Path, help=argparse.SUPPRESS)
    add("sections", nargs="*", type=names_from([*SECTIONS]), help="default: targets")
    add("--loads", type=names_from(LOADS), help=f"of: {', '.join(LOADS)}")
    add("--pools", type=names_from(POOL_NAMES), help=f"of: {', '.join(POOL_NAMES)}")
    add(
        "--row",
        type=row_shape,
        action="append",
        default=[],
        metavar="CORES,PUSHERS,JOB_NS",
        help="run this row of the stream, or of each of --loads; it may be repeated",
    )
    add(
        "--transfer",
        type=positive,
        default=simulated.TRANSFER_NS,
        metavar="NS",
        help="the time to move a cache line (default: %(default)s)",
    )
    add("--rounds", type=positive, default=5, help="runs to take the median of (default: 5)")
    add("--at-once", type=positive, default=2, metavar="N", help="runs at a time (default: 2)")
    add("--json", type=output_file, metavar="FILE", help="save the figures for many_cores_chart.py")
    args = parser.parse_intermixed_args()

    args.sections = [name for names in args.sections for name in names]
    if not args.sections and not args.row:
        args.sections = ["targets"]
    return args


def chosen_rows(args: argparse.Namespace) -> Callable[[Simulation], None]:
    def rows(run: Simulation) -> None:
        """those that were asked for"""
        chosen = [Row(load, *shape) for load in args.loads or ["stream"] for shape in args.row]
        run.judge(run.tabulate(run.selected(chosen), run.pools))

    return rows


def run(args: argparse.Namespace) -> None:
    build = Build(args.build)
    if not build.has(JOBPOOL.program) or "clang" in build.describe():
        raise BenchError("the simulated machine needs g++ on x86-64 Linux")
    chosen = [pool for pool in POOLS if pool.name.lower() in (args.pools or POOL_NAMES)]
    installed = [pool for pool in chosen if build.has(pool.program)]
    machine = Machine(build, args.rounds, args.at_once)
    state = Simulation(machine, installed, args.loads or LOADS, args.transfer)

    report.paragraph(
        f"A simulated machine; {build.describe()}. Each figure is the share of the workers' time "
        f"that goes into jobs: the median of {args.rounds}, with the range where that is wide. "
        "oneTBB is a binary library, and so cannot be instrumented for the machine."
    )
    if missing := [pool.name for pool in chosen if pool not in installed]:
        report.paragraph(f"Not installed, and so not compared: {', '.join(missing)}.")

    sections = [SECTIONS[name] for name in args.sections]
    sections += [chosen_rows(args)] if args.row else []
    for section in sections:
        report.paragraph(f"## {section.__name__}: {section.__doc__}")
        section(state)
        state.card.print_new_rows()
        if args.json:  # It is saved after each section, so an interrupted run keeps what it has.
            saved = {"compiler": build.describe(), "rounds": args.rounds}
            args.json.write_text(json.dumps(saved | {"rows": machine.record()}, indent=1) + "\n")
    if len(sections) > 1:
        report.paragraph("## Summary")
        state.card.print_summary()


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except (BenchError, OSError) as error:
        sys.exit(f"cores: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
