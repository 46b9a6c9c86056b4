#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace vlm::cli::serve {

// NOLINTNEXTLINE(performance-enum-size)
enum class Status {
  Ok = 200,
  NoContent = 204,
  BadRequest = 400,
  Unauthorized = 401,
  Forbidden = 403,
  NotFound = 404,
  MethodNotAllowed = 405,
  TooLarge = 413,
  ClientLeft = 499,  ///< nginx's number.
  Internal = 500,
  Unavailable = 503,
};

/// Why a request gets no answer. what() is one line for the client.
class RequestError : public std::runtime_error {
 public:
  RequestError(Status status, const std::string& message, std::string field = {})
      : std::runtime_error(message), status_(status), field_(std::move(field)) {}

  Status status() const { return status_; }
  /// The part of the body that is at fault, such as "messages[0].role", if one is.
  const std::string& field() const { return field_; }

 private:
  Status status_;
  std::string field_;
};

template <class... Args>
[[noreturn]] void refuse(Status status, fmt::format_string<Args...> format, Args&&... args) {
  throw RequestError(status, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace vlm::cli::serve
