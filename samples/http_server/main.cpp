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

namespace http_server {
namespace {

struct Flags {
  std::uint16_t port = 8080;
  std::size_t workers = 256;
  int idle_ms = 5000;
  std::optional<int> timeout_ms;
};

void Serve(const Flags& flags) {
  const StopSignal stop;
  Acceptor acceptor(flags.port);
  const std::chrono::milliseconds timeout(flags.timeout_ms.value_or(flags.idle_ms));

  Handler handler;  // set below, before the first connection: it needs the pool's collector
  const jobpool::JobTimes times;
  jobpool::FuncPool<Socket> workers(
      {.workers = flags.workers,
       .min_workers = 0,
       .queue_capacity = 0,
       .idle_timeout = std::chrono::milliseconds(flags.idle_ms),
       .name = "http",
       .on_job_end = times},
      [&](Socket socket) { ServeConnection(std::move(socket), handler, timeout, stop); });
  handler = [metrics = jobpool::PrometheusCollector(workers.pool(), times)](auto target) {
    return Route(target, metrics);
  };

  std::cout << "listening on 127.0.0.1:" << acceptor.port() << std::endl;
  acceptor.Run(stop, [&](Socket& socket) {
    return workers.TryInvoke(std::move(socket)) == jobpool::Status::kOk;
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
