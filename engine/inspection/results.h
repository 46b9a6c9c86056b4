#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "engine/arguments.h"

// How the C API hands over strings.

namespace vlm::engine {

/// Into a caller's buffer, as checkpoint.h describes.
inline void write_string(std::string_view text, char* buffer, std::size_t* length) {
  const std::size_t room = *require(length, "length");
  *length = text.size() + 1;
  if (buffer == nullptr) return;
  if (room < *length) {
    fail(ErrorCode::LimitExceeded, "the buffer has room for {} bytes, but needs {}", room, *length);
  }
  buffer[text.copy(buffer, text.size())] = '\0';
}

/// The name of an enum's value, or null. The names must be literals.
inline const char* name_at(std::span<const std::string_view> names, int value) {
  return value >= 0 && value < std::ssize(names) ? names[value].data() : nullptr;
}

}  // namespace vlm::engine
