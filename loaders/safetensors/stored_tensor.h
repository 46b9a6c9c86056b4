#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"

namespace vlm::loaders {

/// The types of safetensors that mean something here.
enum class Dtype : std::uint8_t { F32, F16, BF16, E4M3, E8M0, U8, I8, U32, I32, I64, Other };

struct DtypeInfo {
  std::string_view name;
  Index bits;
  Dtype kind = Dtype::Other;
};

inline constexpr std::array<DtypeInfo, 22> kDtypes{{
    {"BF16", 16, Dtype::BF16},
    {"F16", 16, Dtype::F16},
    {"F32", 32, Dtype::F32},
    {"F8_E4M3", 8, Dtype::E4M3},
    {"F8_E8M0", 8, Dtype::E8M0},
    {"U8", 8, Dtype::U8},
    {"I8", 8, Dtype::I8},
    {"U32", 32, Dtype::U32},
    {"I32", 32, Dtype::I32},
    {"I64", 64, Dtype::I64},
    {"BOOL", 8},
    {"U16", 16},
    {"I16", 16},
    {"U64", 64},
    {"F64", 64},
    {"C64", 64},
    {"F8_E5M2", 8},
    {"F8_E4M3FNUZ", 8},
    {"F8_E5M2FNUZ", 8},
    {"F4", 4},
    {"F6_E2M3", 6},
    {"F6_E3M2", 6},
}};

/// A tensor as a safetensors file lists it, which may be only part of a quantized one.
struct StoredTensor {
  std::string name;
  const DtypeInfo* dtype = nullptr;
  std::vector<Index> shape;
  std::span<const std::byte> bytes;

  Dtype kind() const { return dtype->kind; }
  bool is_float() const { return kind() <= Dtype::BF16; }
  Index count() const { return std::ssize(bytes) * 8 / dtype->bits; }
};

}  // namespace vlm::loaders
