"""The hello sample."""

import unittest

import harness


class HelloTest(unittest.TestCase):
    def test_every_job_has_run_once_by_the_exit(self) -> None:
        done = harness.run()
        self.assertEqual((done.returncode, done.stderr), (0, b""))
        self.assertCountEqual(done.stdout.splitlines(), [b"hello %d" % i for i in range(10)])


if __name__ == "__main__":
    harness.main()
