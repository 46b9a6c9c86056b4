#include "cli/support/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <exception>
#include <memory>

#include "cli/support/failure.h"
#include "cli/support/interrupt.h"
#include "cli/support/text.h"
#include "vlm/vlm.h"

namespace vlm::cli {
namespace {

constexpr long kConnectSeconds = 20;
constexpr long kStallSeconds = 60;
constexpr long kMostRedirects = 10;
constexpr long kPartialContent = 206;

/// Linking libcurl and its thirty libraries would add 5 ms to every start, and few need it.
template <class Function>
Function* find_in_libcurl(const char* name) {
  static void* const library = dlopen("libcurl.so.4", RTLD_LAZY);
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) fail("downloads need libcurl 7.85 or later: install libcurl4");
  return reinterpret_cast<Function*>(symbol);
}
#define VLM_CURL(name) find_in_libcurl<decltype(curl_##name)>("curl_" #name)

class Transfer {
 public:
  Transfer(const HttpRequest& request, const std::function<void(std::string_view)>& consume)
      : request_(request), consume_(consume), unwanted_(request.offset) {
    if (!handle_) throw std::bad_alloc();
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_USERAGENT, fmt::format("vlm/{}", vlm_version()).c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, request.follows_redirects ? kMostRedirects : 0L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
    set(CURLOPT_TIMEOUT, static_cast<long>(request.time_limit.count()));
    if (request.offset > 0) set(CURLOPT_RANGE, fmt::format("{}-", request.offset).c_str());
    if (!request.bearer_token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.bearer_token.c_str());
    }
    // Unlike the curl program, the library does not read these itself. The last one wins.
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      const char* bundle = std::getenv(variable);
      if (bundle != nullptr && *bundle != '\0') set(CURLOPT_CAINFO, bundle);
    }
    set(CURLOPT_ERRORBUFFER, reason_.data());
    set(CURLOPT_WRITEFUNCTION, &Transfer::on_body);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_XFERINFOFUNCTION, &Transfer::on_progress);
    set(CURLOPT_XFERINFODATA, this);
    set(CURLOPT_NOPROGRESS, 0L);
  }

  HttpResponse perform() {
    const CURLcode code = VLM_CURL(easy_perform)(handle_.get());
    throw_if_interrupted();
    if (error_) std::rethrow_exception(error_);
    if (code == CURLE_HTTP_RETURNED_ERROR) {
      throw HttpError(status(), fmt::format("the server answered with status {}", status()));
    }
    if (code != CURLE_OK) {
      throw HttpError(0, reason_[0] != '\0' ? reason_.data() : VLM_CURL(easy_strerror)(code));
    }
    curl_header* link = nullptr;
    const CURLHcode found =
        VLM_CURL(easy_header)(handle_.get(), "Link", 0, CURLH_HEADER, -1, &link);
    return {found == CURLHE_OK ? link->value : ""};
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    const CURLcode code = VLM_CURL(easy_setopt)(handle_.get(), option, value);
    if (code != CURLE_OK) fail("cannot set up libcurl: {}", VLM_CURL(easy_strerror)(code));
  }

  long status() const {
    long status = 0;
    VLM_CURL(easy_getinfo)(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  void receive(std::string_view bytes) {
    if (unwanted_ > 0 && status() == kPartialContent) unwanted_ = 0;
    const std::size_t skipped = std::min<std::uint64_t>(unwanted_, bytes.size());
    unwanted_ -= skipped;
    consume_(bytes.substr(skipped));
  }

  static std::size_t on_body(char* bytes, std::size_t, std::size_t size, void* user) {
    auto& self = *static_cast<Transfer*>(user);
    try {
      self.receive({bytes, size});
      return size;
    } catch (...) {
      self.error_ = std::current_exception();
      return 0;
    }
  }

  static int on_progress(void* user, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    const HttpRequest& request = static_cast<Transfer*>(user)->request_;
    return interrupted() || (request.cancelled && request.cancelled()) ? 1 : 0;
  }

  const HttpRequest& request_;
  const std::function<void(std::string_view)>& consume_;
  std::uint64_t unwanted_;  ///< What to drop from a server that ignores ranges.
  std::exception_ptr error_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{VLM_CURL(easy_init)(), VLM_CURL(easy_cleanup)};
};

}  // namespace

bool is_http_url(std::string_view text) {
  const std::string scheme = ascii_lower(text.substr(0, text.find("://")));
  return scheme.size() < text.size() && (scheme == "http" || scheme == "https");
}

std::string escape_url_path(std::string_view path) {
  constexpr std::string_view kPlain =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~/";
  std::string escaped;
  for (const char byte : path) {
    escaped += kPlain.find(byte) != std::string_view::npos
                   ? std::string(1, byte)
                   : fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  }
  return escaped;
}

HttpResponse http_get(const HttpRequest& request,
                      const std::function<void(std::string_view)>& consume) {
  return Transfer(request, consume).perform();
}

}  // namespace vlm::cli
