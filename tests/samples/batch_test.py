"""The batch sample."""

import unittest

import harness


class BatchTest(unittest.TestCase):
    def test_one_failure_cancels_the_rest_and_every_part_is_reported(self) -> None:
        done = harness.run()
        self.assertEqual((done.returncode, done.stderr), (0, b""))
        results = [line.split(": ", 1) for line in done.stdout.decode().splitlines()]
        self.assertCountEqual([part for part, _ in results], [f"part {i}" for i in range(8)])
        self.assertRegex(results[0][1], r"^\d+ kB$")

        outcomes = [outcome for _, outcome in sorted(results)]
        self.assertEqual(outcomes[4], "failed: connection reset")
        self.assertEqual(outcomes[7], "cancelled before it started")
        for outcome in (outcomes[3], outcomes[5]):
            self.assertIn(outcome, ("failed: stopped early", "cancelled before it started"))


if __name__ == "__main__":
    harness.main()
