// Asio's handlers complete promises, against a loopback server, with a Semaphore to bound them.
#include <doctest/doctest.h>

#include <algorithm>
#include <asio/buffer.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>
#include <cstddef>
#include <exception>
#include <functional>
#include <jobpool/coroutine.hpp>
#include <jobpool/jobpool.hpp>
#include <memory>
#include <numeric>
#include <optional>
#include <stop_token>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "support/sync.hpp"

namespace jobpool::test::loopback {
namespace {

using asio::ip::tcp;

constexpr int kHangUp = -1;
constexpr int kNeverAnswer = -2;

// One thread for all the sockets. It returns once none has an operation left.
class IoThread {
 public:
  asio::io_context& context() { return context_; }
  void Finish() {
    work_.reset();
    thread_.join();
  }

 private:
  asio::io_context context_;
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  std::thread thread_{[this] { context_.run(); }};
};

// Answers a number with its double, but only once it has `batch` questions. So a client that has
// fewer in flight gets no answer.
class Server {
 public:
  Server(asio::io_context& context, std::size_t batch)
      : acceptor_(context, {asio::ip::address_v4::loopback(), 0}),
        address_(acceptor_.local_endpoint()),
        batch_(batch) {
    asio::post(context, [this] { Accept(); });
  }

  const tcp::endpoint& address() const { return address_; }
  void Stop() {
    asio::post(acceptor_.get_executor(), [this] { acceptor_.close(), ignored_.clear(); });
  }

  Gate has_ignored_one;

 private:
  struct Question {
    tcp::socket socket;
    int number = 0;
  };

  void Accept() {
    acceptor_.async_accept([this](std::error_code error, tcp::socket socket) {
      if (error) return;
      const auto question = std::make_shared<Question>(Question{std::move(socket)});
      asio::async_read(question->socket, asio::buffer(&question->number, sizeof(int)),
                       [this, question](std::error_code failed, std::size_t /*size*/) {
                         if (!failed && question->number != kHangUp) Consider(question);
                       });
      Accept();
    });
  }

  void Consider(const std::shared_ptr<Question>& question) {
    if (question->number == kNeverAnswer) {
      ignored_.push_back(question);
      return has_ignored_one.Open();
    }
    open_.push_back(question);
    if (open_.size() < batch_) return;
    for (const std::shared_ptr<Question>& due : std::exchange(open_, {})) {
      const int answer = 2 * due->number;
      asio::write(due->socket, asio::buffer(&answer, sizeof(int)));
    }
  }

  tcp::acceptor acceptor_;
  const tcp::endpoint address_;
  const std::size_t batch_;
  std::vector<std::shared_ptr<Question>> open_;
  std::vector<std::shared_ptr<Question>> ignored_;
};

// Its counts belong to the thread of the context.
class Client {
 public:
  Client(asio::io_context& context, tcp::endpoint server)
      : context_(context), server_(std::move(server)) {}

  Future<int> Ask(Where where, int number) {
    const auto call = std::make_shared<Call>(*this, where, number);
    Future<int> answer = call->promise.GetFuture();
    asio::post(context_, [call] { call->Start(); });
    return answer;
  }

  std::size_t most_at_once = 0;
  int aborted = 0;

 private:
  struct Call : std::enable_shared_from_this<Call> {
    Call(Client& owner, Where where, int question)
        : client(owner), socket(owner.context_), promise(where), number(question) {}

    void Start() {
      client.most_at_once = std::max(client.most_at_once, ++client.in_flight_);
      on_stop.emplace(promise.Token(), [&context = client.context_, weak = weak_from_this()] {
        asio::post(context, [weak] {
          if (const auto call = weak.lock()) call->socket.close();
        });
      });
      socket.async_connect(client.server_, [self = shared_from_this()](std::error_code error) {
        if (!error) asio::write(self->socket, asio::buffer(&self->number, sizeof(int)), error);
        if (error) return self->End(error);
        asio::async_read(
            self->socket, asio::buffer(&self->number, sizeof(int)),
            [self](std::error_code failed, std::size_t /*size*/) { self->End(failed); });
      });
    }

    void End(std::error_code error) {
      --client.in_flight_;
      const bool was_wanted = error
                                  ? promise.Fail(std::make_exception_ptr(std::system_error(error)))
                                  : promise.Set(number);
      if (!was_wanted) ++client.aborted;
    }

    Client& client;
    tcp::socket socket;
    Promise<int> promise;
    int number;
    std::optional<std::stop_callback<std::function<void()>>> on_stop;
  };

  asio::io_context& context_;
  const tcp::endpoint server_;
  std::size_t in_flight_ = 0;
};

TEST_CASE("One worker keeps as many requests in flight as a Semaphore has permits, and no more") {
  constexpr std::size_t kPermits = 4;
  IoThread io;
  Server server(io.context(), kPermits);
  Client client(io.context(), server.address());
  Pool pool(1);
  Semaphore connections(pool, kPermits);
  std::function<Future<int>(int)> ask;
  SUBCASE("in tasks") {
    ask = [&](int number) {
      return pool.Submit([&, number]() -> Task<int> {
        const Semaphore::Permit permit = co_await connections.Acquire();
        co_return co_await client.Ask(pool, number);
      });
    };
  }
  SUBCASE("in chains") {
    ask = [&](int number) {
      const auto send = [&, number](Semaphore::Permit permit) {
        return client.Ask(pool, number).Finally([held = std::move(permit)](Status /*status*/) {});
      };
      return connections.Acquire().Then(send).Flatten();
    };
  }
  std::vector<Future<int>> answers(10 * kPermits);
  int number = 0;
  for (Future<int>& answer : answers) answer = ask(++number);
  const std::vector<int> doubles = WhenAll(std::move(answers)).Get();
  server.Stop();
  io.Finish();
  CHECK(std::reduce(doubles.begin(), doubles.end()) == number * (number + 1));
  CHECK(client.most_at_once == kPermits);
  CHECK(connections.Available() == kPermits);
}

TEST_CASE("A request that fails, or a pool that closes, aborts the request that is in flight") {
  IoThread io;
  Server server(io.context(), 1);
  Client client(io.context(), server.address());
  Pool pool(1);
  std::vector<Future<int>> answers;
  answers.push_back(client.Ask(pool, kNeverAnswer));
  server.has_ignored_one.Wait();
  SUBCASE("a failure") {
    answers.push_back(client.Ask(pool, kHangUp));
    CHECK_THROWS_AS(WhenAll(std::move(answers), {.cancel_on_error = true}).Get(),
                    std::system_error);
  }
  SUBCASE("closing") {
    CHECK(pool.Release() == Status::kOk);
    CHECK(answers.front().Wait() == Status::kClosed);
  }
  server.Stop();
  io.Finish();
  CHECK(client.aborted == 1);
}

}  // namespace
}  // namespace jobpool::test::loopback
