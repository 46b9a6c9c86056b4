#include "models/dspark/compact.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "kernels/formats/gather.h"
#include "kernels/formats/strip.h"

namespace vlm::models::dspark {
namespace {

using Floats = float __attribute__((vector_size(16)));
using Integers = std::int32_t __attribute__((vector_size(16)));
constexpr Index kLanes = sizeof(Floats) / sizeof(float);

constexpr auto kFormat = kernels::WeightFormat::Q4_0;
constexpr Index kBlock = kernels::info(kFormat).block_weights;
/// Decoded at a time. Their floats stay in the caches, and the odd stride spreads them over sets.
constexpr Index kBandRows = 15 * kernels::kMostLanes;

Floats clamp(Floats x, float low, float high) {
  x = x > low ? x : Floats{} + low;
  return x < high ? x : Floats{} + high;
}

/// Encodes one block of each of up to kLanes rows, which lie in the lanes of `columns`.
void encode_blocks(ConstRows columns, std::byte* block, Index row_bytes) {
  std::array<Floats, kBlock> values;
  Floats low{};
  Floats high{};
  for (Index i = 0; i < kBlock; ++i) {
    std::memcpy(&values[i], columns.row(i), sizeof(Floats));
    low = values[i] < low ? values[i] : low;
    high = values[i] > high ? values[i] : high;
  }
  // The extreme value gets the code -8. The step is cut to a normal f16.
  const Integers negative = high > -low;
  const Floats step = clamp((negative ? high : -low) / 8, 0x1p-14F, 0x1p15F);
  const Integers step_bits = std::bit_cast<Integers>(step) >> 13;
  const Integers halves = (step_bits - ((127 - 15) << 10)) | (negative & 0x8000);
  const Floats factor =
      (negative ? Floats{} - 1 : Floats{} + 1) / std::bit_cast<Floats>(step_bits << 13);

  // Byte i holds codes i and 16 + i.
  std::array<Integers, kBlock / 8> words{};
  for (Index i = 0; i < kBlock; ++i) {
    const auto codes = __builtin_convertvector(clamp(values[i] * factor + 8.5F, 0, 15), Integers);
    words[i % 16 / 4] |= codes << static_cast<int>(8 * (i % 4) + 4 * (i / 16));
  }
  for (Index lane = 0; lane < columns.cols; ++lane, block += row_bytes) {
    const auto scale = static_cast<std::uint16_t>(halves[lane]);
    const std::array codes{words[0][lane], words[1][lane], words[2][lane], words[3][lane]};
    std::memcpy(block, &scale, sizeof scale);
    std::memcpy(block + sizeof scale, codes.data(), sizeof codes);
  }
}

}  // namespace

kernels::WeightMatrix CompactCopies::of(kernels::Compute& compute,
                                        const kernels::WeightMatrix& weights) {
  const bool floats = !kernels::is_quantized(weights.format) || kernels::has_e4m3_codes(weights);
  if (!floats || weights.cols % kBlock != 0 || compute.precision() == kernels::Precision::Exact) {
    return weights;
  }
  const Index row_bytes = kernels::stored_bytes(kFormat, weights.cols);
  Buffer<std::byte> copy(weights.rows * row_bytes);
  RowBuffer buffer;
  const Rows columns = buffer.shape(weights.cols, kBandRows);
  for (Index first = 0; first < weights.rows; first += kBandRows) {
    const Index rows = std::min(kBandRows, weights.rows - first);
    kernels::transpose(compute, weights.slice_rows(first, rows), columns);
    compute.for_each_row(
        "compact weights", weights.cols / kBlock, kBlock * rows, [&](Index block, int /*worker*/) {
          const Rows values = columns.slice_rows(block * kBlock, kBlock);
          std::byte* start = copy.data() + kernels::stored_bytes(kFormat, block * kBlock);
          for (Index row = 0; row < rows; row += kLanes) {
            encode_blocks(values.slice_cols(row, std::min(kLanes, rows - row)),
                          start + (first + row) * row_bytes, row_bytes);
          }
        });
  }
  kernels::release_pages(weights);
  return {kFormat, copies_.emplace_back(std::move(copy)).data(), weights.rows, weights.cols};
}

}  // namespace vlm::models::dspark
