#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"
#include "kernels/formats/weights.h"

namespace vlm::loaders {

/// A tensor inside a mapped file, at any alignment.
struct Tensor {
  std::string name;
  kernels::WeightFormat format = kernels::WeightFormat::F32;
  std::vector<Index> shape;  ///< In PyTorch's order: the last dimension varies fastest.
  std::span<const std::byte> bytes;
};

/// The format with a name such as "Q4_K", if kernels read it.
std::optional<kernels::WeightFormat> find_weight_format(std::string_view name);

/// The bytes that a tensor takes, or nothing if no file could hold it. Rows must be whole blocks.
std::optional<Index> tensor_bytes(kernels::WeightFormat format, std::span<const Index> shape);

}  // namespace vlm::loaders
