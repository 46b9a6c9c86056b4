#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.h"

// Checks on what comes in through the C API.

namespace vlm::engine {

template <class T>
T* require(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::InvalidArgument, "{} is null", name);
  return pointer;
}

template <class T>
T check_range(std::string_view name, T value, std::type_identity_t<T> least,
              std::type_identity_t<T> most) {
  if (value >= least && value <= most) return value;
  fail(ErrorCode::InvalidArgument, "{} is {}, but must be from {} to {}", name, value, least, most);
}

/// A struct that carries its size. A newer program's may be longer, if the rest of it is zero.
template <class T>
T read_struct(const T* given, std::string_view name) {
  constexpr std::size_t kLargestStruct = 4096;
  const std::size_t size = require(given, name)->struct_size;
  if (size < sizeof(T) || size > kLargestStruct) {
    fail(ErrorCode::InvalidArgument,
         "{} has a struct_size of {}: start from its _init function or its constructor", name,
         size);
  }
  const auto* bytes = reinterpret_cast<const std::byte*>(given);
  if (std::any_of(bytes + sizeof(T), bytes + size, [](std::byte b) { return b != std::byte{}; })) {
    fail(ErrorCode::Unsupported, "{} sets a field that this libvlm lacks: update the library",
         name);
  }
  return *given;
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
