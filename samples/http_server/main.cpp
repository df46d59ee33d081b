// An HTTP server in fasthttp's manner: each connection gets a worker of an elastic pool, and when
// none is free the client gets a 503 at once.

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <jobpool/jobpool.hpp>
#include <jobpool/prometheus.hpp>
#include <optional>
#include <utility>

#include "acceptor.hpp"
#include "http.hpp"
#include "routes.hpp"
#include "seats.hpp"

namespace http_server {
namespace {

struct Flags {
  std::uint16_t port = 8080;
  std::size_t workers = 256;
  int idle_ms = 5000;
  std::optional<int> timeout_ms;
};

struct Client {
  Socket socket;
  Seats::Seat seat;  // last, so that it is free by the time that the client sees the socket close
};

void Serve(const Flags& flags) {
  const StopSignal stop;
  Acceptor acceptor(flags.port);
  Seats seats(flags.workers);
  const std::chrono::milliseconds timeout(flags.timeout_ms.value_or(flags.idle_ms));

  Handler handler;  // set below, before the first connection: it needs the pool's collector
  const jobpool::JobTimes times;
  jobpool::FuncPool<Client> workers(
      {.workers = flags.workers,
       .min_workers = 0,
       .queue_capacity = 0,
       .idle_timeout = std::chrono::milliseconds(flags.idle_ms),
       .name = "http",
       .on_job_end = times},
      [&](Client client) {
        if (!ServeConnection(client.socket, client.seat, handler, timeout, stop)) return;
        client.seat.Leave();
        acceptor.Dismiss(std::move(client.socket));
      });
  handler = [metrics = jobpool::PrometheusCollector(workers.pool(), times)](auto target) {
    return Route(target, metrics);
  };

  std::cout << "listening on 127.0.0.1:" << acceptor.port() << std::endl;
  acceptor.Run(stop, [&](Socket& socket) {
    const bool has_room = seats.HasRoom();
    const int fd = socket.fd();
    Client client{std::move(socket), {seats, fd}};
    // With a seat free, Invoke waits at most for a worker that is on its way back to the pool.
    const jobpool::Status status =
        has_room ? workers.Invoke(std::move(client)) : workers.TryInvoke(std::move(client));
    if (status == jobpool::Status::kOk) return true;
    socket = std::move(client.socket);  // NOLINT(bugprone-use-after-move): a refusal moves nothing
    return false;
  });
  workers.pool().Release();  // waits for the requests in flight
}

}  // namespace
}  // namespace http_server

int main(int argc, char** argv) {
  constexpr int kHourMs = 3'600'000;
  http_server::Flags flags;
  CLI::App app("Serves /, /sleep?ms=N and /metrics on 127.0.0.1, with a worker per connection.");
  app.option_defaults()->always_capture_default();
  app.add_option("--port", flags.port, "0 picks a free one")->check(CLI::Range(0, 65535));
  app.add_option("--workers", flags.workers, "The most connections served at once")
      ->check(CLI::Range(1, 100'000));
  app.add_option("--idle-ms", flags.idle_ms, "How long an idle worker or a silent client is kept")
      ->check(CLI::Range(1, kHourMs));
  app.add_option("--timeout-ms", flags.timeout_ms, "The time for clients, if not --idle-ms")
      ->check(CLI::Range(1, kHourMs));
  CLI11_PARSE(app, argc, argv);

  try {
    http_server::Serve(flags);
  } catch (const std::exception& error) {
    std::cerr << "http_server: " << error.what() << '\n';
    return 1;
  }
}
