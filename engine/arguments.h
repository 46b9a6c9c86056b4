#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "vlm/vlm.h"

// Checks on what comes in through the C API.

namespace vlm::engine {

template <class T>
T* require(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::InvalidArgument, "{} is null", name);
  return pointer;
}

/// `size` bytes at `data`, which may be null if there are none.
inline std::string_view require_text(const void* data, std::size_t size, std::string_view name) {
  if (size == 0) return {};
  return {static_cast<const char*>(require(data, name)), size};
}

template <class T>
T check_range(std::string_view name, T value, std::type_identity_t<T> least,
              std::type_identity_t<T> most) {
  if (value >= least && value <= most) return value;
  fail(ErrorCode::InvalidArgument, "{} is {}, but must be from {} to {}", name, value, least, most);
}

/// A struct's size before it grew.
template <class T>
inline constexpr std::size_t kFirstSize = sizeof(T);
template <>
inline constexpr std::size_t kFirstSize<vlm_message> = offsetof(vlm_message, reasoning);
template <>
inline constexpr std::size_t kFirstSize<vlm_request> = offsetof(vlm_request, thinking);
template <>
inline constexpr std::size_t kFirstSize<vlm_engine_options> = offsetof(vlm_engine_options, draft);

/// A struct that carries its size. An older program's may be shorter, and the fields that it lacks
/// are zero. A newer program's may be longer, if the rest of it is zero.
template <class T>
T read_struct(const T* given, std::string_view name) {
  constexpr std::size_t kLargestStruct = 4096;
  const std::size_t size = require(given, name)->struct_size;
  if (size < kFirstSize<T> || size > kLargestStruct) {
    fail(ErrorCode::InvalidArgument,
         "{} has a struct_size of {}: start from its _init function or its constructor", name,
         size);
  }
  const auto* bytes = reinterpret_cast<const std::byte*>(given);
  const std::size_t known = std::min(size, sizeof(T));
  if (std::any_of(bytes + known, bytes + size, [](std::byte b) { return b != std::byte{}; })) {
    fail(ErrorCode::Unsupported, "{} sets a field that this libvlm lacks: update the library",
         name);
  }
  T values{};
  std::memcpy(&values, given, known);
  return values;
}

/// An array of such structs, whose size is also its stride.
template <class T>
std::vector<T> read_structs(const T* first, std::size_t count, std::string_view name) {
  std::vector<T> items;
  const auto* next = reinterpret_cast<const std::byte*>(first);
  while (items.size() < count) {
    items.push_back(read_struct(reinterpret_cast<const T*>(next), name));
    next += items.back().struct_size;
  }
  return items;
}

/// Fills a caller's struct of `size` bytes, which an older or newer header may have declared.
template <class T>
void write_struct(T* given, std::size_t size, T values) {
  if (given == nullptr) return;
  values.struct_size = size;
  std::memset(given, 0, size);
  std::memcpy(given, &values, std::min(size, sizeof(T)));
}

}  // namespace vlm::engine
