"""Runs the redis_worker sample against a redis-server that each test starts on loopback."""

import json
import math
import pathlib
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import unittest
from typing import Any

import harness

QUICK_RECLAIM = ("--reclaim-ms", "500")
ROOT = pathlib.Path(__file__).resolve().parents[2]
TOO_OLD = "redis_worker: the server is too old: Redis 7 is needed\n"


class Server:
    """A private redis-server. It keeps over a restart only what a test SAVEs."""

    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self.socket_path = str(folder / "redis.sock")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = str(probe.getsockname()[1])
        self.start()

    def start(self, *options: str) -> None:
        self.process = subprocess.Popen(
            ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
            + ["--unixsocket", self.socket_path, "--dir", str(self.folder), *options],
            stdout=subprocess.DEVNULL,
        )
        harness.wait_until(lambda: b"PONG" in self.cli("PING").stdout, "Redis answers")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def cli(self, *args: str, commands: str = "") -> "subprocess.CompletedProcess[bytes]":
        command = ["redis-cli", "-s", self.socket_path, *args]
        return subprocess.run(command, input=commands.encode(), capture_output=True, check=False)

    def call(self, command: str) -> Any:
        return json.loads(self.cli("--json", *shlex.split(command)).stdout)

    def add(self, jobs: list[str]) -> None:
        """Adds entries, each given as its fields."""
        commands = "".join(f"XADD jobs * {fields}\r\n" for fields in jobs)
        self.cli("--pipe", commands=commands).check_returncode()

    def group(self) -> dict[str, Any]:
        return dict(self.call("XINFO GROUPS jobs")[0])

    def ids(self, stream: str = "jobs") -> list[str]:
        return [entry[0] for entry in self.call(f"XRANGE {stream} - +")]

    def pending_ids(self) -> list[str]:
        return [entry[0] for entry in self.call("XPENDING jobs workers - + 1000")]

    def tidy(self) -> Any:
        """Runs the command that the manual gives for it."""
        manual = (ROOT / "docs/integrations.md").read_text(encoding="utf-8")
        [(script, stream)] = re.findall(r"^redis-cli --eval (\S+) (\S+)", manual, re.MULTILINE)
        return json.loads(self.cli("--json", "--eval", str(ROOT / script), stream).stdout)

    def wait_until_pending(self, count: int) -> None:
        harness.wait_until(lambda: self.group()["pending"] == count, f"{count} are pending")

    def wait_until_done(self) -> None:
        last_id = self.call("XINFO STREAM jobs")["last-generated-id"]
        harness.wait_until(lambda: self.group()["last-delivered-id"] == last_id, "all are read")
        self.wait_until_pending(0)


class Worker:
    """A running consumer, with its output in files."""

    def __init__(self, test: "WorkerTest", name: str, *args: str) -> None:
        self.output, self.errors = test.folder / f"{name}.out", test.folder / f"{name}.err"
        with self.output.open("wb") as out, self.errors.open("wb") as err:
            flags = (*test.address, "--consumer", name, *args)
            self.process = test.enterContext(harness.start(*flags, stdout=out, stderr=err))
        self.wait_for_message("consuming")

    def wait_for_message(self, text: str) -> None:
        harness.wait_until(lambda: text in self.errors.read_text(), f"it says '{text}'")

    def numbers(self) -> list[int]:
        """The `n` of each job that it has run, having checked the job's answer."""
        numbers = []
        for line in self.output.read_text().split("\n")[:-1]:  # a kill may cut the last line
            _, number, *factors = line.replace(":", "").split()
            assert math.prod(map(int, factors)) == int(number), line
            numbers.append(int(number))
        return numbers

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(harness.TIMEOUT)


