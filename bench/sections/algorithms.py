"""Scans, FindIf, CopyIf and StableSort against their peers."""

from dataclasses import replace

from driver import pools, report
from driver.bench import Bench
from driver.pools import Pool
from driver.report import number

JOBPOOL = replace(pools.JOBPOOL, program="bench_algorithms")
TBB = replace(pools.TBB, program="bench_parallel_std")
BOOST = Pool("Boost.Sort", "bench_boost_sort")

# Each load has its peers, with what they call, and the speed that it should have against the best.
LOADS: dict[str, tuple[dict[Pool, str], float]] = {
    "scan-integers": ({TBB: "`tbb::parallel_scan`"}, 1.0),
    "scan-doubles": ({TBB: "`tbb::parallel_scan`"}, 1.0),
    "find-if": ({TBB: "`std::find_if(par)`"}, 1.0),
    "copy-if": ({TBB: "`std::copy_if(par)`"}, 1.0),
    **{
        f"stable-{keys}": ({TBB: "`std::stable_sort(par)`", BOOST: "`parallel_stable_sort`"}, 1.2)
        for keys in ("random", "sorted", "few")
    },
}


def algorithms(bench: Bench) -> None:
    """scans, FindIf, CopyIf and StableSort against oneTBB, std::execution::par and Boost.Sort"""
    workers = bench.describe("find-if")["workers"]
    report.paragraph(f"Times are for a whole call, on {workers} threads that include the caller.")
    for load in bench.loads(*LOADS):
        peers, target = LOADS[load]
        outcome = bench.race(load, [JOBPOOL, *peers])
        ours, theirs = outcome.of(JOBPOOL) / 1e6, outcome.best(peers)[1] / 1e6
        bench.card.speed(f"{load}: speed against the best peer", ours, theirs, "ms", target)
        for peer in bench.pools(*peers):
            bench.card.remark(f"{load}: {peers[peer]}", number(outcome.of(peer) / 1e6, "ms"))
