#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/integers.h"

namespace vlm::test {

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Writes a GGUF, sound or not: everything in it can be changed.
struct GgufBuilder {
  struct Tensor {
    std::vector<Index> shape;  ///< In PyTorch's order.
    std::string data;
    std::uint32_t type = 0;
    std::optional<std::uint64_t> offset;
  };

  std::uint32_t version = 3;
  Index alignment = 32;
  std::map<std::string, std::string> keys;  ///< Each with its type and value, encoded.
  std::map<std::string, Tensor> tensors;

  template <class T>
  GgufBuilder& set(const std::string& key, const T& value) {
    keys[key] = bytes_of(type_of<T>()) + encode(value);
    return *this;
  }

  template <class T>
  GgufBuilder& set(const std::string& key, const std::vector<T>& items) {
    std::string& list = keys[key] = bytes_of(9U) + bytes_of(type_of<T>()) + bytes_of(items.size());
    for (const T& item : items) list += encode(item);
    return *this;
  }

  std::string bytes() const {
    std::string header =
        "GGUF" + bytes_of(version) + bytes_of(tensors.size()) + bytes_of(keys.size());
    for (const auto& [key, value] : keys) header += encode(key) + value;
    std::string data;
    for (const auto& [name, tensor] : tensors) {
      data.resize(round_up(std::ssize(data), alignment));
      header += encode(name) + bytes_of<std::uint32_t>(tensor.shape.size());
      std::for_each(tensor.shape.rbegin(), tensor.shape.rend(),
                    [&](Index length) { header += bytes_of(length); });
      header += bytes_of(tensor.type) + bytes_of(tensor.offset.value_or(data.size()));
      data += tensor.data;
    }
    if (!tensors.empty()) header.resize(round_up(std::ssize(header), alignment));
    return header + data;
  }

 private:
  template <class T>
  static std::uint32_t type_of() {
    if (std::is_same_v<T, std::uint16_t>) return 2;
    if (std::is_same_v<T, std::uint32_t>) return 4;
    if (std::is_same_v<T, std::int32_t>) return 5;
    if (std::is_same_v<T, float>) return 6;
    if (std::is_same_v<T, bool>) return 7;
    return std::is_same_v<T, std::int64_t> ? 11 : 8;
  }

  template <class T>
  static std::string encode(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return bytes_of(value);
    } else {
      return bytes_of(std::string(value).size()) + value;
    }
  }
};

}  // namespace vlm::test
