#pragma once

// NEON, and its dot product and int8 matrix extensions where they are compiled in. simd.h says what
// each operation does.

#include <arm_neon.h>

#include "kernels/simd/four_lanes.h"

namespace vlm::kernels::VLM_ISA {

inline constexpr int kRegisters = 32;
inline constexpr int kInt8Bias = 0;

VLM_INLINE F32 fma(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
VLM_INLINE F32 from_halves(U16 halves) { return vcvt_f32_f16(as<float16x4_t>(halves)); }
VLM_INLINE U16 to_halves(F32 x) { return as<U16>(vcvt_f16_f32(x)); }

VLM_INLINE I32 widen(I8 bytes) {
  const auto twice = vreinterpret_s8_s32(vdup_n_s32(as<std::int32_t>(bytes)));
  return vmovl_s16(vget_low_s16(vmovl_s8(twice)));
}

VLM_INLINE U32 look_up_bytes(U32 runs, U32 indices) {
  return as<U32>(vqtbl1q_u8(as<uint8x16_t>(runs), as<uint8x16_t>(indices)));
}

/// A plain load, which unlike a broadcast takes no turn in the vector units.
VLM_INLINE U32 load_lowest_lane(const std::uint32_t* word) {
  U32 vector;
  asm("ldr %s0, %1" : "=w"(vector) : "m"(*word));
  return vector;
}

/// dot_int8 with one lane of `activations` in every lane.
template <int Lane>
VLM_INLINE I32 dot_lane(I32 sums, U32 weights, U32 activations) {
  const auto w = as<int8x16_t>(weights);
#if defined(__ARM_FEATURE_DOTPROD)
  return vdotq_laneq_s32(sums, w, as<int8x16_t>(activations), Lane);
#else
  const auto a = as<int8x16_t>(vdupq_laneq_u32(activations, Lane));
  return vpadalq_s16(sums,
                     vpaddq_s16(vmull_s8(vget_low_s8(w), vget_low_s8(a)), vmull_high_s8(w, a)));
#endif
}

VLM_INLINE I32 dot_int8(I32 sums, U32 weights, U32 activations) {
  return dot_lane<0>(sums, weights, activations);
}

#define VLM_HAS_WORD_OPERANDS 1

template <int Word>
VLM_INLINE I32 dot_word(I32 sums, U32 weights, const std::int8_t* activations) {
  return dot_lane<Word % 4>(sums, weights, load<U32>(activations + Word / 4 * 16));
}

#if defined(__ARM_FEATURE_MATMUL_INT8)
/// Adds the 2 by 2 products of two rows and two columns, of eight bytes each.
VLM_INLINE I32 multiply_blocks(I32 sums, U32 rows, U32 columns) {
  return vmmlaq_s32(sums, as<int8x16_t>(rows), as<int8x16_t>(columns));
}
#endif

}  // namespace vlm::kernels::VLM_ISA
