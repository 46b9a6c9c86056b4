#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <utility>

namespace vlm::cli {

/// The command line makes no sense. It ends the program with status 2; other exceptions give 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void misuse(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

/// The message is one line that names the cause and, where there is one, the remedy.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

/// "cannot ACTION NAME: the system's reason"
[[noreturn]] inline void fail_to(std::string_view action, std::string_view name,
                                 int error = errno) {
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {}", action, name));
}

}  // namespace vlm::cli
