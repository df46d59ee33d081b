"""The sections of `./dev cores`, which compares the pools on the simulated machine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from driver import report, simulated
from driver.bench import Outcome
from driver.pools import Pool
from driver.report import Scorecard, Target, speedup
from driver.simulated import JOBPOOL, SHARE, TARGETS, TASKFLOW, Machine, Row

OTHER_TRANSFERS_NS = (40, 120)
LEVEL_OR_AHEAD = speedup(1, floor=0.99)
WIDE_SPREAD = 2  # Runs that differ by this many points have their range shown.


@dataclass
class Simulation:
    """What was selected, and the verdicts so far."""

    machine: Machine
    pools: Sequence[Pool]
    loads: Sequence[str]
    transfer_ns: int
    card: Scorecard = field(default_factory=Scorecard)

    def selected(self, rows: Iterable[Row]) -> list[Row]:
        """The rows of the chosen loads, at the chosen transfer time."""
        chosen = [row for row in rows if row.load in self.loads]
        return [replace(row, transfer_ns=self.transfer_ns) for row in chosen]

    def tabulate(self, rows: Sequence[Row], pools: Sequence[Pool]) -> dict[Row, Outcome]:
        outcomes = self.machine.run(rows, pools)

        def share(row: Row, outcome: Outcome, pool: Pool) -> str:
            if pool.name not in outcome.medians:
                return "-"
            runs = [sample[SHARE] for sample in self.machine.samples[row][pool.name]]
            wide = max(runs) - min(runs) >= WIDE_SPREAD
            spread = f" ({min(runs):.0f} to {max(runs):.0f})" if wide else ""
            return f"{outcome.of(pool, SHARE):.1f}%{spread}"

        def cells(row: Row, outcome: Outcome) -> list[str]:
            setting = [str(row.cores), str(row.pushers), row.length, f"{row.transfer_ns} ns"]
            return [row.load, *setting, *(share(row, outcome, pool) for pool in pools)]

        header = ["Load", "Cores", "Pushers", "Job", "Transfer", *(pool.name for pool in pools)]
        report.table(header, (cells(*item) for item in outcomes.items()))
        return outcomes

    def judge(self, outcomes: dict[Row, Outcome]) -> None:
        """Holds jobpool against each row's target, or against Taskflow where there is none."""
        for row, outcome in outcomes.items():
            if JOBPOOL.name not in outcome.medians:
                continue
            if row in TARGETS:
                target = Target(TARGETS[row], at_least=True, unit="%")
                self.card.value(str(row), outcome.of(JOBPOOL, SHARE), target)
            elif TASKFLOW.name in outcome.medians:
                label = f"{row}: speed against Taskflow"
                ours, theirs = outcome.of(JOBPOOL), outcome.of(TASKFLOW)
                self.card.ratio(label, ours, theirs, "ns", LEVEL_OR_AHEAD)


def targets(simulation: Simulation) -> None:
    """every row that has a target"""
    rows = simulation.selected([*TARGETS, simulated.WAVEFRONT])
    simulation.judge(simulation.tabulate(rows, simulation.pools))


def robustness(simulation: Simulation) -> None:
    """those rows against Taskflow, at transfers of 40 and 120 ns, and on 8 and 32 cores"""
    usual = simulation.selected([*TARGETS, simulated.WAVEFRONT])
    rows = [replace(row, transfer_ns=time) for time in OTHER_TRANSFERS_NS for row in usual]
    rows += [replace(row, cores=row.cores // 2) for row in usual]
    pools = [pool for pool in simulation.pools if pool in (JOBPOOL, TASKFLOW)]
    simulation.judge(simulation.tabulate(rows, pools))


def curve(simulation: Simulation) -> None:
    """the stream with jobs of 1 to 100 µs, for the chart"""
    rows = (
        Row("stream", cores, pushers, job_ns)
        for cores in simulated.CURVE_CORES
        for pushers in simulated.CURVE_PUSHERS
        for job_ns in simulated.CURVE_JOB_NS
    )
    simulation.tabulate(simulation.selected(rows), simulation.pools)
