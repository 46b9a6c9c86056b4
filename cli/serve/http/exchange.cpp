#include "cli/serve/http/exchange.h"

#include <microhttpd.h>

#include <algorithm>
#include <array>

namespace vlm::cli::serve {

Exchange::Exchange(MHD_Connection* connection, Commons& commons, std::string_view method,
                   std::string_view path)
    : connection_(connection),
      socket_(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd),
      memory_(commons.memory),
      commons_(commons),
      method_(method),
      path_(path) {}

std::optional<std::string_view> Exchange::header(const char* name) const {
  const char* value = MHD_lookup_connection_value(connection_, MHD_HEADER_KIND, name);
  if (value == nullptr) return std::nullopt;
  return value;
}

void Exchange::add_response_header(const char* name, std::string_view value) {
  response_headers_.emplace_back(name, value);
}

void Exchange::check_size(std::size_t bytes) const {
  if (bytes <= commons_.most_request_bytes) return;
  refuse(Status::TooLarge,
         "the request and its images are over {} MiB: send less, or raise --max-request-size",
         commons_.most_request_bytes >> 20);
}

void Exchange::charge(std::size_t bytes) {
  check_size(memory_.size() + bytes);
  if (memory_.grow(bytes)) return;
  refuse(Status::Unavailable, "the requests under way fill their {} MiB of memory: try again soon",
         commons_.memory.limit() >> 20);
}

void Exchange::require_wanted() const { watch({.fd = -1}, 0); }

bool Exchange::wait(const Event& event, Clock::time_point deadline) const {
  while (!watch(event.watch(), milliseconds_until(deadline))) {
    if (Clock::now() >= deadline) return false;
  }
  event.clear();
  return true;
}

bool Exchange::watch(pollfd also, int milliseconds) const {
  // Unlike POLLIN, POLLRDHUP is not raised by a next request that is already on its way.
  std::array watched{commons_.stopping.watch(), pollfd{socket_, POLLRDHUP, 0}, also};
  poll(watched.data(), watched.size(), milliseconds);
  if (watched[0].revents != 0) refuse(Status::Unavailable, "the server is shutting down");
  if (watched[1].revents != 0) refuse(Status::ClientLeft, "the client closed the connection");
  return watched[2].revents != 0;
}

int milliseconds_until(Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return std::max(static_cast<int>(left.count()), 0);
}

}  // namespace vlm::cli::serve
