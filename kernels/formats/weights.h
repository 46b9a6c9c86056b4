#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "base/matrix.h"

namespace vlm::kernels {

/// The forms in which kernels read weights. The block layouts are those of GGUF.
enum class WeightFormat { F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q4_K, Q5_K, Q6_K };

struct FormatInfo {
  std::string_view name;
  Index block_weights;
  Index block_bytes;
};

/// In the order of WeightFormat.
inline constexpr std::array<FormatInfo, 11> kWeightFormats{{
    {"F32", 1, 4},
    {"F16", 1, 2},
    {"BF16", 1, 2},
    {"Q8_0", 32, 34},
    {"Q4_0", 32, 18},
    {"Q4_1", 32, 20},
    {"Q5_0", 32, 22},
    {"Q5_1", 32, 24},
    {"Q4_K", 256, 144},
    {"Q5_K", 256, 176},
    {"Q6_K", 256, 210},
}};

constexpr const FormatInfo& info(WeightFormat format) {
  return kWeightFormats[static_cast<std::size_t>(format)];
}

constexpr bool is_quantized(WeightFormat format) { return info(format).block_weights > 1; }

/// The bytes that `weights` weights take. They must be whole blocks.
constexpr Index stored_bytes(WeightFormat format, Index weights) {
  return weights / info(format).block_weights * info(format).block_bytes;
}

/// A matrix as it is stored: a row for each output, rows end to end, at any alignment.
struct WeightMatrix {
  WeightFormat format = WeightFormat::F32;
  const std::byte* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  bool mapped = false;  ///< In a MappedFile, so its pages can be released once it is packed.

  Index row_bytes() const { return stored_bytes(format, cols); }
  Index bytes() const { return rows * row_bytes(); }
  WeightMatrix slice_rows(Index first, Index count) const {
    return {format, data + first * row_bytes(), count, cols, mapped};
  }
};

/// Floats in memory, with no gaps between rows, as weights.
inline WeightMatrix as_weights(ConstRows rows) {
  return {WeightFormat::F32, reinterpret_cast<const std::byte*>(rows.data), rows.rows, rows.cols};
}

/// Takes mapped weights out of resident memory, for when a copy has taken their place.
void release_pages(const WeightMatrix& weights);

/// Every weight as a float, row by row. For small tensors at load time.
std::vector<float> to_floats(const WeightMatrix& weights);

}  // namespace vlm::kernels
