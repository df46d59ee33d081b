"""The wait_all sample."""

import unittest

import harness


class WaitAllTest(unittest.TestCase):
    def test_every_result_is_there_after_the_wait(self) -> None:
        done = harness.run()
        self.assertEqual((done.returncode, done.stderr), (0, b""))
        expected = [b"%d squared is %d" % (i, i * i) for i in range(10)]
        self.assertEqual(done.stdout.splitlines(), expected)


if __name__ == "__main__":
    harness.main()
