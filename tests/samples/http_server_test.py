"""Talks to the http_server sample over loopback, as well-behaved and as clumsy clients do."""

import contextlib
import email.utils
import http.client
import io
import os
import re
import resource
import select
import shutil
import signal
import socket
import subprocess
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import harness

NEVER = "3600000"  # the longest timeout, in ms: only the test's own steps end a connection


def request(target: str = "/", method: str = "GET", headers: str = "") -> bytes:
    return f"{method} {target} HTTP/1.1\r\nHost: test\r\n{headers}\r\n".encode()


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Client:
    """A raw connection, so that a test chooses every byte."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), harness.TIMEOUT)
        self.input = io.BufferedReader(socket.SocketIO(self.socket, "rb"))

    def close(self) -> None:
        self.input.close()
        self.socket.close()

    def read(self, has_body: bool = True) -> Response:
        status = int(self.input.readline().split()[1])
        headers = http.client.parse_headers(self.input)
        size = int(headers["Content-Length"]) if has_body else 0
        return Response(status, headers, self.input.read(size))

    def ask(self, data: bytes) -> Response:
        self.socket.sendall(data)
        return self.read()

    def ends_cleanly(self) -> bool:
        """Waits for the end of the stream; a reset raises."""
        return self.input.read() == b""


class ServerTest(unittest.TestCase):
    expected_exit = 0

    def start(self, *args: str) -> None:
        if "--timeout-ms" not in args and "--idle-ms" not in args:
            args += ("--timeout-ms", NEVER)
        self.server = self.enterContext(harness.start("--port", "0", *args))
        assert self.server.stdout and self.server.stderr
        self.errors = self.server.stderr
        line = self.server.stdout.readline()
        self.assertRegex(line, rb"^listening on 127\.0\.0\.1:\d+\n$")
        self.port = int(line.split(b":")[1])
        self.descriptors_at_rest = self.count("fd")
        self.addCleanup(self.expect_clean_exit)

    def expect_clean_exit(self) -> None:
        self.server.terminate()
        self.assertEqual(self.server.wait(harness.TIMEOUT), self.expected_exit)
        self.assertEqual(self.errors.read(), b"")

    def connect(self) -> Client:
        return self.enterContext(contextlib.closing(Client(self.port)))

    def ask(self, data: bytes) -> Response:
        with contextlib.closing(Client(self.port)) as client:
            return client.ask(data)

    def occupy_a_worker(self) -> Client:
        client = self.connect()
        self.assertEqual(client.ask(request()).status, 200)
        return client

    def count(self, what: str) -> int:
        return len(os.listdir(f"/proc/{self.server.pid}/{what}"))

    def wait_until_no_connection_is_open(self) -> None:
        harness.wait_until(lambda: self.count("fd") == self.descriptors_at_rest, "all are closed")

    def wait_until_a_worker_is_free(self) -> None:
        harness.wait_until(lambda: self.ask(request()).status == 200, "a worker is free")


class Protocol(ServerTest):
    def setUp(self) -> None:
        self.start()

    def test_one_connection_serves_every_route(self) -> None:
        client = http.client.HTTPConnection("127.0.0.1", self.port, harness.TIMEOUT)
        self.addCleanup(client.close)
        client.connect()
        first_socket = client.sock
        for target, status, text in [
            ("/", 200, b"hello from jobpool\n"),
            ("/?x=1", 200, b"hello from jobpool\n"),
            ("/sleep?ms=0", 200, b"slept 0 ms\n"),
            ("/sleep?items=9&ms=003&b", 200, b"slept 3 ms\n"),
            ("/sleepy", 404, b"not found"),
        ]:
            client.request("GET", target)
            response = client.getresponse()
            self.assertEqual(response.status, status, target)
            self.assertIn(text, response.read())
            self.assertIs(client.sock, first_socket)

    def test_bad_ms_gets_a_400_that_states_the_limit(self) -> None:
        client = self.connect()
        values = ["", "x", "-1", "1.5", "10001", "9" * 30]
        for query in ["", "?ms"] + [f"?ms={value}" for value in values]:
            response = client.ask(request("/sleep" + query))
            self.assertEqual(response.status, 400, query)
            self.assertIn(b"from 0 to 10000", response.body)

    def test_head_has_the_length_and_no_body(self) -> None:
        client = self.connect()
        client.socket.sendall(request(method="HEAD") + request())
        head = client.read(has_body=False)
        self.assertEqual(int(head.headers["Content-Length"]), len(client.read().body))

    def test_other_methods_get_405_and_their_bodies_are_skipped(self) -> None:
        client = self.connect()
        for data in [
            request(method="BREW"),
            request(method="PUT", headers="Content-Length: 65536\r\n") + b"x" * 65536,
            request("/", "POST", "Transfer-Encoding: chunked\r\n") + b"2\r\nhi\r\n0\r\n\r\n",
            request("/", "POST", "Content-Length: 5\r\nExpect: 100-continue\r\n"),
        ]:
            response = client.ask(data)
            self.assertEqual((response.status, response.headers["Allow"]), (405, "GET, HEAD"))
        self.assertTrue(client.ends_cleanly())

    def test_http_1_0_closes_unless_asked_to_keep_alive(self) -> None:
        client = self.connect()
        kept = client.ask(b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
        self.assertEqual(kept.headers["Connection"], "keep-alive")
        self.assertEqual(client.ask(b"GET / HTTP/1.0\r\n\r\n").status, 200)
        self.assertTrue(client.ends_cleanly())

    def test_pipelined_requests_are_answered_in_order_after_a_half_close(self) -> None:
        client = self.connect()
        delays = [5, 0, 2] + [0] * 500
        client.socket.sendall(b"\r\n".join(request(f"/sleep?ms={ms}") for ms in delays))
        client.socket.shutdown(socket.SHUT_WR)
        for ms in delays:
            self.assertEqual(client.read().body, b"slept %d ms\n" % ms)
        self.assertTrue(client.ends_cleanly())

    def test_a_request_may_arrive_a_byte_at_a_time(self) -> None:
        client = self.connect()
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in request(headers="Transfer-Encoding: chunked\r\n") + b"1\r\nx\r\n0\r\n\r\n":
            client.socket.sendall(bytes([byte]))
        self.assertEqual(client.read().status, 200)

    def test_the_header_limit_is_exact(self) -> None:
        padding = 8192 - len(request(headers="X: \r\n"))
        self.assertEqual(self.ask(request(headers=f"X: {'a' * padding}\r\n")).status, 200)
        self.assertEqual(self.ask(request(headers=f"X: {'a' * padding}a\r\n")).status, 431)

    def test_bad_requests_get_a_4xx_and_are_closed(self) -> None:
        chunked = request("/", "POST", "Transfer-Encoding: chunked\r\n")
        for data, status in [
            (b"\x16\x03\x01\x02\x00 not http\r\n\r\n", 400),
            (b"GET / HTTP/9.9\r\n\r\n", 400),
            (request(headers="no colon\r\n"), 400),
            (request(headers="Content-Length: -1\r\n"), 400),
            (request(headers="Transfer-Encoding: gzip\r\n"), 400),
            (chunked + b"zz\r\n", 400),
            (request("/" + "a" * 100_000), 431),
            (request(headers="X: y\r\n" * 3000), 431),
            (request("/", "POST", "Content-Length: 65537\r\n") + b"x" * 65537, 413),
            (chunked + (b"400\r\n" + b"x" * 1024 + b"\r\n") * 70, 413),
            (chunked + b"1;" + b"x" * 70_000, 413),
        ]:
            with self.subTest(data=data[:70]), contextlib.closing(Client(self.port)) as client:
                self.assertEqual(client.ask(data).status, status)
                self.assertTrue(client.ends_cleanly())

    def test_a_missing_repeated_or_invalid_host_gets_a_400(self) -> None:
        invalid = ["a b", "a, b", "a/b", "a?b", "user@a", "a:b", "a:80:80", "[::1", "[x]", "a\\b"]
        for data in [
            b"GET / HTTP/1.1\r\n\r\n",
            b"GET http://test/ HTTP/1.1\r\n\r\n",
            b"POST / HTTP/1.1\r\nContent-Length: 1\r\nExpect: 100-continue\r\n\r\n",
            b"GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nHost: test\r\n\r\n",
            request(headers="Host: test\r\n"),
            request(headers="hOST: other\r\n"),
            b"GET / HTTP/1.0\r\nHost: a\r\nHost: b\r\n\r\n",
            *(f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n".encode() for host in invalid),
        ]:
            with self.subTest(data), contextlib.closing(Client(self.port)) as client:
                self.assertEqual(client.ask(data).status, 400)
                self.assertTrue(client.ends_cleanly())

    def test_every_form_of_host_is_served(self) -> None:
        for host in ["", "a", "A.b-c_d.", "a:", "a:8080", "127.0.0.1:80", "[::1]", "[::1]:1"]:
            response = self.ask(f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            self.assertEqual(response.status, 200, host)

    def test_an_absolute_target_is_served_as_its_path_is(self) -> None:
        client = self.connect()
        for url, path in [
            ("http://test/", "/"),
            ("http://test", "/"),
            ("http://test?next=/sleep", "/?next=/sleep"),
            ("HTTP://Other:8080/sleep?ms=1", "/sleep?ms=1"),
            ("http://[::1]:80/sleep?ms=x", "/sleep?ms=x"),
            ("http://test/a/../", "/a/../"),
        ]:
            got, expected = client.ask(request(url)), client.ask(request(path))
            self.assertEqual((got.status, got.body), (expected.status, expected.body), url)

    def test_a_target_that_is_no_path_or_http_url_is_refused(self) -> None:
        malformed = ["*", "sleep", "test:80", "http://", "http:///sleep", "http:/sleep"]
        for target in [*malformed, "http://user@test/", "http://test:x/", "http://test/#top"]:
            self.assertEqual(self.ask(request(target)).status, 400, target)
        for target in ["https://test/", "ftp://test/"]:
            self.assertEqual(self.ask(request(target)).status, 421, target)

    def test_doubtful_framing_ends_the_connection(self) -> None:
        old = b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n"
        for header in [
            old + b"Transfer-Encoding: chunked\r\n\r\n",
            old + b"Transfer-Encoding: identity\r\nContent-Length: 5\r\n\r\n",
            request(headers="Transfer-Encoding: chunked\r\nContent-Length: 5\r\n"),
            request(headers="Content-Length: 5\r\nTransfer-Encoding: chunked\r\n"),
            request(headers="Content-Length: 5\r\nContent-Length: 0\r\n"),
            request(headers="Transfer-Encoding: chunked, gzip\r\n"),
        ]:
            with self.subTest(header), contextlib.closing(Client(self.port)) as client:
                self.assertEqual(client.ask(header + b"0\r\n\r\n" + request()).status, 400)
                self.assertTrue(client.ends_cleanly())

    def test_http_1_0_has_no_expect(self) -> None:
        client = self.connect()
        fields = b"Connection: keep-alive\r\nExpect: 100-continue\r\nContent-Length: 1\r\n"
        response = client.ask(b"GET / HTTP/1.0\r\n" + fields + b"\r\nx")
        self.assertEqual(response.headers["Connection"], "keep-alive")

    def test_a_request_cut_short_gets_a_400(self) -> None:
        client = self.connect()
        client.socket.sendall(request()[:-2])
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(client.read().status, 400)

    def test_a_client_that_leaves_early_does_no_harm(self) -> None:
        with contextlib.closing(Client(self.port)) as client:
            client.socket.sendall(request("/sleep?ms=10") * 5)
        self.assertEqual(self.ask(request()).status, 200)
        self.wait_until_no_connection_is_open()


class Overload(ServerTest):
    def test_a_503_arrives_whole_and_service_resumes(self) -> None:
        self.start("--workers", "2")
        first = self.occupy_a_worker()
        self.occupy_a_worker()
        silent = self.connect()
        for _ in range(10):
            client = self.connect()
            select.select([client.socket], [], [], harness.TIMEOUT)  # it has been refused
            # A closed socket would answer the header with a reset, and the body could not be sent.
            client.socket.sendall(request("/", "POST", "Content-Length: 20000\r\n"))
            self.assertEqual(client.ask(b"x" * 20_000).status, 503)
            self.assertTrue(client.ends_cleanly())
        self.assertEqual(silent.read().headers["Retry-After"], "1")
        first.close()
        self.wait_until_a_worker_is_free()

    def test_every_response_has_a_date(self) -> None:
        self.start("--workers", "1")
        client = self.connect()
        responses = [client.ask(data) for data in (request(), request("/no"), request("/", "PUT"))]
        responses += [self.ask(request()), client.ask(b"not http\r\n\r\n")]
        self.assertEqual([response.status for response in responses], [200, 404, 405, 503, 400])
        for response in responses:
            [date] = response.headers.get_all("Date", [""])
            self.assertRegex(date, " GMT$")
            parsed = email.utils.parsedate_to_datetime(date)
            self.assertEqual(email.utils.format_datetime(parsed, usegmt=True), date)

    def test_refused_clients_that_never_leave_are_closed(self) -> None:
        self.start("--workers", "1")
        holder = self.occupy_a_worker()
        for client in [self.connect() for _ in range(600)]:  # more than the server keeps
            self.assertEqual(client.read().status, 503)
        holder.close()
        self.wait_until_no_connection_is_open()

    def test_clients_wait_while_descriptors_run_out(self) -> None:
        self.start()
        first = self.occupy_a_worker()
        limits = resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE, (self.count("fd"), limits[1]))
        second = self.connect()
        self.assertIn(b"Too many open files", self.errors.readline())
        resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE, limits)
        self.assertEqual(second.ask(request()).status, 200)
        self.assertEqual(first.ask(request()).status, 200)

    def test_idle_workers_retire(self) -> None:
        self.start("--idle-ms", "50", "--timeout-ms", NEVER)
        at_rest = self.count("task")
        clients = [self.occupy_a_worker() for _ in range(8)]
        self.assertGreaterEqual(self.count("task"), at_rest + 8)
        for client in clients:
            client.close()
        harness.wait_until(lambda: self.count("task") == at_rest, "the workers have retired")

    @unittest.skipUnless(shutil.which("promtool"), "promtool is not installed")
    def test_metrics_count_refusals_and_pass_promtool(self) -> None:
        self.start("--workers", "1")
        client = self.occupy_a_worker()
        self.assertEqual(self.ask(request()).status, 503)
        response = client.ask(request("/metrics"))
        self.assertIn("version=0.0.4", response.headers["Content-Type"])
        values = dict(re.findall(rb'^(\w+)\{pool="http"\} (\S+)$', response.body, re.MULTILINE))
        self.assertEqual(float(values[b"jobpool_jobs_running"]), 1)
        self.assertEqual(float(values[b"jobpool_jobs_refused_total"]), 1)
        self.assertEqual(float(values[b"jobpool_job_run_seconds_count"]), 0)
        subprocess.run(["promtool", "check", "metrics"], input=response.body, check=True)


class Turnover(ServerTest):
    """A client that has finished with one connection is never refused the next."""

    CLOSE = request(headers="Connection: close\r\n")

    def test_as_many_clients_as_workers_get_no_503(self) -> None:
        self.start("--workers", "4")

        def statuses(data: bytes) -> Counter[int]:
            return Counter(self.ask(data).status for _ in range(250))

        for data, status in [
            (self.CLOSE, 200),
            (b"GET / HTTP/1.0\r\n\r\n", 200),
            (request(), 200),  # here it is the client that closes
            (b"not http\r\n\r\n", 400),
        ]:
            with self.subTest(data), ThreadPoolExecutor(4) as clients:
                self.assertEqual(list(clients.map(statuses, [data] * 4)), [{status: 250}] * 4)

    def test_a_client_that_stays_after_its_last_response_holds_no_worker(self) -> None:
        self.start("--workers", "1")
        self.assertEqual([self.connect().ask(self.CLOSE).status for _ in range(20)], [200] * 20)
        self.wait_until_no_connection_is_open()

    def test_a_client_that_left_without_a_whole_request_holds_no_worker(self) -> None:
        self.start("--workers", "1")
        for data in [b"", request()[:10]] * 100:
            with contextlib.closing(Client(self.port)) as client:
                client.socket.sendall(data)
            self.assertEqual(self.ask(self.CLOSE).status, 200)

    def test_a_client_that_has_hung_up_holds_its_worker_while_it_is_served(self) -> None:
        self.start("--workers", "1")
        client = self.connect()
        client.socket.sendall(request("/sleep?ms=10000") * 100)
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(self.ask(request()).status, 503)
        self.server.kill()
        self.server.wait()
        self.expected_exit = -signal.SIGKILL


class SlowClients(ServerTest):
    def test_a_silent_client_is_closed(self) -> None:
        self.start("--workers", "1", "--idle-ms", "200")
        self.assertTrue(self.connect().ends_cleanly())
        self.wait_until_a_worker_is_free()

    def test_a_trickling_client_gets_a_408(self) -> None:
        self.start("--timeout-ms", "500")
        client = self.connect()
        client.socket.sendall(b"GET / HTTP/1.1\r\nX: ")
        for _ in range(1000):  # the gaps stay far below the timeout
            if select.select([client.socket], [], [], 0.02)[0]:
                self.assertEqual(client.read().status, 408)
                return
            client.socket.sendall(b"x")
        self.fail("the trickle kept its worker")

    def test_a_client_that_never_reads_is_closed(self) -> None:
        self.start("--workers", "1", "--timeout-ms", "200")
        client = self.connect()
        with self.assertRaises(ConnectionError):
            for _ in range(10_000):
                client.socket.sendall(request("/metrics") * 1000)
        self.wait_until_a_worker_is_free()


class Lifecycle(ServerTest):
    def port_is_closed(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) != 0

    def test_sigterm_closes_idle_connections_and_finishes_requests(self) -> None:
        self.start()
        idle, sleeping, sending = (self.occupy_a_worker() for _ in range(3))
        # Each pipelined first response shows that the server has the bytes that follow it.
        self.assertEqual(sleeping.ask(request() + request("/sleep?ms=300")).status, 200)
        self.assertEqual(sending.ask(request() + request()[:10]).status, 200)
        self.server.terminate()
        self.assertTrue(idle.ends_cleanly())
        harness.wait_until(self.port_is_closed, "the port is closed")
        self.assertEqual(sleeping.read().body, b"slept 300 ms\n")
        last = sending.ask(request()[10:])
        self.assertEqual((last.status, last.headers["Connection"]), (200, "close"))

    def test_sigint_stops_it_too(self) -> None:
        self.start()
        self.occupy_a_worker()
        self.server.send_signal(signal.SIGINT)
        self.assertEqual(self.server.wait(harness.TIMEOUT), 0)

    def test_a_port_in_use_is_named(self) -> None:
        self.start()
        result = harness.run("--port", str(self.port))
        self.assertEqual((result.returncode, result.stdout), (1, b""))
        self.assertIn(b"127.0.0.1:%d: Address already in use" % self.port, result.stderr)

    def test_bad_flags_are_named(self) -> None:
        for flags in [["--port", "65536"], ["--workers", "0"], ["--idle-ms", "-1"]]:
            result = harness.run(*flags, *([] if flags[0] == "--port" else ["--port", "0"]))
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(flags[0].encode(), result.stderr)


if __name__ == "__main__":
    harness.main()
