#!/usr/bin/env python3
"""Removes each wake-up in src/, one at a time, and reports whether a test catches it.

A wake-up is any link in the chain from a change to the thread that must hear of it: the record of
an effect, the firing of a watch, a step of the commit, or the call that wakes the thread.

It builds one copy of the tree in which each wake-up is skipped when an environment variable names
it. The scheduler's scenarios judge those of the engine. Those in src/os/ are judged by the real
lock's scenarios, and then by the tests on real threads, where a missing one is a hang. The
Windows back end is left out.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from places import SourceLine

ROOT = Path(__file__).resolve().parents[2]
HANG_SECONDS = 20
SCHEDULER, LOCK, SEAM = (
    f"tests/schedules/{name}" for name in ("schedules", "lock_schedules", "seam_test")
)

# The calls that are removed. Each pattern matches the end of what stands before the arguments.
WAKERS = (
    # These record what a change calls for.
    r"effects(_|\(\))?\.Add",
    "Announce",
    "Nudge",
    # These fire and deliver watches.
    "Fire",
    "FireWatchesForStart",
    r"(watches\(\)|inbox_)\.Deliver",
    # These have a job of the lineup end under the lock, where its waiter is told.
    r"lineup\(\)\.Await",
    "AwaitAll",
    "RecallAwaited",
    # These are the commit and its steps.
    r"Commit\w*",
    r"Review\w*",
    r"Grant\w*",
    r"End\w*Patience",
    "Dismiss",
    "Rearm",
    "Send(For|Behind|ToSearch)",
    r"channel_\.Send",
    # These wake a thread.
    r"Wake\w*",
    "FireTokens",
    "Raise",
    r"wait_group\(\)\.Close",
)
# A function's name, with the objects or the class before it.
CALLEE = re.compile(r"(?<![\w:.>])(?:\w+(?:\(\))?(?:\.|->|::))*\w+(?=\()")
# What stands before the name in a declaration or a comment, and never in a call.
NOT_A_CALL = re.compile(r"(?:\w[&*]?(?<!\breturn)(?<!\belse)(?<!\bdo) |//.*)$")

# With the number of no wake-up, nothing is removed. With SURVEY, each one reports its first use.
NOTHING, SURVEY = 0, -1
SWITCH = f"""#pragma once
#include <cstdio>
#include <cstdlib>
template <int kSite>
bool WakeUpRemoved() {{
  static const int removed = [] {{
    const int number = std::atoi(std::getenv("REMOVED_WAKE_UP"));
    if (number == {SURVEY}) std::fprintf(stderr, "REACHED %d\\n", kSite);
    return number;
  }}();
  return removed == kSite;
}}
"""


@dataclass(frozen=True)
class Site(SourceLine):
    call: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.call}"

    @property
    def in_os(self) -> bool:
        return self.file.parts[1] == "os"

    @property
    def in_portable_back_end(self) -> bool:
        return "portable" in self.file.parts or self.file.name == "sleeper_table.hpp"


def is_waker(callee: str, waker: str) -> bool:
    return re.search(rf"\b(?:{waker})$", callee) is not None


def wake_ups(text: str) -> Iterator[tuple[int, int]]:
    """Where each call of a waker starts and ends."""
    for callee in CALLEE.finditer(text):
        before = text[text.rfind("\n", 0, callee.start()) + 1 : callee.start()]
        if NOT_A_CALL.search(before) or not any(is_waker(callee[0], waker) for waker in WAKERS):
            continue
        end = callee.end() + 1
        while text.count("(", callee.end(), end) != text.count(")", callee.end(), end):
            end += 1
        yield callee.start(), end


def left_out(folder: str, names: list[str]) -> list[str]:
    """What the copy of the tree does without. Further down, a source's name may start so too."""
    return [name for name in names if Path(folder) == ROOT and name.startswith((".git", "build"))]


def add_switches(tree: Path) -> list[Site]:
    """Makes each wake-up under `tree`/src conditional. Site N of the result is number N + 1."""
    sites: list[Site] = []
    for path in sorted((tree / "src").rglob("*.?pp")):
        text = path.read_text()
        switched, done = "#include <removed.hpp>\n#line 1\n", 0
        for start, end in wake_ups(text) if path.parent.name != "windows" else ():
            call = text[start:end]
            line = text.count("\n", 0, start) + 1
            sites.append(Site(path.relative_to(tree), line, " ".join(call.split())))
            switched += text[done:start]
            switched += f"(WakeUpRemoved<{len(sites)}>() ? decltype({call})() : {call})"
            done = end
        if done != 0:
            path.write_text(switched + text[done:])
    (tree / "src/removed.hpp").write_text(SWITCH)
    for waker in WAKERS:
        if not any(re.search(rf"\b(?:{waker})\(", site.call) for site in sites):
            sys.exit(f"nothing in src/ calls {waker}: bring WAKERS up to date")
    return sites


def copy_changes(source: Path, target: Path) -> None:
    """Copies only the files that differ, so that a build in a kept folder does the least."""
    for path in filter(Path.is_file, source.rglob("*")):
        copy = target / path.relative_to(source)
        if not copy.exists() or copy.read_bytes() != path.read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


def make(tree: Path, build: Path, targets: list[str], *options: str) -> None:
    if not (build / "build.ninja").exists():
        setup = ["meson", "setup", "-Dsamples=disabled", "-Dbenchmarks=disabled", *options]
        subprocess.run([*setup, str(build), str(tree)], check=True, stdout=sys.stderr)
    subprocess.run(["ninja", "-C", str(build), *targets], check=True, stdout=sys.stderr)


