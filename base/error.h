#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace vlm {

/// What went wrong, by who can put it right. The C API has one status for each.
enum class ErrorCode {
  InvalidArgument,  ///< The caller asked for something that makes no sense.
  Io,               ///< A file is missing or cannot be read.
  BadModel,         ///< A model file is damaged, foreign or contradicts itself.
  BadImage,         ///< An image is damaged or of an unknown kind.
  Unsupported,      ///< Valid input that needs something we do not implement.
  LimitExceeded,    ///< Input is past a stated limit, such as the context.
  Numerical,        ///< The model produced values that are not finite.
  Cancelled,
};

/// The message is one line that names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace vlm
