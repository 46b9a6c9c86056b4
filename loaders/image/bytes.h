#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace vlm::loaders {

/// Up to `size` bytes from `offset`, for comparing with a signature.
inline std::string_view text_at(std::span<const std::byte> bytes, std::size_t offset,
                                std::size_t size = std::string_view::npos) {
  if (offset > bytes.size()) return {};
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
      .substr(offset, size);
}

/// An unsigned field of up to four bytes, or 0 if the data ends before it does.
inline std::uint32_t integer_at(std::span<const std::byte> bytes, std::size_t offset,
                                std::size_t size, std::endian order) {
  if (offset + size > bytes.size()) return 0;
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const std::byte next = bytes[offset + (order == std::endian::big ? i : size - 1 - i)];
    value = value << 8 | std::to_integer<std::uint32_t>(next);
  }
  return value;
}

}  // namespace vlm::loaders
