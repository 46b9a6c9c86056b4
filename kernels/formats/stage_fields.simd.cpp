// Stages codes that are stored apart from their scales.

#include "kernels/formats/fields.h"
#include "kernels/formats/stage.h"

namespace vlm::kernels::VLM_ISA {
namespace {

template <class Reader>
[[gnu::noinline]] void stage_codes(const Strip& strip, Index first, Stage& stage, Ahead& shared) {
  Reader reader(strip, first);
  Ahead ahead = shared;
  const std::uint32_t* end = stage.words.data() + stage.cols / 4 * kLanes;
  for (std::uint32_t* to = stage.words.data(); to != end; to += Index{8} * kLanes) {
    const CodeWords words = reader.read(ahead);
    unroll<8>([&](auto i) VLM_LAMBDA { store(to + i * kLanes, words[i]); });
  }
  shared = ahead;
}

void stage_layout(const Strip& strip, Index first, Stage& stage, Ahead& ahead) {
  switch (strip.matrix->split.layout) {
    case CodeLayout::Rows:
      return with_one_of<4, 8, 2, 3, 5, 6>(stage.bits, [&](auto bits) VLM_LAMBDA {
        stage_codes<RowsReader<bits>>(strip, first, stage, ahead);
      });
    case CodeLayout::Words:
      return with_one_of<4, 8, 2, 3>(stage.bits, [&](auto bits) VLM_LAMBDA {
        stage_codes<WordsReader<bits>>(strip, first, stage, ahead);
      });
    case CodeLayout::SwappedPairs:
      return stage_codes<SwappedPairsReader>(strip, first, stage, ahead);
    case CodeLayout::Awq: return stage_codes<AwqReader>(strip, first, stage, ahead);
  }
}

}  // namespace

void stage_fields(const Strip& strip, Index first, Stage& stage, Ahead& ahead) {
  const WeightMatrix& matrix = *strip.matrix;
  const Index shared_cols = columns_per_scale(matrix);
  stage.type = matrix.is_split() ? matrix.split.type : CodeType::E4M3;
  stage.bits = matrix.is_split() ? matrix.split.bits : 8;
  stage.group_size = shared_cols == 16 ? 16 : 32;
  stage.levels = &matrix.split.levels;
  stage_layout(strip, first, stage, ahead);

  const float excess = excess_of(matrix.split);
  const Index groups = shared_cols == 16 ? stage.cols / 16 : stage.cols / 32;
  if (shared_cols > 1) {
    return read_scales(strip, first, shared_cols, groups, excess, stage.scales.data(),
                       stage.offsets.data());
  }
  for (Index group = 0; group < groups; ++group) {
    store(&stage.scales[group * kLanes], splat(1));
    store(&stage.offsets[group * kLanes], splat(-excess));
  }
}

}  // namespace vlm::kernels::VLM_ISA
