"""The autoscale sample."""

import re
import unittest

import harness

ROW = re.compile(r" *(?P<load>\d+) +(?P<workers>\d+) (?P<bar>#*\.*) +(?P<backlog>\d+) (?P<tail>=*)")


class AutoscaleTest(unittest.TestCase):
    def test_workers_follow_the_load_up_and_down(self) -> None:
        done = harness.run()
        self.assertEqual((done.returncode, done.stderr), (0, b""))
        _, *lines, books = done.stdout.decode().splitlines()

        jobs = 0
        workers = []
        for line in lines:
            row = ROW.fullmatch(line)
            assert row, line
            self.assertGreaterEqual(len(row["bar"]), int(row["workers"]), line)
            self.assertEqual(len(row["tail"]), min(int(row["backlog"]), 30), line)
            jobs += int(row["load"])
            workers.append(int(row["workers"]))

        self.assertEqual((workers[0], workers[-1]), (2, 2))
        self.assertIn(max(workers), range(3, 25))
        self.assertEqual(books, f"ran {jobs} of {jobs} jobs")


if __name__ == "__main__":
    harness.main()
