#pragma once

// What the ISAs of four lanes have in common.

#include "kernels/simd/vector.h"

namespace vlm::kernels::VLM_ISA {

VLM_INLINE U16 low_halves(U32 words) { return convert<U16>(words); }
VLM_INLINE I8 low_bytes(I32 words) { return convert<I8>(words); }

VLM_INLINE F32 load_first(const float* from, int count) {
  F32 x{};
  for (int lane = 0; lane < count; ++lane) x[lane] = from[lane];
  return x;
}
VLM_INLINE void store_first(float* to, F32 x, int count) {
  for (int lane = 0; lane < count; ++lane) to[lane] = x[lane];
}

VLM_INLINE U32 load_runs(const std::byte* first, Index /*stride*/) { return load<U32>(first); }

}  // namespace vlm::kernels::VLM_ISA
