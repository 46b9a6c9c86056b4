#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "base/matrix.h"
#include "kernels/formats/split.h"

namespace vlm::kernels {

/// The forms in which kernels read weights. The block layouts are those of GGUF.
enum class WeightFormat {
  F32,
  F16,
  BF16,
  Q8_0,
  Q4_0,
  Q4_1,
  Q5_0,
  Q5_1,
  Q4_K,
  Q5_K,
  Q6_K,
  Split,  ///< Described by a SplitLayout. It has no FormatInfo.
};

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

constexpr bool is_quantized(WeightFormat format) { return format > WeightFormat::BF16; }

/// The bytes that `weights` weights take. They must be whole blocks.
constexpr Index stored_bytes(WeightFormat format, Index weights) {
  return weights / info(format).block_weights * info(format).block_bytes;
}

/// A matrix as it is stored: a row for each output, at any alignment. Unless it is split, its rows
/// lie end to end.
struct WeightMatrix {
  WeightFormat format = WeightFormat::F32;
  const std::byte* data = nullptr;  ///< If it is split, all its codes, even in a slice.
  Index rows = 0;
  Index cols = 0;
  bool mapped = false;  ///< In a MappedFile, so its pages can be released once it is packed.
  /// Multiplies the rows of a quantized matrix: one number for all, or one for each stacked expert.
  Grid row_factors;
  SplitLayout split;
  Index first_row = 0;  ///< Of a slice, in the matrix that the grids describe.

  bool is_split() const { return format == WeightFormat::Split; }
  /// If it is split, on average, with scales and zero points.
  Index row_bytes() const { return is_split() ? split_row_bytes() : stored_bytes(format, cols); }
  Index bytes() const { return rows * row_bytes(); }
  WeightMatrix slice_rows(Index first, Index count) const {
    WeightMatrix slice = *this;
    if (!is_split()) slice.data += first * row_bytes();
    slice.rows = count;
    slice.first_row += first;
    return slice;
  }

 private:
  Index split_row_bytes() const;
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
