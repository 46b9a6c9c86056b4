#pragma once

#include <cstddef>
#include <exception>

#include "cli/serve/http/exchange.h"
#include "cli/serve/http/listener.h"

namespace vlm::cli::serve {

/// Each call is on its connection's own thread, and may block.
class Handler {
 public:
  virtual ~Handler() = default;

  /// Sees the headers, and throws if the body is not worth reading.
  virtual void screen(Exchange& exchange) = 0;
  virtual Response answer(Exchange& exchange) = 0;
  /// The response for whatever was thrown.
  virtual Response explain(Exchange& exchange, const std::exception_ptr& thrown) = 0;
  virtual void note(const Exchange& exchange, Status status) = 0;
};

/// A connection on which nothing moves for this long is closed, unless a handler is at work on it.
inline constexpr int kIdleSeconds = 60;

/// Serves until `commons.stopping` is set, and then until each client has been told.
void serve_http(Listener& listener, Commons& commons, Handler& handler,
                std::size_t most_connections);

}  // namespace vlm::cli::serve
