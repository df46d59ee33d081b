#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "seats.hpp"
#include "socket.hpp"
#include "stop_signal.hpp"

namespace http_server {

struct Response {
  unsigned status = 200;
  std::string body{};
  std::string content_type = "text/plain; charset=utf-8";
};

// Answers a GET or HEAD of a target such as "/sleep?ms=5".
using Handler = std::function<Response(std::string_view target)>;

// Answers one client's requests in turn, until it leaves, errs or is too slow, or the signal comes.
// It gets `timeout` to begin a request, again to finish it, and again to take the response.
// Returns true if it ended with a response, after which the socket must linger (see kLinger).
bool ServeConnection(Socket& socket, Seats::Seat& seat, const Handler& handler,
                     std::chrono::milliseconds timeout, const StopSignal& stop);

}  // namespace http_server
