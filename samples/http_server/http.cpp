#include "http.hpp"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <optional>
#include <sstream>
#include <utility>

#include "date.hpp"
#include "target.hpp"

namespace http_server {
namespace {

namespace http = boost::beast::http;
using Parser = http::request_parser<http::string_body>;
using Request = Parser::value_type;

constexpr std::size_t kMaxHeaderBytes = 8 * 1024;
constexpr std::size_t kMaxBodyBytes = 64 * 1024;

Response BodyTooLarge() {
  return {413, "the body is over " + std::to_string(kMaxBodyBytes) + " bytes\n"};
}

Response HeaderTooLarge() {
  return {431, "the header is over " + std::to_string(kMaxHeaderBytes) + " bytes\n"};
}

Response Malformed(const std::string& why) { return {400, "malformed request: " + why + "\n"}; }

bool IsHttp10(const Request& request) { return request.version() < 11; }

// What RFC 9112 (3.2, 6.1 and 6.3) asks of a header, and Beast leaves to its user. It must be
// called before the body is parsed, because Beast adds a trailer's fields to the header's.
std::optional<Response> CheckHeader(const Parser& parser) {
  const Request& request = parser.get();
  const std::size_t hosts = request.count(http::field::host);
  if (hosts == 0 && !IsHttp10(request)) return Malformed("Host is missing");
  if (hosts > 1) return Malformed("there is more than one Host");
  const auto host = request[http::field::host];
  if (!IsValidHost({host.data(), host.size()})) return Malformed("Host is not a host and port");
  if (request.count(http::field::transfer_encoding) != 0) {
    if (IsHttp10(request)) return Malformed("HTTP/1.0 has no Transfer-Encoding");
    if (!parser.chunked()) return Malformed("Transfer-Encoding must end in chunked");
  }
  return std::nullopt;
}

// Waits for the first byte of a request, past any blank lines. False if none comes.
bool AwaitRequest(Socket& socket, std::string& input, Clock::time_point deadline,
                  const StopSignal& stop) {
  while (input.erase(0, input.find_first_not_of("\r\n")).empty()) {
    if (socket.ReadSome(input, deadline, &stop) != Socket::Read::kData) return false;
  }
  return true;
}

// Parses one request, and leaves what follows it in `input`. Returns the answer to a bad one.
std::optional<Response> ReadRequest(Socket& socket, std::string& input, Parser& parser,
                                    Clock::time_point deadline) {
  // Beast's own limits leave out chunk framing, and header lines that it has already parsed.
  std::size_t bytes_left = kMaxHeaderBytes;
  parser.body_limit(kMaxBodyBytes);
  while (!parser.is_done()) {
    const bool had_header = parser.is_header_done();
    boost::beast::error_code error;
    const std::size_t used = parser.put(boost::asio::buffer(input, bytes_left), error);
    input.erase(0, used);
    bytes_left -= used;
    const bool needs_more = error == http::error::need_more;
    if (error == http::error::body_limit) return BodyTooLarge();
    if (error == http::error::header_limit) return HeaderTooLarge();
    if (error && !needs_more) return Malformed(error.message());

    if (!had_header && parser.is_header_done()) {
      if (auto rejection = CheckHeader(parser)) return rejection;
      // This client holds its body back until it hears from us, and no route reads one.
      if (parser.get().count(http::field::expect) != 0 && !IsHttp10(parser.get())) break;
      bytes_left = kMaxBodyBytes;
    }
    if (parser.is_done()) break;
    if (bytes_left == 0 || (needs_more && input.size() >= bytes_left)) {
      return parser.is_header_done() ? BodyTooLarge() : HeaderTooLarge();
    }
    if (needs_more || input.empty()) {
      const Socket::Read read = socket.ReadSome(input, deadline);
      if (read == Socket::Read::kTimedOut) return Response{408, "the request took too long\n"};
      if (read == Socket::Read::kEnded) return Response{400, "the request was cut short\n"};
    }
  }
  return std::nullopt;
}

Response Answer(const Request& request, const Handler& handler) {
  if (request.method() != http::verb::get && request.method() != http::verb::head) {
    return {405, "only GET and HEAD are served\n"};
  }
  const std::string_view target(request.target().data(), request.target().size());
  if (target.starts_with('/')) return handler(target);
  const std::optional<AbsoluteTarget> absolute = ParseAbsoluteTarget(target);
  if (!absolute) return Malformed("the target is neither a path nor a URL");
  if (absolute->scheme != "http") return {421, "only http URLs are served\n"};
  return handler(absolute->path_and_query);
}

std::string Serialize(Response response, const Request& request, bool keep_alive) {
  http::response<http::string_body> message;
  message.version(request.version());
  message.result(response.status);
  message.set(http::field::date, HttpDate());
  message.set(http::field::content_type, response.content_type);
  if (message.result() == http::status::method_not_allowed) {
    message.set(http::field::allow, "GET, HEAD");
  }
  message.keep_alive(keep_alive);
  message.content_length(response.body.size());
  std::ostringstream text;
  text << message.base();
  if (request.method() != http::verb::head) text << response.body;
  return std::move(text).str();
}

// The seat is in `state` before any of the output leaves, because a client that has it all may come
// back at once. False if the client is gone, or has not taken it all by the deadline.
bool Send(Socket& socket, Seats::Seat& seat, Seats::State state, std::string_view output,
          Clock::time_point deadline) {
  do {
    seat.Set(state);
    if (!socket.WriteSome(output)) return false;
    if (output.empty()) return true;
    seat.Set(Seats::State::kBusy);
  } while (socket.WaitUntilWritable(deadline));
  return false;
}

}  // namespace

bool ServeConnection(Socket& socket, Seats::Seat& seat, const Handler& handler,
                     std::chrono::milliseconds timeout, const StopSignal& stop) {
  std::string input;
  while (AwaitRequest(socket, input, Clock::now() + timeout, stop)) {
    Parser parser;
    const auto rejection = ReadRequest(socket, input, parser, Clock::now() + timeout);
    if (!rejection) seat.Set(Seats::State::kBusy);
    Response response = rejection ? *rejection : Answer(parser.get(), handler);
    const bool keep_alive = !rejection && parser.is_done() && parser.keep_alive() && !stop.Raised();
    const std::string output = Serialize(std::move(response), parser.get(), keep_alive);
    const auto state = keep_alive ? Seats::State::kListening : Seats::State::kClosing;
    if (!Send(socket, seat, state, output, Clock::now() + timeout)) return false;
    if (!keep_alive) return true;
  }
  return false;
}

}  // namespace http_server
