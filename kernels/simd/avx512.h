#pragma once

// AVX-512 with VNNI, and bf16 where it is compiled in. simd.h says what each operation does.

#include <immintrin.h>

#include "kernels/simd/vector.h"

namespace vlm::kernels::VLM_ISA {

inline constexpr int kRegisters = 32;
inline constexpr int kInt8Bias = 128;

VLM_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }
VLM_INLINE F32 from_halves(U16 halves) { return _mm512_cvtph_ps(as<__m256i>(halves)); }
VLM_INLINE U16 to_halves(F32 x) { return as<U16>(_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
VLM_INLINE U16 low_halves(U32 words) { return as<U16>(_mm512_cvtepi32_epi16(as<__m512i>(words))); }
VLM_INLINE I8 low_bytes(I32 words) { return as<I8>(_mm512_cvtepi32_epi8(as<__m512i>(words))); }
VLM_INLINE I32 widen(I8 bytes) { return as<I32>(_mm512_cvtepi8_epi32(as<__m128i>(bytes))); }

VLM_INLINE F32 load_first(const float* from, int count) {
  return _mm512_maskz_loadu_ps((1U << count) - 1, from);
}
VLM_INLINE void store_first(float* to, F32 x, int count) {
  _mm512_mask_storeu_ps(to, (1U << count) - 1, x);
}

VLM_INLINE U32 load_runs(const std::byte* first, Index stride) {
  __m512i runs = _mm512_castsi128_si512(load<__m128i>(first));
  runs = _mm512_mask_broadcast_i32x4(runs, 0x00F0, load<__m128i>(first + stride));
  runs = _mm512_mask_broadcast_i32x4(runs, 0x0F00, load<__m128i>(first + 2 * stride));
  return as<U32>(_mm512_mask_broadcast_i32x4(runs, 0xF000, load<__m128i>(first + 3 * stride)));
}

#define VLM_HAS_DOUBLE_RUNS 1

VLM_INLINE Pair load_double_runs(const std::byte* first, Index stride) {
  const auto two_places = [&](const std::byte* place) VLM_LAMBDA {
    return _mm512_inserti64x4(_mm512_castsi256_si512(load<__m256i>(place)),
                              load<__m256i>(place + stride), 1);
  };
  const __m512i lower = two_places(first);
  const __m512i upper = two_places(first + 2 * stride);
  return {as<U32>(_mm512_shuffle_i32x4(lower, upper, 0x88)),
          as<U32>(_mm512_shuffle_i32x4(lower, upper, 0xDD))};
}

VLM_INLINE U32 splat_run(const void* bytes) {
  return as<U32>(_mm512_broadcast_i32x4(load<__m128i>(bytes)));
}

VLM_INLINE U32 look_up_bytes(U32 runs, U32 indices) {
  return as<U32>(_mm512_shuffle_epi8(as<__m512i>(runs), as<__m512i>(indices)));
}

VLM_INLINE U32 gather(const void* table, U32 indices) {
  return as<U32>(_mm512_i32gather_epi32(as<__m512i>(indices), table, 4));
}

// Trees of permutations, which outrun gathers.
template <int Count>
VLM_INLINE U32 look_up_words(const void* table, U32 indices) {
  const auto* vectors = static_cast<const std::byte*>(table);
  const auto i = as<__m512i>(indices);
  if constexpr (Count == 16) {
    return as<U32>(_mm512_permutexvar_epi32(i, load<__m512i>(vectors)));
  } else if constexpr (Count == 32) {
    return as<U32>(
        _mm512_permutex2var_epi32(load<__m512i>(vectors), i, load<__m512i>(vectors + 64)));
  } else {
    const U32 lower = look_up_words<Count / 2>(vectors, indices);
    const U32 upper = look_up_words<Count / 2>(vectors + Index{2} * Count, indices);
    return (indices & Count / 2) != 0 ? upper : lower;
  }
}

template <int Count>
VLM_INLINE Pair look_up_halves(const std::uint16_t* table, const Pair& indices) {
  Pair found;
  if constexpr (Count == 64) {
    unroll<2>([&](auto i) VLM_LAMBDA {
      found[i] = as<U32>(_mm512_permutex2var_epi16(load<__m512i>(table), as<__m512i>(indices[i]),
                                                   load<__m512i>(table + 32)));
    });
  } else {
    const Pair lower = look_up_halves<Count / 2>(table, indices);
    const Pair upper = look_up_halves<Count / 2>(table + Count / 2, indices);
    unroll<2>([&](auto i) VLM_LAMBDA {
      const __mmask32 is_upper =
          _mm512_test_epi16_mask(as<__m512i>(indices[i]), _mm512_set1_epi16(Count / 2));
      found[i] =
          as<U32>(_mm512_mask_blend_epi16(is_upper, as<__m512i>(lower[i]), as<__m512i>(upper[i])));
      pin(found[i]);
    });
  }
  return found;
}

// Given the intrinsics, GCC 12 copies each accumulator out and back on every step.
VLM_INLINE I32 dot_int8(I32 sums, U32 weights, U32 activations) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(activations));
  return sums;
}

#define VLM_HAS_WORD_OPERANDS 1

template <int Word>
VLM_INLINE I32 dot_word(I32 sums, U32 weights, const std::int8_t* activations) {
  using Bytes = std::array<std::int8_t, 4>;
  asm("vpdpbusd %2%{1to16%}, %1, %0"
      : "+v"(sums)
      : "v"(weights), "m"(reinterpret_cast<const Bytes*>(activations)[Word]));
  return sums;
}

#if defined(__AVX512BF16__)
#define VLM_HAS_BF16 1

VLM_INLINE F32 dot_bf16(F32 sums, U32 a, U32 b) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
}

VLM_INLINE U32 to_bf16(F32 first, F32 second) {
  return as<U32>(_mm512_cvtne2ps_pbh(second, first));
}
#endif

}  // namespace vlm::kernels::VLM_ISA
