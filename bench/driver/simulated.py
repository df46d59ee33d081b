"""The simulated machine: its pools, loads and targets, and how a row is run on it."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field

from . import children
from .bench import Outcome
from .build import BenchError, Build
from .children import Figures, Samples
from .pools import Pool

JOBPOOL = Pool("jobpool", "cores_jobpool")
TASKFLOW = Pool("Taskflow", "cores_taskflow")
POOLS = (JOBPOOL, TASKFLOW, Pool("moodycamel", "cores_moodycamel"), Pool("mutex", "cores_mutex"))

COMMON_LOADS = (
    *("stream", "fork-join", "for", "wait-count", "batch", "futures", "spawning", "nested"),
    *("wavefront", "fan", "scan"),
)
# No peer has lanes, costs, keys or priorities.
LOADS = (*COMMON_LOADS, "lanes", "costs", "keys", "priorities")
SHARE = "percent_in_jobs"

TRANSFER_NS = 60
# The machine tells 128 caches apart, and the main thread and jobpool's dispatcher have one each.
MOST_THREADS = 126
# A job includes a reading of the clock, and its length must fit in half a word.
SHORTEST_JOB_NS, LONGEST_JOB_NS = 100, 10_000_000
PUSHED_JOBS = 30_000
WAVEFRONT_STEPS = 256 * 256
DIVIDED_WORK_NS = 100_000_000
TIME_LIMIT_S = 600  # This is the host's time, and only ends a run that would never end.


@dataclass(frozen=True)
class Row:
    load: str
    cores: int
    pushers: int
    job_ns: int
    transfer_ns: int = TRANSFER_NS

    @property
    def jobs(self) -> int:
        if self.load == "wavefront":
            return WAVEFRONT_STEPS
        divided = self.load in ("fork-join", "for", "scan")
        return max(self.pushers, DIVIDED_WORK_NS // self.job_ns) if divided else PUSHED_JOBS

    @property
    def length(self) -> str:
        return f"{self.job_ns / 1000:g} µs"

    def runs_on(self, pool: Pool) -> bool:
        if pool == TASKFLOW:
            return self.load in COMMON_LOADS
        return pool == JOBPOOL or self.load == "stream"

    def __str__(self) -> str:
        parts = [self.load, f"{self.cores} cores", self.length]
        parts += [f"{self.pushers} pushers"] if self.pushers > 1 else []
        parts += [f"transfer {self.transfer_ns} ns"] if self.transfer_ns != TRANSFER_NS else []
        return ", ".join(parts)


def on_16_and_64(load: str, pushers: int, on_16: int, on_64: int) -> dict[Row, int]:
    """Both rows give the pool the same number of jobs each second."""
    return {Row(load, 16, pushers, 5_000): on_16, Row(load, 64, pushers, 20_000): on_64}


# Each target is the least percentage of the workers' time that goes into jobs.
TARGETS = {
    Row("stream", 16, 8, 2_000): 70,
    Row("stream", 16, 1, 5_000): 90,
    **on_16_and_64("stream", 8, 95, 97),
    **{Row("stream", 16, pushers, 10_000): 95 for pushers in (1, 8)},
    Row("stream", 64, 8, 10_000): 90,
    Row("stream", 64, 8, 5_000): 80,
    Row("stream", 64, 1, 20_000): 95,
    **{Row("stream", 64, pushers, 50_000): 98 for pushers in (1, 8)},
    Row("fork-join", 64, 1, 1_000): 85,
    Row("for", 64, 1, 1_000): 85,
    # A scan makes most additions twice, and only one of the two counts.
    Row("scan", 64, 1, 100): 35,
    Row("wait-count", 16, 1, 20_000): 90,
    Row("batch", 16, 1, 20_000): 90,
    **on_16_and_64("futures", 8, 88, 94),
    **on_16_and_64("batch", 8, 88, 94),
    **on_16_and_64("lanes", 8, 85, 92),
    **on_16_and_64("costs", 8, 85, 92),
    **on_16_and_64("keys", 8, 85, 92),
    **on_16_and_64("priorities", 8, 85, 92),
    **on_16_and_64("spawning", 1, 88, 93),
    **on_16_and_64("nested", 1, 75, 80),
}

# Its target is to be level with Taskflow.
WAVEFRONT = Row("wavefront", 64, 1, 10_000)

# The chart has a panel for each number of cores and of pushers.
CURVE_CORES, CURVE_PUSHERS = (16, 64), (1, 8)
CURVE_JOB_NS = (1_000, 2_000, 5_000, 10_000, 20_000, 50_000, 100_000)


@dataclass
class Machine:
    """Runs rows, and remembers their figures so that no section repeats another's."""

    build: Build
    rounds: int
    at_once: int
    samples: dict[Row, Samples] = field(default_factory=dict)

    def run(self, rows: Sequence[Row], pools: Sequence[Pool]) -> dict[Row, Outcome]:
        rows = list(dict.fromkeys(rows))
        wanted = [(row, pool) for row in rows for pool in pools if row.runs_on(pool)]
        new = [(row, pool) for row, pool in wanted if pool.name not in self.samples.get(row, {})]
        programs = {pool: self.build.program(pool.program) for _, pool in new}

        def repeat(run: tuple[Row, Pool]) -> list[Figures]:
            row, pool = run
            sys.stderr.write(f"simulating {pool.name}: {row}\n")
            return [measure(programs[pool], row) for _ in range(self.rounds)]

        # Virtual time does not depend on the host's load, so runs may share the host.
        with ThreadPoolExecutor(self.at_once) as executor:
            for (row, pool), samples in zip(new, executor.map(repeat, new)):
                self.samples.setdefault(row, {})[pool.name] = samples
        return {row: Outcome(self._medians(row), set()) for row, _ in wanted}

    def record(self) -> list[dict[str, object]]:
        """Everything that has been measured, as --json saves it."""
        return [
            asdict(row) | {"medians": self._medians(row), "samples": samples}
            for row, samples in self.samples.items()
        ]

    def _medians(self, row: Row) -> dict[str, Figures]:
        return {name: children.medians(own) for name, own in self.samples[row].items()}


def measure(program: str, row: Row) -> Figures:
    command = ["env", "-u", "SIM_WAKE_NS", f"SIM_CORES={row.cores}"]
    command += [f"SIM_TRANSFER_NS={row.transfer_ns}", program, row.load]
    command += map(str, (row.pushers, row.job_ns, row.jobs))
    try:
        return children.parse_figures(children.run(command, TIME_LIMIT_S))
    except subprocess.TimeoutExpired:
        raise BenchError(f"`{shlex.join(command)}` did not end in {TIME_LIMIT_S} s") from None
