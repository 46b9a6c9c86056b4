// Weights of any format as floats.

#include "kernels/formats/floats.h"
#include "kernels/formats/stage.h"

namespace vlm::kernels::VLM_ISA {
namespace {

template <class Group>
VLM_INLINE void store_values(const Group& group, float* columns) {
  unroll<Group::kSize>([&](auto i) VLM_LAMBDA { store(columns + i * kLanes, group.value(i)); });
}

template <WeightFormat Format>
void decode_floats(const Strip& strip, float* columns) {
  constexpr Index kCols = step_weights(Format);
  Blocks blocks{strip.data, strip.stride};
  for (const float* end = columns + strip.cols * kLanes; columns != end;
       columns += kCols * kLanes) {
    Decoder<Format>::decode(blocks, [&](Index first, const Floats& floats) VLM_LAMBDA {
      store_values(floats, columns + first * kLanes);
    });
    blocks.data += stored_bytes(Format, kCols);
  }
}

/// For a matrix whose neighbouring columns do not share their scales.
void scale_columns(const Strip& strip, float* columns) {
  for (Index col = 0; col < strip.cols; ++col, columns += kLanes) {
    std::array<float, kLanes> scale, offset;
    read_scales(strip, col, 1, 1, 0, scale.data(), offset.data());
    store(columns, fma(load(columns), load(scale.data()), load(offset.data())));
  }
}

}  // namespace

void to_columns(const Strip& strip, float* columns) {
  if (!is_quantized(strip.matrix->format)) {
    return with_format<WeightFormat::BF16>(strip.matrix->format, [&](auto format) VLM_LAMBDA {
      decode_floats<format>(strip, columns);
    });
  }
  Stage stage;
  for (Index part = 0; part < strip.cols; part += kLongestStep) {
    fill_stage(strip, part, stage);
    with_group_type(stage, [&]<class Group>(std::type_identity<Group>) VLM_LAMBDA {
      for_each_group<Group>(stage, [&](Index first, const Group& group) VLM_LAMBDA {
        store_values(group, columns + (part + first) * kLanes);
      });
    });
  }
  if (columns_per_scale(*strip.matrix) == 1) scale_columns(strip, columns);
}

}  // namespace vlm::kernels::VLM_ISA
