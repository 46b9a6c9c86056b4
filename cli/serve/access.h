#pragma once

#include <string>
#include <vector>

#include "cli/serve/http/exchange.h"

namespace vlm::cli::serve {

/// Who may use the server, beyond programs and pages on this machine. In a list, "*" is anything.
struct AccessOptions {
  std::vector<std::string> hosts;
  std::vector<std::string> origins;
  std::vector<std::string> keys;  ///< With none, none is asked for.
};

class Access {
 public:
  Access(AccessOptions options, bool listens_on_loopback);

  /// Refuses a foreign Host, by which a web page could reach the server under a name of its own,
  /// and a foreign Origin. An origin that is admitted gets the headers that let it read the reply.
  void check_source(Exchange& exchange) const;
  void check_key(Exchange& exchange) const;

 private:
  bool admits_host(const std::string& host) const;
  bool admits_origin(const std::string& origin, const std::string& authority) const;

  AccessOptions options_;
  bool listens_on_loopback_;
};

}  // namespace vlm::cli::serve
