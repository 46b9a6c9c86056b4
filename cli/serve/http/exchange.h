#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/serve/http/error.h"
#include "cli/serve/http/event.h"
#include "cli/serve/http/quota.h"
#include "cli/support/clock.h"

struct MHD_Connection;

namespace vlm::cli::serve {

struct Response {
  Status status = Status::Ok;
  const char* content_type = "application/json";
  std::string body;
  /// Makes it a stream: waits for what follows `body`, and returns nothing after the last piece.
  std::function<std::string()> more;
};

/// What all of a server's exchanges share.
struct Commons {
  /// How many of the largest requests may be in memory at once.
  static constexpr std::size_t kLargestRequests = 8;

  explicit Commons(std::size_t request_bytes)
      : most_request_bytes(request_bytes), memory(kLargestRequests * request_bytes) {}

  const std::size_t most_request_bytes;
  Quota memory;
  Event stopping;
};

/// One request, from its headers to the last byte of its response, on its connection's thread.
class Exchange {
 public:
  Exchange(MHD_Connection* connection, Commons& commons, std::string_view method,
           std::string_view path);

  const std::string& method() const { return method_; }
  const std::string& path() const { return path_; }
  Clock::time_point arrival() const { return arrival_; }
  std::optional<std::string_view> header(const char* name) const;
  std::string take_body() { return std::exchange(body_, {}); }

  /// It goes with whatever response there is, an error too.
  void add_response_header(const char* name, std::string_view value);

  /// Counts bytes that the request brings into memory, and refuses it past either limit.
  void charge(std::size_t bytes);

  /// Throws if the client has left or the server is stopping.
  void require_wanted() const;
  /// Likewise, but first waits for `event` and clears it. False if `deadline` came first.
  bool wait(const Event& event, Clock::time_point deadline) const;

 protected:
  void check_size(std::size_t bytes) const;

  MHD_Connection* const connection_;
  const int socket_;
  Quota::Share memory_;
  std::string body_;
  std::vector<std::pair<const char*, std::string>> response_headers_;

 private:
  bool watch(pollfd also, int milliseconds) const;

  const Commons& commons_;
  const std::string method_;
  const std::string path_;
  const Clock::time_point arrival_ = Clock::now();
};

/// For poll(): rounded up, and never negative.
int milliseconds_until(Clock::time_point deadline);

}  // namespace vlm::cli::serve
