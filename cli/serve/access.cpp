#include "cli/serve/access.h"

#include <algorithm>

#include "cli/serve/http/listener.h"
#include "cli/support/digest.h"
#include "cli/support/text.h"

namespace vlm::cli::serve {
namespace {

bool is_listed(const std::vector<std::string>& list, const std::string& value) {
  return std::ranges::any_of(list, [&](const auto& item) { return item == "*" || item == value; });
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || kind_of_host(host) == HostKind::LoopbackAddress;
}

/// The time that digests take to compare says nothing of the keys.
std::string digest_of(std::string_view key) { return Digest().add(key).hex(); }

/// Of "HOST[:PORT]": in lower case, and without an IPv6 address's brackets.
std::string host_of(std::string_view authority) {
  const std::size_t colon = authority.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && authority[colon] == ':') {
    authority = authority.substr(0, colon);
  }
  if (authority.starts_with('[') && authority.ends_with(']')) {
    authority = authority.substr(1, authority.size() - 2);
  }
  return ascii_lower(authority);
}

}  // namespace

Access::Access(AccessOptions options, bool listens_on_loopback)
    : options_(std::move(options)), listens_on_loopback_(listens_on_loopback) {
  for (std::string& host : options_.hosts) {
    if (kind_of_host(host) == HostKind::Name) host = host_of(host);
  }
  for (std::string& origin : options_.origins) {
    origin = ascii_lower(origin);
    if (origin.ends_with('/') && !origin.ends_with("://")) origin.pop_back();
  }
  for (std::string& key : options_.keys) key = digest_of(key);
}

void Access::check_source(Exchange& exchange) const {
  // Browsers always send a Host.
  const std::string authority = ascii_lower(exchange.header("Host").value_or("localhost"));
  if (const std::string host = host_of(authority); !admits_host(host)) {
    refuse(Status::Forbidden, "the host name is not allowed: start the server with --allow-host {}",
           host);
  }
  exchange.add_response_header("Vary", "Origin");
  const std::optional<std::string_view> origin = exchange.header("Origin");
  if (!origin) return;
  if (!admits_origin(ascii_lower(*origin), authority)) {
    refuse(Status::Forbidden, "the origin is not allowed: start the server with --allow-origin {}",
           *origin);
  }
  exchange.add_response_header("Access-Control-Allow-Origin", *origin);
}

void Access::check_key(Exchange& exchange) const {
  if (options_.keys.empty()) return;
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view given = exchange.header("Authorization").value_or("");
  if (ascii_lower(given).starts_with(kScheme) &&
      is_listed(options_.keys, digest_of(trim(given.substr(kScheme.size()))))) {
    return;
  }
  exchange.add_response_header("WWW-Authenticate", "Bearer");
  refuse(Status::Unauthorized,
         "the API key is {}: send the server's --api-key as 'Authorization: Bearer KEY'",
         given.empty() ? "missing" : "wrong");
}

bool Access::admits_host(const std::string& host) const {
  if (is_loopback(host) || is_listed(options_.hosts, host)) return true;
  // An address, unlike a name, cannot be pointed here by someone else.
  return !listens_on_loopback_ && kind_of_host(host) != HostKind::Name;
}

bool Access::admits_origin(const std::string& origin, const std::string& authority) const {
  for (const std::string_view scheme : {"http://", "https://"}) {
    if (!origin.starts_with(scheme)) continue;
    const std::string source = origin.substr(scheme.size());
    if (source == authority || is_loopback(host_of(source))) return true;
  }
  return is_listed(options_.origins, origin);
}

}  // namespace vlm::cli::serve
