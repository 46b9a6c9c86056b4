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

}  // namespace vlm::kernels::VLM_ISA
