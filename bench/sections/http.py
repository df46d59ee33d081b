"""The http_server sample, overloaded by wrk on loopback."""

import os
import re
import time
from pathlib import Path

from driver import children
from driver.bench import Bench
from driver.build import BenchError
from driver.children import Figures
from driver.report import at_most, number

WORKERS = 8
CONNECTIONS = 10 * WORKERS
SCRIPT = Path(__file__).with_name("count_statuses.lua")


def overload(port: int, seconds: int) -> Figures:
    flags = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", f"-s{SCRIPT}"]
    output = children.run(["wrk", *flags, f"http://127.0.0.1:{port}/"])
    return children.parse_figures("\n".join(re.findall(r"^figure (.*)", output, re.MULTILINE)))


def at_rest(pid: int) -> tuple[int, int]:
    """Open descriptors and resident KiB, once the server has had time to see its clients go."""
    time.sleep(1)
    status = Path(f"/proc/{pid}/status").read_text()
    return len(os.listdir(f"/proc/{pid}/fd")), int(status.split("RssAnon:")[1].split()[0])


def serve_and_overload(server: str, seconds: int) -> Figures:
    with children.child([server, "--port=0", f"--workers={WORKERS}"]) as process:
        assert process.stdout is not None
        greeting = process.stdout.readline().decode()
        if not (listening := re.fullmatch(r"listening on 127\.0\.0\.1:(\d+)\n", greeting)):
            raise BenchError(f"http_server did not start: it printed {greeting!r}")
        port = int(listening[1])
        descriptors_before, _ = at_rest(process.pid)
        overload(port, 1)  # starts the workers, whose stacks and arenas are no leak
        _, kib_before = at_rest(process.pid)
        figures = overload(port, seconds)
        descriptors_after, kib_after = at_rest(process.pid)
    return figures | {
        "descriptors_before": descriptors_before,
        "descriptors_after": descriptors_after,
        "kib_before": kib_before,
        "kib_after": kib_after,
    }


def http(bench: Bench) -> None:
    """the http_server sample under ten times as many connections as workers"""
    if not bench.can_run(targets=["http_server"], commands=["wrk"]):
        return
    server = bench.build.program("http_server")
    seconds = max(1, round(4 * bench.scale))
    outcome = bench.contest("http", {"": lambda: serve_and_overload(server, seconds)}, rounds=1)
    figures = outcome.medians[""]
    statuses = {name[7:]: figures[name] for name in sorted(figures) if name.startswith("status_")}
    if "200" not in statuses:
        raise BenchError("http_server served no request")

    card = bench.card
    for status, count in statuses.items():
        rate = number(count / figures["seconds"])
        card.remark(f"http_server: status {status}", f"{number(count)}, or {rate} a second")
    others = sum(count for status, count in statuses.items() if status not in ("200", "503"))
    card.value("http_server: answers other than 200 and 503", others, at_most(0, ""))
    card.value("http_server: socket errors and time-outs", figures["socket_errors"], at_most(0, ""))
    for label, name, unit, target in (
        ("descriptors after against before", "descriptors", "", at_most(1)),
        ("memory after against warmed up", "kib", "KiB", at_most(1.1)),
    ):
        after, before = figures[f"{name}_after"], figures[f"{name}_before"]
        card.ratio(f"http_server: {label}", after, before, unit, target)
