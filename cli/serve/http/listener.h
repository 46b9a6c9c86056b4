#pragma once

#include <string>

namespace vlm::cli::serve {

/// A listening socket. Clients wait in its backlog until a server accepts them.
class Listener {
 public:
  /// `host` is an address or a name. Port 0 takes any that is free.
  Listener(const std::string& host, int port);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  /// Such as "http://127.0.0.1:8080".
  const std::string& url() const { return url_; }
  bool is_loopback() const { return is_loopback_; }
  /// The caller now closes the socket.
  int release();

 private:
  int socket_ = -1;
  std::string url_;
  bool is_loopback_ = false;
};

enum class HostKind { Name, LoopbackAddress, OtherAddress };

/// `host` has no brackets and no port. Nothing is looked up.
HostKind kind_of_host(const std::string& host);

}  // namespace vlm::cli::serve
