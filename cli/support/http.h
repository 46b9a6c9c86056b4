#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace vlm::cli {

struct HttpRequest {
  std::string url;
  /// Goes to the URL's own host and port, and does not follow a redirect away from them.
  std::string bearer_token;
  /// The body starts at this byte, even where the server cannot skip those before it.
  std::uint64_t offset = 0;
  /// For the whole transfer. With none, it only must not stall.
  std::chrono::seconds time_limit{0};
  bool follows_redirects = true;  ///< Otherwise a redirect is an HttpError.
  /// Asked at least once a second. True ends the transfer with an HttpError.
  std::function<bool()> cancelled;
};

struct HttpResponse {
  std::string link;  ///< The header of that name, which leads to a listing's next page.
};

/// what() is the reason alone: the caller knows best how to name what it asked for.
class HttpError : public std::runtime_error {
 public:
  HttpError(long status, const std::string& reason) : std::runtime_error(reason), status_(status) {}
  /// 0 if the connection failed.
  long status() const { return status_; }

 private:
  long status_;
};

bool is_http_url(std::string_view text);

/// Percent-encodes all but slashes and the characters that need none.
std::string escape_url_path(std::string_view path);

/// Streams the body to `consume`, which may throw.
HttpResponse http_get(const HttpRequest& request,
                      const std::function<void(std::string_view)>& consume);

}  // namespace vlm::cli
