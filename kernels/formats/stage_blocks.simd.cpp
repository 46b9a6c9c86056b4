// Stages GGUF's quantized blocks.

#include "kernels/formats/grid_blocks.h"
#include "kernels/formats/level_blocks.h"
#include "kernels/formats/low_bit_blocks.h"
#include "kernels/formats/small_blocks.h"
#include "kernels/formats/stage.h"
#include "kernels/formats/steps.h"
#include "kernels/formats/super_blocks.h"

namespace vlm::kernels::VLM_ISA {
namespace {

template <WeightFormat Format>
[[gnu::noinline]] void stage_format(Blocks blocks, Stage& stage, const std::byte* ahead) {
  Index start = 0;
  const auto keep = [&]<class Group>(int first, const Group& group) VLM_LAMBDA {
    const std::size_t index = std::size_t(start + first) / Group::kSize;
    unroll<Group::kSize / 4>([&](auto i) VLM_LAMBDA {
      store(&stage.words[(index * Group::kSize / 4 + i) * kLanes], group.words[i]);
    });
    store(&stage.scales[index * kLanes], group.scale);
    store(&stage.offsets[index * kLanes], group.offset);
    stage.bits = Group::kBits;
    stage.group_size = Group::kSize;
  };
  decode_steps<Format, false>(blocks, stage.cols, ahead, keep,
                              [&](Index cols) VLM_LAMBDA { start += cols; });
}

}  // namespace

void stage_blocks(const Strip& strip, Index first, Stage& stage, Ahead& ahead) {
  const Blocks blocks{strip.data + first / kLongestStep * strip.part_bytes, strip.stride};
  with_format<WeightFormat::Q2_0>(strip.matrix->format, [&](auto format) VLM_LAMBDA {
    if constexpr (info(format).block_weights > 1) stage_format<format>(blocks, stage, ahead.next);
  });
  ahead.next += kLanes * strip.part_bytes;
  stage.type = CodeType::Unsigned;
  apply_row_factors(strip, stage.cols / stage.group_size, stage.scales.data(),
                    stage.offsets.data());
}

}  // namespace vlm::kernels::VLM_ISA
