"""Runs each measurement in a process of its own, and lets the contestants take turns."""

import contextlib
import os
import shlex
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO

from .build import BenchError

# Results by name. The name gives the unit; plain "ns" is the time per job.
Figures = dict[str, float]
Measure = Callable[[], Figures]
Samples = dict[str, list[Figures]]  # by contestant
Excuse = Callable[[Samples], list[str]]  # names those who need not play another round
Stream = IO[bytes] | int

TIME_LIMIT_S = 10.0


class Crash(BenchError):
    """A signal ended the program."""

    def __init__(self, command: Sequence[str], number: int) -> None:
        self.signal_name = signal.strsignal(number) or f"Signal {number}"
        super().__init__(f"`{shlex.join(command)}` crashed: {self.signal_name}")


@contextlib.contextmanager
def child(
    command: Sequence[str], stdin: Stream = subprocess.DEVNULL, stdout: Stream = subprocess.PIPE
) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that, with those it starts, does not outlive the block."""
    with subprocess.Popen(command, stdin=stdin, stdout=stdout, start_new_session=True) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def run(
    command: Sequence[str],
    limit_s: float = TIME_LIMIT_S,
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = subprocess.PIPE,
) -> str:
    """The command's output. Past the limit it is killed, and TimeoutExpired is raised."""
    with child(command, stdin, stdout) as process:
        output, _ = process.communicate(timeout=limit_s)
    if process.returncode < 0:
        raise Crash(command, -process.returncode)
    if process.returncode != 0:
        raise BenchError(f"`{shlex.join(command)}` ended with status {process.returncode}")
    return (output or b"").decode(errors="replace")


def parse_figures(output: str) -> Figures:
    return {name: float(value) for name, value in map(str.split, output.splitlines())}


def wall_time(command: Sequence[str], stdin: Stream = subprocess.DEVNULL) -> Figures:
    """Waits on the output pipe, which ends with the process: a timed wait alone would poll."""
    start = time.perf_counter()
    with child(command, stdin) as process:
        assert process.stdout is not None
        size = 0
        while block := os.read(process.stdout.fileno(), 1 << 20):
            size += len(block)
        if process.wait() != 0:
            raise BenchError(f"`{shlex.join(command)}` ended with status {process.returncode}")
    return {"ms": (time.perf_counter() - start) * 1e3, "output_bytes": size}


def take_turns(contestants: Mapping[str, Measure], rounds: int, excuse: Excuse | None) -> Samples:
    """One that passes the time limit is not run again, and is left with no samples."""
    samples: Samples = {name: [] for name in contestants}
    playing = list(contestants)
    for _ in range(rounds):
        for name in playing.copy():
            try:
                samples[name].append(contestants[name]())
            except subprocess.TimeoutExpired:
                samples[name].clear()
                playing.remove(name)
        excused = excuse(samples) if excuse else []
        playing = [name for name in playing if name not in excused]
        playing = playing[1:] + playing[:1]  # so that none always goes first
    return samples


def medians(samples: Sequence[Figures]) -> Figures:
    names = samples[0] if samples else {}
    return {name: statistics.median(sample[name] for sample in samples) for name in names}
