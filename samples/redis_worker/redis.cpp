#include "redis.hpp"

#include <sys/time.h>

#include <new>
#include <span>

namespace redis_worker {
namespace {

// A server that is silent for this long counts as gone.
constexpr timeval kTimeout{5, 0};

Reply Copy(const redisReply& raw) {
  Reply reply;
  if (raw.type == REDIS_REPLY_STRING) reply.text.assign(raw.str, raw.len);
  if (raw.type == REDIS_REPLY_ARRAY) {
    for (const redisReply* item : std::span(raw.element, raw.elements)) {
      reply.items.push_back(Copy(*item));
    }
  }
  return reply;
}

}  // namespace

Redis::Redis(const std::string& host, int port)
    : context_(redisConnectWithTimeout(host.c_str(), port, kTimeout), redisFree) {
  if (!context_) throw std::bad_alloc();
  if (context_->err != 0 || redisSetTimeout(context_.get(), kTimeout) != REDIS_OK) {
    throw RedisError("cannot connect to Redis at " + host + ":" + std::to_string(port) + ": " +
                     context_->errstr);
  }
}

Reply Redis::Command(const std::vector<std::string>& words) {
  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  for (const std::string& word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  const std::unique_ptr<redisReply, decltype(&freeReplyObject)> raw(
      static_cast<redisReply*>(redisCommandArgv(context_.get(), static_cast<int>(words.size()),
                                                starts.data(), sizes.data())),
      freeReplyObject);
  if (!raw) throw RedisError(std::string("lost the connection to Redis: ") + context_->errstr);
  if (raw->type == REDIS_REPLY_ERROR) throw Refusal(words.front(), raw->str);
  return Copy(*raw);
}

}  // namespace redis_worker
