"""The pgzip tool, against gzip."""

import contextlib
import os
import random
import resource
import signal
import subprocess
import tempfile
import unittest
import zlib
from collections.abc import Callable
from pathlib import Path

import harness

BLOCK = 1024 * 1024


def gzip(flag: str, data: bytes) -> bytes:
    return subprocess.check_output(["gzip", flag], input=data)


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


def log(size: int) -> bytes:
    """Text that compresses as a server's log does."""
    line = b'{"id": %d, "path": "/items/%d", "status": 200, "agent": "curl", "ms": %d}\n'
    below = random.Random(size).randrange
    return b"".join(line % (i, below(500), below(90)) for i in range(size // 64))[:size]


def trickle_until(
    process: "subprocess.Popen[bytes]", condition: Callable[[], object], what: str
) -> None:
    """Keeps stdin from falling silent, with too few bytes ever to fill a block."""

    def after_a_line() -> object:
        assert process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), b"line\n")
        return condition()

    harness.wait_until(after_a_line, what)


def limit_file_size() -> None:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (BLOCK // 2, BLOCK // 2))


class OutputTest(unittest.TestCase):
    def compress(self, data: bytes, *flags: str) -> bytes:
        done = harness.run(*flags, input=data)
        self.assertEqual((done.returncode, done.stderr), (0, b""))
        return done.stdout

    def test_gzip_restores_sizes_around_the_block(self) -> None:
        for size in (0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK):
            with self.subTest(size):
                data = log(size)
                self.assertEqual(gzip("-d", self.compress(data)), data)

    def test_the_output_is_the_same_for_every_j(self) -> None:
        data = log(2 * BLOCK) + noise(BLOCK // 4) + bytes(5 * BLOCK) + log(BLOCK)
        for level in ("--level=1", "--level=6"):
            outputs = {self.compress(data, level, jobs) for jobs in ("-j1", "-j2", "--jobs=9")}
            self.assertEqual(len(outputs), 1)
            self.assertEqual(gzip("-d", outputs.pop()), data)

    def test_the_size_is_within_two_percent_of_gzip(self) -> None:
        inputs = {
            "log": log(3 * BLOCK),
            "noise": noise(2 * BLOCK),
            "zeros": bytes(16 * BLOCK),
            "one line": b"hello, world\n" * 600_000,
            "far repeats": noise(30_000) * 200,  # needs each block's history
            "tiny": b"hello\n",
        }
        for name, data in inputs.items():
            with self.subTest(name):
                output = self.compress(data)
                self.assertEqual(gzip("-d", output), data)
                self.assertLessEqual(len(output), 1.02 * len(gzip("-6", data)))

    def test_a_higher_level_is_smaller(self) -> None:
        data = log(BLOCK // 2)
        outputs = [self.compress(data, "--level", level) for level in "169"]
        self.assertGreater(len(outputs[0]), len(outputs[1]))
        self.assertGreater(len(outputs[1]), len(outputs[2]))
        self.assertEqual(outputs[1], self.compress(data))
        self.assertEqual(gzip("-d", outputs[2]), data)

    def test_short_reads_and_a_pause_do_not_change_the_output(self) -> None:
        data = log(2 * BLOCK + 5)
        pause = BLOCK + 997
        with tempfile.NamedTemporaryFile() as output:
            written = Path(output.name).read_bytes
            with harness.start(stdin=subprocess.PIPE, stdout=output, bufsize=0) as process:
                assert process.stdin
                for start in range(0, pause, 997):
                    process.stdin.write(data[start : min(start + 997, pause)])
                harness.wait_until(
                    lambda: zlib.decompressobj(wbits=31).decompress(written()) == data[:BLOCK],
                    "the first block is written during the pause",
                )
                process.communicate(data[pause:], timeout=harness.TIMEOUT)
            self.assertEqual(written(), self.compress(data))

    def test_finished_blocks_come_out_while_stdin_trickles(self) -> None:
        data = log(3 * BLOCK)
        for jobs in ("-j1", "-j8"):
            with self.subTest(jobs), tempfile.NamedTemporaryFile() as output, harness.start(
                jobs, stdin=subprocess.PIPE, stdout=output
            ) as process:
                assert process.stdin
                process.stdin.write(data)
                process.stdin.flush()
                written = Path(output.name).read_bytes
                trickle_until(
                    process,
                    lambda: zlib.decompressobj(wbits=31).decompress(written()) == data,
                    "the full blocks are written",
                )


class ErrorTest(unittest.TestCase):
    def expect_failure(self, done: "subprocess.CompletedProcess[bytes]", message: bytes) -> None:
        self.assertEqual((done.returncode, done.stderr), (1, b"pgzip: %s\n" % message))

    def test_an_unwritable_stdout_ends_endless_input(self) -> None:
        with open("/dev/zero", "rb") as zeros, open("/dev/full", "wb") as full:
            done = harness.run(stdin=zeros, stdout=full)
            self.expect_failure(done, b"cannot write stdout: No space left on device")
            done = harness.run(stdin=zeros, preexec_fn=lambda: os.close(1))
            self.expect_failure(done, b"cannot write stdout: Bad file descriptor")

    def test_a_disk_that_fills_while_stdin_stays_open(self) -> None:
        with tempfile.TemporaryFile() as output, harness.start(
            stdin=subprocess.PIPE, stdout=output, preexec_fn=limit_file_size
        ) as process:
            assert process.stdin and process.stderr
            process.stdin.write(noise(BLOCK))
            process.stdin.flush()
            self.assertEqual(process.wait(harness.TIMEOUT), 1)
            self.assertEqual(process.stderr.read(), b"pgzip: cannot write stdout: File too large\n")

    def test_a_disk_that_fills_while_stdin_trickles(self) -> None:
        with tempfile.TemporaryFile() as output, harness.start(
            stdin=subprocess.PIPE, stdout=output, preexec_fn=limit_file_size
        ) as process:
            assert process.stdin and process.stderr
            process.stdin.write(noise(BLOCK))
            process.stdin.flush()
            trickle_until(process, lambda: process.poll() is not None, "it has ended")
            self.assertEqual(process.returncode, 1)
            self.assertEqual(process.stderr.read(), b"pgzip: cannot write stdout: File too large\n")

    def test_a_disk_that_fills_while_stdin_is_endless(self) -> None:
        with open("/dev/urandom", "rb") as endless, tempfile.TemporaryFile() as output:
            done = harness.run("-j1", stdin=endless, stdout=output, preexec_fn=limit_file_size)
        self.expect_failure(done, b"cannot write stdout: File too large")

    def test_a_pipe_closes_while_stdin_is_endless_or_silent(self) -> None:
        # Python ignores SIGPIPE, and the program inherits that unless signals are restored.
        endings = {
            True: (-signal.SIGPIPE, b""),
            False: (1, b"pgzip: cannot write stdout: Broken pipe\n"),
        }
        with open("/dev/zero", "rb") as zeros:
            for stdin in (zeros, subprocess.PIPE):
                for restore, ending in endings.items():
                    with self.subTest(stdin=stdin, sigpipe=restore), harness.start(
                        stdin=stdin, restore_signals=restore
                    ) as process:
                        assert process.stdout and process.stderr
                        self.assertEqual(process.stdout.read(2), b"\x1f\x8b")
                        process.stdout.close()
                        status = process.wait(harness.TIMEOUT)
                        self.assertEqual((status, process.stderr.read()), ending)

    def test_a_read_error_does_not_leave_a_valid_archive(self) -> None:
        folder = os.open("/", os.O_RDONLY)
        self.addCleanup(os.close, folder)
        done = harness.run(stdin=folder)
        self.expect_failure(done, b"cannot read stdin: Is a directory")
        check = subprocess.run(["gzip", "-t"], input=done.stdout, capture_output=True, check=False)
        self.assertIn(b"unexpected end of file", check.stderr)

    def test_a_closed_stdin(self) -> None:
        done = harness.run(preexec_fn=lambda: os.close(0))
        self.expect_failure(done, b"cannot read stdin: Bad file descriptor")

    def test_a_terminal_gets_help_but_no_compressed_data(self) -> None:
        with harness.Terminal() as terminal:
            done = harness.run(stdout=terminal.device)
            self.assertEqual((done.returncode, terminal.read()), (1, b""))
            self.assertIn(b"stdout is a terminal", done.stderr)
            self.assertEqual(harness.run("--help", stdout=terminal.device).returncode, 0)
            self.assertIn(b"--level", terminal.read())

    def test_bad_usage_names_the_cause(self) -> None:
        cases = [["--jobs", jobs] for jobs in ("0", "-1", "two", "", "1025")]
        cases += [["--level", level] for level in ("0", "10", "-1", "best", "")]
        for arguments in [*cases, ["--level"], ["notes.txt"]]:
            with self.subTest(arguments):
                done = harness.run(*arguments)
                self.assertEqual((done.returncode, done.stdout), (2, b""))
                self.assertIn(arguments[0].encode(), done.stderr)


if __name__ == "__main__":
    harness.main()