@unittest.skipUnless(shutil.which("redis-server"), "redis-server is not installed")
class WorkerTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.redis = Server(self.folder)
        self.addCleanup(self.redis.kill)
        self.address = ("--host", "127.0.0.1", "--port", self.redis.port)

    def test_three_consumers_run_every_job_though_one_is_killed(self) -> None:
        flags = ("--workers", "4", "--queue", "60", *QUICK_RECLAIM)
        workers = {name: Worker(self, name, *flags) for name in "abc"}
        victim = workers["a"]
        added: list[int] = []

        def add(count: int) -> None:
            numbers = range(len(added) + 1, len(added) + count + 1)
            self.redis.add([f"n {n} ms {int(n % 4 == 0)}" for n in numbers])
            added.extend(numbers)

        def freeze_one_with_jobs() -> bool:
            all_have_worked = all(worker.numbers() for worker in workers.values())
            add(500)  # so that the work cannot run out first
            if not all_have_worked:
                return False
            victim.process.send_signal(signal.SIGSTOP)
            if self.redis.call("XPENDING jobs workers - + 1 a"):
                return True
            victim.process.send_signal(signal.SIGCONT)
            return False

        add(10_000)
        harness.wait_until(freeze_one_with_jobs, "a consumer is stopped in the midst of its work")
        victim.process.kill()
        add(max(0, 20_000 - len(added)))
        self.redis.wait_until_done()
        self.assertEqual([workers["b"].stop(), workers["c"].stop()], [0, 0])
        ran = [worker.numbers() for worker in workers.values()]
        self.assertEqual(set().union(*ran), set(added))
        self.assertEqual(self.redis.call("XPENDING jobs workers")[0], 0)

    def test_reads_only_what_the_pool_has_room_for_and_acknowledges_nothing_early(self) -> None:
        self.redis.add(["n 2 ms 60000"] * 50)
        Worker(self, "a", "--workers", "2", "--queue", "3", *QUICK_RECLAIM)

        def renewals() -> int:
            stats = self.redis.cli("INFO", "commandstats").stdout.decode()
            return int(stats.partition("cmdstat_xclaim:calls=")[2].partition(",")[0] or 0)

        harness.wait_until(lambda: renewals() >= 2, "it has had more chances to read")
        group = self.redis.group()
        self.assertEqual((group["entries-read"], group["pending"]), (5, 5))

    def test_a_job_longer_than_the_reclaim_time_runs_once(self) -> None:
        flags = ("--workers", "1", "--queue", "0", "--reclaim-ms", "1500")
        workers = [Worker(self, name, *flags) for name in "ab"]
        self.redis.add(["n 7 ms 3000"])
        self.redis.wait_until_done()
        self.assertEqual([worker.stop() for worker in workers], [0, 0])
        self.assertEqual(workers[0].numbers() + workers[1].numbers(), [7])

    def test_failed_and_malformed_jobs_are_set_aside_whole(self) -> None:
        worker = Worker(self, "a", "--workers", "1")
        self.redis.add(["n 0", r'm "%s \r\nFLUSHALL\x00"', "n -4", "n 4 ms 60001", "n 12"])
        self.redis.wait_until_done()
        self.assertEqual(worker.numbers(), [12])
        jobs = self.redis.call("XRANGE jobs - +")
        errors = [
            "0 has no factorisation",
            "the field n is missing",
            "n must be a whole number up to 1000000000000000",
            "ms must be a whole number up to 60000",
        ]
        self.assertEqual(
            [fields for _, fields in self.redis.call("XRANGE jobs:failed - +")],
            [["failed_id", job[0], "error", error, *job[1]] for job, error in zip(jobs, errors)],
        )

    def test_a_dead_consumers_jobs_are_reclaimed_but_for_the_deleted(self) -> None:
        self.redis.add([f"n {n}" for n in range(1, 31)])
        self.redis.call("XGROUP CREATE jobs workers 0")
        self.redis.call("XREADGROUP GROUP workers dead STREAMS jobs >")
        deleted = self.redis.call("XRANGE jobs - + COUNT 1")[0][0]
        self.redis.call(f"XDEL jobs {deleted}")
        worker = Worker(self, "a", "--workers", "1", "--queue", "1", *QUICK_RECLAIM)
        self.redis.wait_until_done()
        self.assertCountEqual(worker.numbers(), range(2, 31))
        self.assertIn(f"{deleted} was deleted", worker.errors.read_text())

    def test_carries_on_after_a_restart_that_kept_the_data(self) -> None:
        worker = Worker(self, "a", "--workers", "1", *QUICK_RECLAIM)
        self.redis.add([f"n {n} ms 10" for n in range(1, 61)])
        harness.wait_until(worker.numbers, "a job has run")
        self.redis.call("SAVE")
        self.redis.kill()
        worker.wait_for_message("cannot connect")
        self.redis.start()
        self.redis.wait_until_done()
        self.assertEqual(set(worker.numbers()), set(range(1, 61)))
        worker.wait_for_message("reconnected")
        self.assertEqual(worker.stop(), 0)

    def test_makes_the_group_again_when_it_has_gone(self) -> None:
        worker = Worker(self, "a")
        self.redis.kill()
        self.redis.start()
        self.redis.add(["n 6"])
        harness.wait_until(lambda: worker.numbers() == [6], "it works after the restart")
        self.redis.call("DEL jobs")
        self.redis.add(["n 10"])
        harness.wait_until(lambda: worker.numbers() == [6, 10], "it works after the deletion")
        self.assertEqual(worker.stop(), 0)

    def test_sigterm_finishes_the_jobs_held_and_reads_no_more(self) -> None:
        self.redis.add([f"n {n} ms 100" for n in range(1, 1001)])
        worker = Worker(self, "a", "--workers", "2", "--queue", "6")
        self.redis.wait_until_pending(8)
        self.assertEqual(worker.stop(), 0)
        group = self.redis.group()
        self.assertEqual(group["pending"], 0)
        self.assertLess(group["entries-read"], 1000)
        self.assertCountEqual(worker.numbers(), range(1, group["entries-read"] + 1))

    def test_sigterm_with_the_server_gone_names_what_is_unacknowledged(self) -> None:
        self.redis.add(["n 9 ms 100"] * 1000)
        worker = Worker(self, "a", "--workers", "1", "--queue", "3")
        harness.wait_until(worker.numbers, "a job has run")
        self.redis.kill()
        self.assertEqual(worker.stop(), 1)
        self.assertRegex(worker.errors.read_text(), r"[1-4] jobs ran but are not acknowledged")

    def test_a_result_that_cannot_be_written_stays_pending(self) -> None:
        self.redis.add(["n 4"])
        with open("/dev/full", "wb") as full:
            result = harness.run(*self.address, stdout=full)
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"cannot write to standard output", result.stderr)
        self.assertEqual(self.redis.group()["pending"], 1)

    def test_a_key_that_is_no_stream_is_an_error(self) -> None:
        self.redis.call("SET 'my %s jobs' text")
        result = harness.run(*self.address, "--stream", "my %s jobs")
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"WRONGTYPE", result.stderr)

    def expect_only_failures_to_stay_pending(self, obstacle: str, cure: str, reason: str) -> None:
        """More entries fail than the consumer has room for, and none can be set aside."""
        self.redis.add(["n 2", *["n bad"] * 5, "n 3", "n 4"])
        self.redis.call("XGROUP CREATE jobs workers 0")
        self.assertEqual(self.redis.call(obstacle), "OK")
        malformed = self.redis.ids()[1:6]
        flags = ("--workers", "1", "--queue", "1", *QUICK_RECLAIM)
        first = Worker(self, "a", *flags)
        harness.wait_until(lambda: first.numbers() == [2, 3, 4], "the good jobs have run")
        self.assertEqual(first.stop(), 0)
        self.assertEqual(self.redis.pending_ids(), malformed)
        message = f"{malformed[0]} stays pending: Redis refused XADD: {reason}"
        self.assertIn(message, first.errors.read_text())

        Worker(self, "b", *flags).wait_for_message("stays pending")
        self.redis.call(cure)
        self.redis.wait_until_done()
        set_aside = {fields[1] for _, fields in self.redis.call("XRANGE jobs:failed - +")}
        self.assertEqual(set_aside, set(malformed))

    def test_only_failures_stay_pending_on_a_full_server(self) -> None:
        self.expect_only_failures_to_stay_pending(
            "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "OOM"
        )

    def test_only_failures_stay_pending_if_their_key_has_the_wrong_type(self) -> None:
        self.expect_only_failures_to_stay_pending(
            "SET jobs:failed text", "DEL jobs:failed", "WRONGTYPE"
        )

    def test_only_failures_stay_pending_if_their_key_is_forbidden(self) -> None:
        self.expect_only_failures_to_stay_pending(
            "ACL SETUSER default resetkeys ~jobs", "ACL SETUSER default allkeys", "NOPERM"
        )

    def test_only_a_failure_too_large_to_copy_stays_pending(self) -> None:
        self.redis.add([f"n 0 padding {'x' * 60_000}"])
        self.redis.cli("-x", "XADD", "jobs", "*", "n", commands="x" * 2_000_000)
        self.redis.add(["n 3", "n 4", "n 5"])
        self.redis.call("CONFIG SET client-query-buffer-limit 1mb")
        worker = Worker(self, "a", "--workers", "1", "--queue", "0")
        harness.wait_until(lambda: worker.numbers() == [3, 4, 5], "the good jobs have run")
        self.assertEqual(worker.stop(), 0)
        self.assertEqual(self.redis.pending_ids(), [self.redis.ids()[1]])
        self.assertEqual(len(self.redis.ids("jobs:failed")), 1)

    def test_a_full_server_without_the_group_is_an_error(self) -> None:
        self.redis.call("CONFIG SET maxmemory 1")
        result = harness.run(*self.address)
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"refused XGROUP: OOM", result.stderr)

    def test_a_server_without_xautoclaim_is_too_old_at_the_start_or_later(self) -> None:
        worker = Worker(self, "a")
        self.redis.kill()
        self.redis.start("--rename-command", "XAUTOCLAIM", "")  # as before Redis 6.2
        self.assertEqual(worker.process.wait(harness.TIMEOUT), 1)
        self.assertIn(TOO_OLD, worker.errors.read_text())
        result = harness.run(*self.address)
        self.assertEqual((result.returncode, result.stderr.decode()), (1, TOO_OLD))

    def test_tidying_keeps_what_is_pending_or_unread(self) -> None:
        self.redis.add([f"n {n}" for n in range(1, 11)])
        ids = self.redis.ids()
        self.assertEqual(self.redis.tidy(), [0, 0])
        self.redis.call("XGROUP CREATE jobs workers 0")
        self.redis.call("XREADGROUP GROUP workers retired COUNT 3 STREAMS jobs >")
        self.redis.call("XREADGROUP GROUP workers dead COUNT 3 STREAMS jobs >")
        self.redis.call(f"XACK jobs workers {' '.join(ids[:3])}")
        self.assertEqual(self.redis.tidy(), [3, 1])
        self.assertEqual(self.redis.pending_ids(), ids[3:6])

        worker = Worker(self, "a", *QUICK_RECLAIM)
        self.redis.wait_until_done()
        self.assertCountEqual(worker.numbers(), range(4, 11))
        self.assertEqual(self.redis.tidy()[0], 6)
        consumers = self.redis.call("XINFO CONSUMERS jobs workers")
        self.assertNotIn("dead", [consumer["name"] for consumer in consumers])

    def test_tidying_waits_for_the_slowest_group(self) -> None:
        ids = ["9-9", "9-10", "10-0", f"{2**63}-1", f"{2**63 + 1}-0"]
        for entry_id in ids:
            self.redis.call(f"XADD jobs {entry_id} n 1")
        self.redis.call("XGROUP CREATE jobs fast $")
        self.redis.call("XGROUP CREATE jobs slow 0")
        for position, entry_id in enumerate(ids):
            self.redis.call(f"XGROUP SETID jobs slow {entry_id}")
            self.redis.tidy()
            self.assertEqual(self.redis.ids(), ids[position:])

    def test_tidying_beside_live_consumers_loses_no_job(self) -> None:
        workers = [Worker(self, name, "--workers", "2", "--queue", "2") for name in "ab"]
        for start in range(1, 301, 10):
            self.redis.add([f"n {n} ms 2" for n in range(start, start + 10)])
            self.redis.tidy()
        self.redis.wait_until_done()
        self.assertEqual(set(workers[0].numbers() + workers[1].numbers()), set(range(1, 301)))


