#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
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
  Q2_K,
  Q3_K,
  IQ4_NL,
  IQ4_XS,
  MXFP4,
  NVFP4,
  IQ1_S,
  IQ1_M,
  IQ2_XXS,
  IQ2_XS,
  IQ2_S,
  IQ3_XXS,
  IQ3_S,
  TQ1_0,
  TQ2_0,
  Q1_0,
  Q2_0,
  F8_E4M3,
  Split,  ///< Described by a SplitLayout. It has no FormatInfo.
};

struct FormatInfo {
  std::string_view name;
  Index block_weights;
  Index block_bytes;
};

/// In the order of WeightFormat.
inline constexpr std::array<FormatInfo, 29> kWeightFormats{{
    {"F32", 1, 4},       {"F16", 1, 2},      {"BF16", 1, 2},       {"Q8_0", 32, 34},
    {"Q4_0", 32, 18},    {"Q4_1", 32, 20},   {"Q5_0", 32, 22},     {"Q5_1", 32, 24},
    {"Q4_K", 256, 144},  {"Q5_K", 256, 176}, {"Q6_K", 256, 210},   {"Q2_K", 256, 84},
    {"Q3_K", 256, 110},  {"IQ4_NL", 32, 18}, {"IQ4_XS", 256, 136}, {"MXFP4", 32, 17},
    {"NVFP4", 64, 36},   {"IQ1_S", 256, 50}, {"IQ1_M", 256, 56},   {"IQ2_XXS", 256, 66},
    {"IQ2_XS", 256, 74}, {"IQ2_S", 256, 82}, {"IQ3_XXS", 256, 98}, {"IQ3_S", 256, 110},
    {"TQ1_0", 256, 54},  {"TQ2_0", 256, 66}, {"Q1_0", 128, 18},    {"Q2_0", 64, 18},
    {"F8_E4M3", 1, 1},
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

/// Calls visit(start, bytes) for what the matrix reads of each of its arrays. If that copies the
/// bytes and changes `start`, the matrix reads the copy from then on.
void for_each_array(WeightMatrix& matrix, FunctionRef<void(const std::byte*&, Index)> visit);

/// The codes of those of some rows that the matrix has, or nothing if they do not lie together.
std::span<const std::byte> codes_of_rows(const WeightMatrix& matrix, Index first, Index count);

/// Takes mapped weights out of resident memory, for when a copy has taken their place.
void release_pages(const WeightMatrix& weights);

/// Every weight as a float, row by row. For small tensors at load time.
std::vector<float> to_floats(const WeightMatrix& weights);

}  // namespace vlm::kernels
