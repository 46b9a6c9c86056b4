#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace vlm::loaders {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Text from a file, made short and safe for a one-line message.
inline std::string quote(std::string_view text) { return fmt::format("{:?}", text.substr(0, 120)); }

/// Changes ASCII letters only, whatever the locale.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

/// "a, b, c": the projection of each item.
template <class Range, class Projection>
std::string comma_list(const Range& items, Projection project) {
  std::string list;
  for (const auto& item : items)
    list += fmt::format("{}{}", list.empty() ? "" : ", ", project(item));
  return list;
}

}  // namespace vlm::loaders