class Redis62(unittest.TestCase):
    """Against a stand-in that gives Redis 6.2's replies for an empty stream."""

    REPLIES = {b"XGROUP": b"+OK\r\n", b"XAUTOCLAIM": b"*2\r\n$3\r\n0-0\r\n*0\r\n"}

    def test_says_so_and_exits(self) -> None:
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(harness.TIMEOUT)
        port = str(listener.getsockname()[1])
        with harness.start("--host", "127.0.0.1", "--port", port) as worker:
            with listener.accept()[0] as client, client.makefile("rb") as commands:
                while count := commands.readline():
                    sizes_and_words = [commands.readline() for _ in range(2 * int(count[1:]))]
                    client.sendall(self.REPLIES[sizes_and_words[1].strip()])
            _, errors = worker.communicate(timeout=harness.TIMEOUT)
        self.assertEqual((worker.returncode, errors.decode()), (1, TOO_OLD))


class NoServer(unittest.TestCase):
    def test_says_so_and_exits(self) -> None:
        with socket.socket() as held:
            held.bind(("127.0.0.1", 0))  # not listening, and so nobody else can be
            port = held.getsockname()[1]
            result = harness.run("--host", "127.0.0.1", "--port", str(port))
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"cannot connect to Redis at 127.0.0.1:%d" % port, result.stderr)


if __name__ == "__main__":
    harness.main()
