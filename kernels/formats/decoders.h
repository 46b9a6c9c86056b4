#pragma once

#include "kernels/formats/floats.h"
#include "kernels/formats/small_blocks.h"
#include "kernels/formats/super_blocks.h"

namespace vlm::kernels::VLM_ISA {

/// Calls body(constant) with `format` as a compile-time constant.
template <class Body>
VLM_INLINE void with_format(WeightFormat format, const Body& body) {
  with_constant<kWeightFormats.size()>(static_cast<int>(format) + 1, [&](auto number) VLM_LAMBDA {
    body(std::integral_constant<WeightFormat, static_cast<WeightFormat>(number - 1)>{});
  });
}

template <WeightFormat Format>
inline constexpr Index kStepWeights = step_weights(Format);
template <WeightFormat Format>
inline constexpr Index kStepBytes = stored_bytes(Format, kStepWeights<Format>);

/// Calls sink(first, group) for each group of a strip's weights, where `first` is its column.
template <WeightFormat Format, class Sink>
[[gnu::noinline]] void for_each_group(Strip strip, Sink sink) {
  for (Index start = 0; start < strip.cols; start += kStepWeights<Format>) {
    Decoder<Format>::decode({strip.data, strip.stride},
                            [&](int first, const auto& group)
                                VLM_LAMBDA { sink(start + first, group); });
    strip.data += kStepBytes<Format>;
  }
}

}  // namespace vlm::kernels::VLM_ISA
