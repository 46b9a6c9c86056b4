// One row's products with GGUF's rarer formats, for which a Stage would not repay its stores.

#include "kernels/formats/grid_blocks.h"
#include "kernels/formats/level_blocks.h"
#include "kernels/formats/low_bit_blocks.h"
#include "kernels/formats/steps.h"
#include "kernels/matmul/stream_pass.h"

namespace vlm::kernels::VLM_ISA {
namespace {

/// Of these, only NVFP4 usually has row factors.
template <WeightFormat Format>
[[gnu::noinline]] void multiply_row(const Strip& strip, const BlockedRows& input,
                                    const std::byte* ahead, float* sums) {
  std::array<float, kLanes> factors, unused{};
  factors.fill(1);
  apply_row_factors(strip, 1, factors.data(), unused.data());
  const F32 factor = load(factors.data());

  Pass<1> pass(input, sums, strip.col);
  Blocks blocks{strip.data, strip.stride};
  const auto add = [&](int first, auto group) VLM_LAMBDA {
    if constexpr (Format == WeightFormat::NVFP4) {
      group.scale *= factor;
      group.offset *= factor;
    }
    pass.add(first, group);
  };
  for (Index left = strip.cols; left > 0; left -= kLongestStep, pass.flush()) {
    decode_steps<Format, true>(blocks, min(left, kLongestStep), ahead, add,
                               [&](Index cols) VLM_LAMBDA { pass.advance(cols); });
  }
}

}  // namespace

bool multiply_row_by_blocks(const Strip& strip, const BlockedRows& input, Ahead& ahead,
                            float* sums) {
  if (strip.matrix->row_factors && strip.matrix->format != WeightFormat::NVFP4) return false;
  with_format<WeightFormat::Q2_0>(strip.matrix->format, [&](auto format) VLM_LAMBDA {
    if constexpr (format > kLastCommonFormat) multiply_row<format>(strip, input, ahead.next, sums);
  });
  return true;
}

}  // namespace vlm::kernels::VLM_ISA
