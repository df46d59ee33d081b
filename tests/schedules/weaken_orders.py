#!/usr/bin/env python3
"""Weakens each memory order in src/, one half at a time, and reports which scenario catches it.

An order is that of a call of os::Atomic, or one that src/os/ names itself. The scheduler's programs
take the place to weaken as a flag, so nothing is rebuilt. They also say which orders they reach.
One that is in the source and is never reached counts as not caught.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from places import SourceLine

ROOT = Path(__file__).resolve().parents[2]
# The orders in this file are weakened for one caller at a time.
WRAPPER = Path("src/os/atomic.hpp")
# The scheduler replaces these files, so no scenario can reach their orders.
UNMODELLED = {
    Path("src/os/posix/process.cpp"): "it orders pthread_atfork before a fork",
    Path("src/os/portable/futex.cpp"): "it orders pthread_atfork before a fork",
    Path("src/os/adapter_sync.cpp"): "the scheduler does not run the adapters",
}

RAW_ORDER = re.compile(r"\bmemory_order(?:_|::)(\w+)")
DECLARATION = re.compile(r"\bAtomic<[^;(]*> (\w+)")
METHODS = "Load|Store|Add|Subtract|Exchange|Or|CompareExchange"
CALL = re.compile(rf"(\w+)(?:\[[^]]*\])?\.({METHODS})(?:<(?:os::)?k(\w+)>)?\(")
DEFAULT_ORDERS = {"Load": "acquire", "Store": "release"}
HALVES: dict[str, list[str]] = {"relaxed": [], "acquire": ["acquire"], "release": ["release"]}

Command = list[str | Path]


@dataclass(frozen=True, order=True)
class Half(SourceLine):
    method: str
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.method}:{self.name}"


def written_halves() -> Iterator[Half]:
    sources = {path.relative_to(ROOT): path.read_text() for path in (ROOT / "src").rglob("*.?pp")}
    del sources[WRAPPER]
    atomics = {name for text in sources.values() for name in DECLARATION.findall(text)}
    for file, text in sources.items():
        for line, whole in enumerate(text.splitlines(), 1):
            code = whole.partition("//")[0]
            orders = [("raw", order) for order in RAW_ORDER.findall(code)] + [
                (method, order.lower() or DEFAULT_ORDERS.get(method, "both"))
                for name, method, order in CALL.findall(code)
                if name in atomics
            ]
            halves = [
                Half(file, line, method, name)
                for method, order in orders
                for name in HALVES.get(order, ["acquire", "release"])
            ]
            if len(set(halves)) != len(halves):
                sys.exit(f"{file}:{line}: give these calls a line each, to be weakened apart")
            yield from halves


def reached_halves(build: Path, command: Command) -> set[Half]:
    """The halves in src/ that `command` uses. It must pass with nothing weakened."""
    run = subprocess.run([*command, "--list-orders"], capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(f"the scenarios fail with nothing weakened:\n{run.stderr}")
    listed = re.findall(r"^order (.*):(\d+):(\w+):(\w+)$", run.stdout, re.MULTILINE)
    return {
        Half(path.relative_to(ROOT), int(line), method, name)
        for file, line, method, name in listed
        if (path := (build / file).resolve()).is_relative_to(ROOT / "src")
    }


def failure(command: Command, half: Half) -> str | None:
    """How `command` fails without that half; None if it passes."""
    run = subprocess.run([*command, "--weaken", str(half)], capture_output=True, text=True)
    if run.returncode == 0:
        return None
    found = re.search(r"^FAILED (.*)", run.stderr, re.MULTILINE)
    if found is None:
        sys.exit(f"{command[0]} ended with code {run.returncode}:\n{run.stderr}")
    return found[1]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test orders")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "places",
        nargs="*",
        default=["src"],
        metavar="PLACE",
        help="only the orders in this folder, file or FILE:LINE, such as src/queue",
    )
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    engine, lock = (build / "tests/schedules" / name for name in ("schedules", "lock_schedules"))
    # The runs that are likeliest to catch something come first.
    commands: list[Command] = [
        [lock, "--cpus", "2"],
        [engine, "--only", "Order"],
        [engine, "--only", "Lease", "--random", "200"],
        [engine, "--no-exhaustive", "--random", "200"],
    ]
    reached = [reached_halves(build, command) for command in commands]
    halves = [
        half
        for half in sorted(set(written_halves()).union(*reached))
        if half.is_in(arguments.places)
    ]
    if not halves:
        parser.error(f"there is no memory order in {' or '.join(arguments.places)}")

    weakened = missed = 0
    for half in halves:
        if half.file in UNMODELLED:
            print(f"{half}\n    not modelled: {UNMODELLED[half.file]}")
            continue
        judges = [command for command, some in zip(commands, reached) if half in some]
        caught = next(filter(None, (failure(command, half) for command in judges)), None)
        weakened += 1
        missed += caught is None
        verdict = caught or ("NOT CAUGHT" if judges else "NOT CAUGHT: no scenario reaches it")
        print(f"{half}\n    {verdict}", flush=True)
    print(f"{weakened - missed} of {weakened} weakened orders were caught")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
