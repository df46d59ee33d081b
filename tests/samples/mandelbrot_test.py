"""Checks the mandelbrot sample's picture, its progress, and its care for the output file."""

import os
import resource
import signal
import struct
import tempfile
import unittest
import zlib
from pathlib import Path

import harness

SMALL = ("--width", "64", "--height", "40")
# It would outlast harness.TIMEOUT, so a run that ends did not draw.
ENDLESS = ("--width", "2000", "--height", "2000", "--real", "0", "--iterations", "100000")


def chunks(png: bytes, kind: bytes) -> bytes:
    """The contents of all the chunks of one kind."""
    found, at = b"", 8
    while at < len(png):
        length, name = struct.unpack_from(">I4s", png, at)
        if name == kind:
            found += png[at + 8 : at + 8 + length]
        at += 12 + length
    return found


class Mandelbrot(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "out.png"
        self.path.write_bytes(b"old")

    def draw(self, *args: str) -> bytes:
        result = harness.run(str(self.path), *args)
        self.assertEqual(result.returncode, 0, result.stderr)
        return self.path.read_bytes()

    def assert_untouched(self) -> None:
        self.assertEqual(list(self.folder.iterdir()), [self.path])
        self.assertEqual(self.path.read_bytes(), b"old")

    def test_every_row_is_drawn_and_the_same_for_any_workers(self) -> None:
        png = self.draw(*SMALL, "-j", "1")
        self.assertEqual(struct.unpack_from(">IIBB", chunks(png, b"IHDR")), (64, 40, 8, 2))
        data = zlib.decompress(chunks(png, b"IDAT"))
        stride = 1 + 64 * 3
        self.assertEqual(len(data), 40 * stride)
        for start in range(0, len(data), stride):
            self.assertTrue(any(data[start + 1 : start + stride]), "a row is black")
        for workers in ("2", "7", "64"):
            self.assertEqual(self.draw(*SMALL, "-j", workers), png)

    def test_the_set_is_black_and_the_outside_is_not(self) -> None:
        for real, black in [("-1", True), ("1", False)]:
            png = self.draw("--width", "1", "--height", "1", "--real", real, "--imag", "0")
            self.assertEqual(zlib.decompress(chunks(png, b"IDAT"))[1:] == bytes(3), black)

    def test_a_log_gets_the_speed_up_and_a_line_for_each_quarter(self) -> None:
        result = harness.run(*SMALL, "-j", "3", cwd=self.folder)
        self.assertRegex(
            result.stdout.decode(),
            r"^mandelbrot.png: \S+ s on one thread, \S+ s on 3 workers: a speed-up of \d+\.\d\d\n$",
        )
        lines = [f"{who}: {n}%\n" for who in ("one thread", "3 workers") for n in (25, 50, 75, 100)]
        self.assertEqual(result.stderr.decode(), "".join(lines))

    def test_a_terminal_gets_a_line_that_changes(self) -> None:
        with harness.Terminal() as terminal:
            harness.run(*SMALL, "-j", "3", cwd=self.folder, stderr=terminal.device)
            harness.wait_until(lambda: b"3 workers: 100%\r\n" in terminal.read(), "it is shown")
            self.assertIn(b"\r3 workers: 5%\r3 workers: 7%\r", terminal.read())
            self.assertEqual(terminal.read().count(b"\n"), 2)

    def test_bad_flags_are_named(self) -> None:
        bad = "--jobs=0 --jobs=-1 --width=0 --width=8193 --height=99999999999 --iterations=x"
        for flag in f"{bad} --zoom=0 --zoom=nan --real=inf --imag=nan --colour".split():
            with self.subTest(flag):
                result = harness.run(str(self.path), flag)
                self.assertEqual((result.returncode, result.stdout), (2, b""))
                self.assertIn(flag.partition("=")[0], result.stderr.decode())
                self.assert_untouched()

    def test_an_unwritable_file_is_refused_before_drawing(self) -> None:
        os.mkfifo(self.folder / "pipe")
        self.path.chmod(0o444)
        causes = {"no/out.png": "No such file", "x" * 300: "File name too long"}
        causes |= dict.fromkeys([".", "", "pipe"], "not a regular file")
        if os.geteuid() != 0:
            causes["out.png"] = "Permission denied"
        for name, cause in causes.items():
            with self.subTest(name):
                result = harness.run(name, *ENDLESS, cwd=self.folder)
                self.assertEqual(result.returncode, 1)
                self.assertIn(f"cannot write {name}: {cause}", result.stderr.decode())

    def test_a_failed_write_keeps_the_old_file(self) -> None:
        def limit_files() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        result = harness.run(str(self.path), *SMALL, preexec_fn=limit_files)
        self.assertEqual(result.returncode, 1)
        self.assertIn("out.png: File too large", result.stderr.decode())
        self.assert_untouched()

    def test_a_killed_run_keeps_the_old_file(self) -> None:
        with harness.start(str(self.path), *ENDLESS) as process:
            threads = f"/proc/{process.pid}/task"
            harness.wait_until(lambda: len(os.listdir(threads)) > 2, "the pool has started")
        self.assert_untouched()

    def test_a_link_and_the_files_mode_are_kept(self) -> None:
        link = self.folder / "link.png"
        link.symlink_to("out.png")
        self.path.chmod(0o600)
        self.assertEqual(harness.run(str(link), *SMALL).returncode, 0)
        self.assertTrue(link.is_symlink())
        self.assertEqual(self.path.read_bytes()[:8], b"\x89PNG\r\n\x1a\n")
        self.assertEqual(self.path.stat().st_mode & 0o777, 0o600)


if __name__ == "__main__":
    harness.main()
