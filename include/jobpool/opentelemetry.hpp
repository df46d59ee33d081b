// Context hooks for OpenTelemetry's C++ API.
#pragma once

#include <jobpool/detail/needs.hpp>

#include <opentelemetry/common/macros.h>
#include <opentelemetry/context/context.h>
#include <opentelemetry/context/runtime_context.h>
#include <opentelemetry/nostd/shared_ptr.h>
#include <opentelemetry/nostd/unique_ptr.h>

#include <jobpool/options.hpp>
#include <memory>
#include <utility>

namespace jobpool {
namespace detail {

// OpenTelemetry's own storage keeps a stack that cannot leave its thread, so a Scope must end where
// it began. Here the stack is an immutable list, which a job or a task can take with it.
class OpenTelemetryStorage final : public opentelemetry::context::RuntimeContextStorage {
 public:
  using Context = opentelemetry::context::Context;
  using Token = opentelemetry::context::Token;

  struct Entry {
    Context context;
    std::shared_ptr<const Entry> below;
  };
  using Stack = std::shared_ptr<const Entry>;

  static Stack Get() {
    const Stack* const own = OfThisThread();
    return own != nullptr ? *own : nullptr;
  }

  // The old stack goes only once the new one is in place, because that can end a span.
  static void Set(Stack stack) {
    if (Stack* const own = OfThisThread()) own->swap(stack);
  }

  Context GetCurrent() noexcept override {
    const Stack top = Get();
    return top != nullptr ? top->context : Context();
  }

  opentelemetry::nostd::unique_ptr<Token> Attach(const Context& context) noexcept override {
    Set(std::make_shared<const Entry>(Entry{context, Get()}));
    return CreateToken(context);
  }

  // As in OpenTelemetry's storage, this also detaches whatever was attached after the token.
  bool Detach(Token& token) noexcept override {
    for (Stack entry = Get(); entry != nullptr; entry = entry->below) {
      if (token == entry->context) {
        Set(entry->below);
        return true;
      }
    }
    return false;
  }

 private:
  // It is null once the thread's variables are destroyed, as they are before a global pool is. The
  // mark makes shared libraries agree on one stack.
  OPENTELEMETRY_API_SINGLETON static Stack* OfThisThread() {
    static thread_local bool has_ended = false;
    struct Holder {
      ~Holder() { has_ended = true; }
      Stack stack;
    };
    if (has_ended) return nullptr;
    static thread_local Holder holder;
    return &holder.stack;
  }
};

}  // namespace detail

// Returns the hooks that give each job the active span, and the rest of the OpenTelemetry context,
// of its pusher. A task may hold a Scope across a co_await.
//
//   jobpool::Pool pool({.context = jobpool::OpenTelemetryContext()});
//
// The first call replaces the process's RuntimeContextStorage. Make it before any context is
// attached, and before another thread uses OpenTelemetry.
OPENTELEMETRY_API_SINGLETON inline ContextHooks OpenTelemetryContext() {
  using Storage = detail::OpenTelemetryStorage;
  [[maybe_unused]] static const bool is_in_use = [] {
    namespace context = opentelemetry::context;
    context::RuntimeContext::SetRuntimeContextStorage(
        opentelemetry::nostd::shared_ptr<context::RuntimeContextStorage>(new Storage()));
    return true;
  }();
  return {.capture = Storage::Get, .install = [](std::shared_ptr<const void> stack) {
            Storage::Set(std::static_pointer_cast<const Storage::Entry>(std::move(stack)));
          }};
}

}  // namespace jobpool
