// Products of a few rows with weights that are decoded in registers as they stream past.

#include "kernels/formats/floats.h"
#include "kernels/formats/small_blocks.h"
#include "kernels/formats/steps.h"
#include "kernels/formats/super_blocks.h"
#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/stream_pass.h"

namespace vlm::kernels::VLM_ISA {
namespace {

constexpr int kBlockVectors = kBlockSize / kLanes;

void to_float_blocks(const float* values, Index size, FloatBlock* blocks, Index stride) {
  for (Index first = 0; first < size; first += kBlockSize, blocks += stride) {
    unroll<kBlockVectors>([&](auto v) VLM_LAMBDA {
      store(&blocks->values[v * kLanes], load_padded(values, first + v * kLanes, size));
    });
  }
}

float outlier_bound(const float* values, Index size) {
  // In deviations. On SmolVLM a quarter of the blocks then have an outlier.
  constexpr float kBound = 3.5;
  std::array<F32, kBlockVectors> squares{};
  for (Index first = 0; first < size; first += kBlockSize) {
    unroll<kBlockVectors>([&](auto v) VLM_LAMBDA {
      const F32 x = load_padded(values, first + v * kLanes, size);
      squares[v] = fma(x, x, squares[v]);
    });
  }
  unroll<kBlockVectors - 1>([&](auto v) VLM_LAMBDA { squares[0] += squares[v + 1]; });
  return kBound * __builtin_sqrtf(sum_of_lanes(squares[0]) / static_cast<float>(size));
}

/// Writes a block for values of magnitude up to `largest`, and leaves in `x` what it left over.
VLM_INLINE void quantize(std::array<F32, kBlockVectors>& x, float largest, Int8Block& block) {
  const F32 factor = int8_factor(splat(largest));
  const float scale = largest * (1.0F / 127);
  // Both halves' sums are reduced at once, 16 bits apart.
  I32 sums{};
  unroll<kBlockVectors>([&](auto v) VLM_LAMBDA {
    const I32 codes = round_product(x[v], factor);
    store(&block.codes[v * kLanes], low_bytes(codes));
    sums += v < kBlockVectors / 2 ? codes : codes * 0x10000;
    x[v] = fma(convert<F32>(codes), splat(-scale), x[v]);
  });
  const std::int32_t both = sum_of_lanes(sums);
  const std::int32_t low = static_cast<std::int16_t>(both);
  const std::int32_t high = (both - low) / 0x10000;
  block.scale = scale;
  block.sum = scale * static_cast<float>(low + high);
  block.half_sums = {scale * static_cast<float>(low), scale * static_cast<float>(high)};
}

void to_int8_blocks(const float* values, Index size, float outlier, Int8Rows row, Index stride) {
  for (Index first = 0; first < size; first += kBlockSize, row = row + stride) {
    std::array<F32, kBlockVectors> x;
    I32 magnitudes{};
    unroll<kBlockVectors>([&](auto v) VLM_LAMBDA {
      x[v] = load_padded(values, first + v * kLanes, size);
      magnitudes = max(magnitudes, magnitude_bits(x[v]));
    });
    const auto largest = as<float>(max_of_lanes(magnitudes));
    quantize(x, largest, *row.blocks);
    *row.has_remainder = largest > outlier ? 1 : 0;
    // What is left is within half a step, so a whole one leaves room for rounding.
    if (largest > outlier) quantize(x, row.blocks->scale, *row.remainders);
  }
}

template <WeightFormat Format, int Rows>
[[gnu::noinline]] void multiply_blocks(const Strip& strip, const std::byte* ahead,
                                       const BlockedRows& input, float* sums) {
  Pass<Rows> pass(input, sums, strip.col);
  Blocks blocks{strip.data, strip.stride};
  decode_steps<Format, (Rows < kStreamRows)>(
      blocks, strip.cols, ahead,
      [&](int first, const auto& group) VLM_LAMBDA { pass.add(first, group); },
      [&](Index cols) VLM_LAMBDA { pass.advance(cols); });
  pass.flush();
}

template <class Group, int Rows>
[[gnu::noinline]] void multiply_stage(const Stage& stage, Index col, const BlockedRows& input,
                                      float* sums) {
  constexpr int kGroups = kBlockSize / Group::kSize;
  Pass<Rows> pass(input, sums, col);
  const Index groups = stage.cols / Group::kSize;
  for (Index index = 0; index < groups; index += kGroups, pass.advance(kBlockSize)) {
    unroll<kGroups>([&](auto i) VLM_LAMBDA {
      pass.add(i * Group::kSize, read_group<Group>(stage, index + i));
    });
  }
  pass.flush();
}

/// Calls body(Constant<room>, rows, sums) for as many of the input's rows at a time as a Pass
/// takes.
VLM_INLINE void for_each_pass(const BlockedRows& input, float* sums, const auto& body) {
  for (Index row = 0; row < input.rows; row += kStreamRows) {
    const BlockedRows rows{input.floats + row, input.codes + row,
                           min(kStreamRows, input.rows - row), input.stride};
    with_one_of<1, 2, 4, kStreamRows>(rows.rows == 3 ? 4 : rows.rows, [&](auto room) VLM_LAMBDA {
      body(room, rows, sums + row * kLanes);
    });
  }
}

void multiply(const Strip& strip, const BlockedRows& input, Ahead& ahead, float* sums) {
  const WeightMatrix& matrix = *strip.matrix;
  if (matrix.format <= kLastCommonFormat && !matrix.row_factors) {
    return for_each_pass(
        input, sums, [&]<class Room>(Room, const BlockedRows& rows, float* to) VLM_LAMBDA {
          with_format<kLastCommonFormat>(matrix.format, [&](auto format) VLM_LAMBDA {
            multiply_blocks<format, Room::value>(strip, ahead.next, rows, to);
          });
        });
  }
  const auto multiply_row = has_blocks(matrix) ? multiply_row_by_blocks : multiply_row_by_fields;
  if (input.rows == 1 && multiply_row(strip, input, ahead, sums)) return;
  Stage stage;
  for (Index first = 0; first < strip.cols; first += kLongestStep) {
    fill_stage(strip, first, stage, ahead);
    for_each_pass(input, sums,
                  [&]<class Room>(Room, const BlockedRows& rows, float* to) VLM_LAMBDA {
                    with_group_type(stage, [&]<class Group>(std::type_identity<Group>) VLM_LAMBDA {
                      multiply_stage<Group, Room::value>(stage, strip.col + first, rows, to);
                    });
                  });
  }
}

void finish(const float* sums, const Epilogue& epilogue) {
  finish_rows<1>(sums, 0, epilogue.output.rows, epilogue);
}

}  // namespace

extern const StreamKernels kStreamKernels{to_float_blocks, to_int8_blocks,      outlier_bound,
                                          multiply,        multiply_awq_strips, finish};

}  // namespace vlm::kernels::VLM_ISA
