"""Checks that the trace sample writes a true account, in Chrome's trace format."""

import itertools
import json
import os
import tempfile
import unittest
from typing import Any

import harness

Event = dict[str, Any]


def of_phase(events: list[Event], phase: str) -> list[Event]:
    return [event for event in events if event["ph"] == phase]


def names(events: list[Event], kind: str) -> dict[int, str]:
    return {e["tid"]: e["args"]["name"] for e in of_phase(events, "M") if e["name"] == kind}


class Trace(unittest.TestCase):
    def trace(self, *args: str | bytes) -> list[Event]:
        result = harness.run(*args)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        events: list[Event] = json.loads(result.stdout.decode())["traceEvents"]
        return events

    def test_each_job_is_one_slice_on_a_workers_track(self) -> None:
        events = self.trace("--workers", "3", "--jobs", "40")
        slices = of_phase(events, "X")
        expected = [(f"{'wait' if i % 4 == 3 else 'sort'} {i}", "ok") for i in range(40)]
        self.assertCountEqual(
            [(e["name"], e["args"]["status"]) for e in slices], expected + [("throw", "failed")]
        )
        tracks = names(events, "thread_name")
        workers = ["worker 0", "worker 1", "worker 2"]
        self.assertCountEqual(tracks.values(), workers + ["dropped jobs"])
        for event in slices:
            self.assertIn(tracks[event["tid"]], workers)
            self.assertGreaterEqual(min(event["ts"], event["dur"], event["args"]["queued_us"]), 0)

    def test_one_workers_slices_follow_each_other(self) -> None:
        slices = of_phase(self.trace("--workers", "1", "--jobs", "20"), "X")
        self.assertEqual([e["name"].split()[1] for e in slices[:-1]], [str(i) for i in range(20)])
        for earlier, later in itertools.pairwise(slices):
            self.assertLessEqual(earlier["ts"] + earlier["dur"], later["ts"])

    def test_a_dropped_job_is_a_mark_with_its_reason(self) -> None:
        events = self.trace("--workers", "1", "--jobs", "2000", "--start-by-ms", "1")
        marks = of_phase(events, "i")
        self.assertEqual({e["name"] for e in marks}, {"expired"})
        self.assertEqual({names(events, "thread_name")[e["tid"]] for e in marks}, {"dropped jobs"})
        self.assertEqual(len(marks) + len(of_phase(events, "X")), 2001)

    def test_the_pools_name_stays_text(self) -> None:
        events = self.trace("--jobs", "0", "--name", b'a"\\\n}\xc3\xa9\xff')
        self.assertEqual(list(names(events, "process_name").values()), ['a"\\\n}\u00e9\ufffd'])

    def test_writes_a_file_or_says_why_not(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        path = os.path.join(folder, "trace.json")
        self.assertEqual(harness.run("--jobs", "1", path).returncode, 0)
        with open(path, encoding="utf-8") as file:
            self.assertEqual(len(of_phase(json.load(file)["traceEvents"], "X")), 2)
        for bad_path, cause in [(f"{folder}/no/file", "No such file"), ("/dev/full", "No space")]:
            result = harness.run("--jobs", "100", bad_path)
            self.assertEqual(result.returncode, 1)
            self.assertIn(f"{bad_path}: {cause}", result.stderr.decode())


if __name__ == "__main__":
    harness.main()
