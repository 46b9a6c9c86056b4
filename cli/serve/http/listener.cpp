#include "cli/serve/http/listener.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <utility>

#include "cli/support/failure.h"

namespace vlm::cli::serve {
namespace {

using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Addresses resolve(const std::string& host, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  if (error != 0) fail("cannot listen on {}: {}", host, gai_strerror(error));
  return {found, freeaddrinfo};
}

/// A name such as localhost has both kinds, and every client can reach IPv4.
const addrinfo& prefer_ipv4(const addrinfo& first) {
  for (const addrinfo* address = &first; address != nullptr; address = address->ai_next) {
    if (address->ai_family == AF_INET) return *address;
  }
  return first;
}

std::pair<std::string, std::string> host_and_port_of(int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  getsockname(socket, address, &size);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), port.data()};
}

}  // namespace

Listener::Listener(const std::string& host, int port) {
  const Addresses addresses = resolve(host, port);
  const addrinfo& address = prefer_ipv4(*addresses);
  socket_ = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int on = 1;  // A restart need not wait for the last run's connections to time out.
  if (socket_ < 0 || setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(socket_, address.ai_addr, address.ai_addrlen) != 0 || listen(socket_, SOMAXCONN) != 0) {
    const std::string reason = std::generic_category().message(errno);
    close(socket_);
    fail("cannot listen on {} port {}: {}; choose another --host or --port", host, port, reason);
  }
  const auto [bound_host, bound_port] = host_and_port_of(socket_);
  url_ = address.ai_family == AF_INET6 ? fmt::format("http://[{}]:{}", bound_host, bound_port)
                                       : fmt::format("http://{}:{}", bound_host, bound_port);
  is_loopback_ = kind_of_host(bound_host) == HostKind::LoopbackAddress;
}

Listener::~Listener() {
  if (socket_ >= 0) close(socket_);
}

int Listener::release() { return std::exchange(socket_, -1); }

HostKind kind_of_host(const std::string& host) {
  bool is_loopback = false;
  if (in_addr ipv4{}; inet_pton(AF_INET, host.c_str(), &ipv4) == 1) {
    is_loopback = ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  } else if (in6_addr ipv6{}; inet_pton(AF_INET6, host.c_str(), &ipv6) == 1) {
    is_loopback = IN6_IS_ADDR_LOOPBACK(&ipv6);
  } else {
    return HostKind::Name;
  }
  return is_loopback ? HostKind::LoopbackAddress : HostKind::OtherAddress;
}

}  // namespace vlm::cli::serve
