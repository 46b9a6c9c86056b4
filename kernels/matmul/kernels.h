#pragma once

// The contract between the products' scheduling and each ISA's kernels.

#include <array>
#include <cstdint>
#include <limits>

#include "base/matrix.h"
#include "kernels/formats/strip.h"
#include "kernels/options.h"

namespace vlm::kernels {

enum class Activation {
  None,
  Gelu,     ///< The tanh form.
  ErfGelu,  ///< The exact form.
};

inline constexpr float kNoLimit = std::numeric_limits<float>::infinity();

/// How a gate's sums g act on other sums u. With g capped at `limit` and u clamped to it on both
/// sides, the result is g * sigmoid(slope * g) * (u + shift). The defaults give plain SwiGLU.
struct Gating {
  float limit = kNoLimit;
  float slope = 1;
  float shift = 0;
};

/// What becomes of a block of finished sums. Pointers are to the block's first row and column.
struct Epilogue {
  Rows output;
  const float* bias = nullptr;
  Activation activation = Activation::None;
  /// If set, the result is gated by these sums, which have the same layout.
  const float* gate = nullptr;
  const float* gate_bias = nullptr;
  bool accumulate = false;  ///< Adds to the output instead of replacing it.
  Gating gating;
};

// ---- Few rows ----

/// A few rows' activations lie in blocks: the first of every row, then the second, and so on.
inline constexpr Index kBlockSize = 32;

struct FloatBlock {
  std::array<float, kBlockSize> values;
};

/// Activations worth scale * code, for quantized weights. The sums meet the weights' offsets.
struct Int8Block {
  std::array<std::int8_t, kBlockSize> codes;
  float scale;
  float sum;
  std::array<float, 2> half_sums;
};

/// Rows as Int8Blocks, in three parallel arrays. An outlier coarsens its whole block, and a few
/// such blocks make three quarters of a product's error. So they get a second block, of what their
/// codes left over.
struct Int8Rows {
  Int8Block* blocks;
  Int8Block* remainders;
  std::uint8_t* has_remainder;  ///< 0 or 1.

  Int8Rows operator+(Index count) const {
    return {blocks + count, remainders + count, has_remainder + count};
  }
};

/// The most rows that one pass over a strip serves. A pass may read this many blocks past the last.
inline constexpr Index kStreamRows = 8;

struct BlockedRows {
  const FloatBlock* floats;
  Int8Rows codes;
  Index rows;
  Index stride;  ///< From one of a row's blocks to the next.
};

/// The strips whose codes in one column fill a vector.
inline constexpr int kAwqStrips = 8;

struct StreamKernels {
  /// Each writes the blocks of `size` values, `stride` blocks apart.
  void (*to_float_blocks)(const float* values, Index size, FloatBlock* blocks, Index stride);
  void (*to_int8_blocks)(const float* values, Index size, float outlier, Int8Rows blocks,
                         Index stride);
  /// The magnitude past which a row's values are outliers.
  float (*outlier_bound)(const float* values, Index size);
  /// Writes a vector of sums for each row, or adds to it unless the strip starts at column 0. It
  /// prefetches as many bytes as it reads. The matrix's columns must share their scales.
  void (*multiply)(const Strip& strip, const BlockedRows& input, Ahead& ahead, float* sums);
  /// The same for kAwqStrips strips of CodeLayout::Awq at once, whose sums are `sum_count` apart.
  /// They lie inside the matrix from a row divisible by 8, with up to kLongestStep columns that
  /// share their scales by 32.
  void (*multiply_awq)(const Strip& first, const BlockedRows& input, Ahead& ahead, float* sums,
                       Index sum_count);
  /// For one vector of sums a row.
  void (*finish)(const float* sums, const Epilogue& epilogue);
};

// ---- Many rows ----

/// A product's depth is cut into stretches of at most this many values, so that a panel stays in
/// the second-level cache. Int8 operands have a scale for each stretch.
inline constexpr Index kLongestStretch = 2304;

/// What undoes the quantization of a row of Int8 activations.
struct RowScale {
  float scale;
  std::int32_t first_sum;  ///< Cancels the bias that the ISA adds to weights.
};

/// One panel's product with some rows, over one stretch of their depth.
struct PanelProduct {
  const std::uint32_t* rows;  ///< `words` each, end to end.
  const RowScale* row_scales;
  Index row_count;
  Index words;
  /// A float scale for each column, then `words` times a word for each column.
  const std::uint32_t* panel;
  const std::byte* ahead;  ///< What the caller will read next, to prefetch.
  Index ahead_bytes;
  float* sums;  ///< A panel's width for each row.
  bool add_to_sums;
  const Epilogue* epilogue;  ///< If set, the sums go there instead.
};

struct ArithmeticKernels {
  Index tile_rows;  ///< A product may read up to this many rows past its last.
  Index values_per_word;
  Index depth_step;  ///< Operands are padded with zeros to a multiple of this many values.
  /// Packs `size` activations.
  void (*pack_row)(const float* values, Index size, std::uint32_t* words, RowScale* scale);
  /// Packs a strip into a panel, whose pointer is moved to the strip's first column. `scratch` has
  /// room for the strip as floats, padded to kLongestStep.
  void (*pack_strip)(const Strip& strip, std::uint32_t* panel, float* scratch);
  void (*multiply)(const PanelProduct& product);
};

struct PanelKernels {
  Index panel_cols;
  /// By Arithmetic. Where an ISA has no bf16 products, that entry is f32 too.
  std::array<ArithmeticKernels, 3> arithmetic;
  /// Writes a vector for each column of the strip.
  void (*decode)(const Strip& strip, float* columns);
};

}  // namespace vlm::kernels