def run(
    command: list[str | Path], number: int, timeout: int | None = None
) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "REMOVED_WAKE_UP": str(number)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)


def failure_of(result: subprocess.CompletedProcess[str]) -> str | None:
    if result.returncode == 0:
        return None
    found = re.search(r"^FAILED (.*)", result.stderr, re.MULTILINE)
    return found[1] if found else f"exit code {result.returncode}"


def failure(command: list[str | Path], number: int, timeout: int | None = None) -> str | None:
    """How `command` fails without that wake-up; None if it passes."""
    try:
        return failure_of(run(command, number, timeout))
    except subprocess.TimeoutExpired:
        return "a hang"


def expect_no(problem: str | None) -> None:
    if problem:
        sys.exit(f"the tests fail with nothing removed: {problem}")


class Scenarios:
    """Judges the engine's wake-ups, and tries the likeliest scenarios first."""

    FEW = ["--no-exhaustive", "--random", "5"]
    SOME = ["--no-exhaustive", "--random", "50"]
    # These are the schedules that `./dev test gcc` runs.
    ALL = ["--random", "400"]

    def __init__(self, program: Path, quick: bool) -> None:
        self.program = program
        self.quick = quick
        self.reached: dict[str, set[int]] = {}
        self.seconds: dict[str, float] = {}
        # The scenarios that have caught a wake-up, and that wake-up's file.
        self.catches: set[tuple[str, Path]] = set()
        listing = run([program, "--no-exhaustive", "--random", "1", "--cpus", "1"], NOTHING)
        expect_no(failure_of(listing))
        for name in re.findall(r"random  (\w+)", listing.stdout):
            start = time.monotonic()
            survey = run([program, "--only", name, *self.SOME], SURVEY)
            expect_no(failure_of(survey))
            self.seconds[name] = time.monotonic() - start
            self.reached[name] = set(map(int, re.findall(r"REACHED (\d+)", survey.stderr)))

    def judge(self, number: int, site: Site) -> str | None:
        # Removing a call changes nothing in a schedule that does not reach it.
        names = [name for name, reached in self.reached.items() if number in reached]
        names.sort(key=self.seconds.__getitem__)
        proven = [name for name in names if (name, site.file) in self.catches]
        rest = [name for name in names if name not in proven]
        rounds = [(proven, self.SOME), (rest, self.FEW), (rest, self.SOME)]
        if not self.quick:
            rounds.append((names + [name for name in self.reached if name not in names], self.ALL))
        for candidates, flags in rounds:
            for name in candidates:
                command: list[str | Path] = [self.program, "--only", name, *flags]
                # The scheduler cannot end a loop that never calls it.
                timeout = HANG_SECONDS * (30 if flags == self.ALL else 1)
                if caught := failure(command, number, timeout):
                    # The survey has not tried the longest runs, nor any against the timeout.
                    expect_no(failure(command, NOTHING, timeout))
                    self.catches.add((name, site.file))
                    return caught
        return None


def check(sites: dict[int, Site], folder: Path, quick: bool) -> int:
    """Prints the verdict on each site, and returns how many were not caught."""
    tree, build, portable = (folder / name for name in ("tree", "build", "portable"))

    def judge_portable(number: int) -> str | None:
        return failure([portable / SEAM], number, HANG_SECONDS)

    def judge_lock(number: int) -> str | None:
        scheduled = failure([build / LOCK, "--cpus", "2"], number)
        return scheduled or failure([build / SEAM], number, HANG_SECONDS)

    if any(site.in_portable_back_end for site in sites.values()):
        make(tree, portable, [SEAM], "-Dos=posix", "-Dunity=on", "-Dunity_size=16")
        expect_no(judge_portable(NOTHING))
    if any(site.in_os for site in sites.values()):
        make(tree, build, [LOCK, SEAM], "-Dchecks=true")
        expect_no(judge_lock(NOTHING))
    if not all(site.in_os for site in sites.values()):
        make(tree, build, [SCHEDULER], "-Dchecks=true")
        scenarios = Scenarios(build / SCHEDULER, quick)

    def judge(number: int) -> str | None:
        site = sites[number]
        if site.in_portable_back_end:
            return judge_portable(number)
        return judge_lock(number) if site.in_os else scenarios.judge(number, site)

    missed = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as executor:
        for site, caught in zip(sites.values(), executor.map(judge, sites)):
            missed += caught is None
            print(f"{site}\n    {caught or 'NOT CAUGHT'}", flush=True)
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test wakeups")
    parser.add_argument(
        "places",
        nargs="*",
        default=["src"],
        metavar="PLACE",
        help="only the wake-ups in this folder, file or FILE:LINE, such as src/results",
    )
    parser.add_argument("--list", action="store_true", help="name the wake-ups, and build nothing")
    parser.add_argument("--quick", action="store_true", help="try 50 schedules a scenario, no more")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="build there, so that the next run builds less"
    )
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        switched = Path(scratch, "switched")
        shutil.copytree(ROOT, switched, ignore=left_out)
        sites = {
            number: site
            for number, site in enumerate(add_switches(switched), 1)
            if site.is_in(arguments.places)
        }
        if not sites:
            parser.error(f"there is no wake-up in {' or '.join(arguments.places)}")
        if arguments.list:
            print(*sites.values(), sep="\n")
            return 0
        folder = arguments.keep or Path(scratch)
        copy_changes(switched, folder / "tree")
        missed = check(sites, folder, arguments.quick)
    print(f"{len(sites) - missed} of {len(sites)} removed wake-ups were caught")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
