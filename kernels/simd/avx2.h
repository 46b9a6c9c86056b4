#pragma once

// AVX2 with FMA and F16C, and AVX-VNNI where it is compiled in. simd.h says what each operation
// does.

#include <immintrin.h>

#include "kernels/simd/vector.h"

namespace vlm::kernels::VLM_ISA {

inline constexpr int kRegisters = 16;

VLM_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }
VLM_INLINE F32 from_halves(U16 halves) { return _mm256_cvtph_ps(as<__m128i>(halves)); }
VLM_INLINE U16 to_halves(F32 x) { return as<U16>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }

VLM_INLINE U16 low_halves(U32 words) {
  const auto low = as<__m256i>(words & 0xFFFF);
  return as<U16>(_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

VLM_INLINE I8 low_bytes(I32 words) {
  const auto low = as<__m128i>(low_halves(as<U32>(words & 0xFF)));
  return as<I8>(_mm_cvtsi128_si64(_mm_packus_epi16(low, low)));
}

VLM_INLINE I32 widen(I8 bytes) {
  return as<I32>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(as<long long>(bytes))));
}

VLM_INLINE F32 load_first(const float* from, int count) {
  return _mm256_maskload_ps(from, as<__m256i>(lane_numbers() < count));
}
VLM_INLINE void store_first(float* to, F32 x, int count) {
  _mm256_maskstore_ps(to, as<__m256i>(lane_numbers() < count), x);
}

VLM_INLINE U32 load_runs(const std::byte* first, Index stride) {
  return as<U32>(_mm256_set_m128i(load<__m128i>(first + stride), load<__m128i>(first)));
}

VLM_INLINE U32 splat_run(const void* bytes) {
  return as<U32>(_mm256_broadcastsi128_si256(load<__m128i>(bytes)));
}

VLM_INLINE U32 look_up_bytes(U32 runs, U32 indices) {
  return as<U32>(_mm256_shuffle_epi8(as<__m256i>(runs), as<__m256i>(indices)));
}

VLM_INLINE U32 gather(const void* table, U32 indices) {
  return as<U32>(_mm256_i32gather_epi32(static_cast<const int*>(table), as<__m256i>(indices), 4));
}

template <int Count>
VLM_INLINE U32 look_up_words(const void* table, U32 indices) {
  if constexpr (Count == 16) {
    const auto half = [&](Index offset) VLM_LAMBDA {
      return _mm256_permutevar8x32_ps(load(static_cast<const std::byte*>(table) + offset),
                                      as<__m256i>(indices));
    };
    return as<U32>(_mm256_blendv_ps(half(0), half(32), as<F32>(indices << 28)));
  } else {
    return gather(table, indices);
  }
}

template <int Count>
VLM_INLINE Pair look_up_halves(const std::uint16_t* table, const Pair& indices) {
  const auto halves = [&](U32 places)
                          VLM_LAMBDA { return gather(table, places >> 1) >> (places << 4 & 16); };
  const auto both = [&](U32 places) VLM_LAMBDA {
    return (halves(places & 0xFFFF) & 0xFFFF) | halves(places >> 16) << 16;
  };
  return {both(indices[0]), both(indices[1])};
}

#if defined(__AVXVNNI__)

inline constexpr int kInt8Bias = 128;

// Given the intrinsic, GCC 12 copies each accumulator out and back on every step.
VLM_INLINE I32 dot_int8(I32 sums, U32 weights, U32 activations) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(activations));
  return sums;
}

#else
#define VLM_HAS_PAIR_SUMS 1

inline constexpr int kInt8Bias = 0;

using PairSums = std::int16_t __attribute__((vector_size(kLanes * 4)));

VLM_INLINE PairSums multiply_pairs(U32 codes, U32 activations) {
  return as<PairSums>(_mm256_maddubs_epi16(as<__m256i>(codes), as<__m256i>(activations)));
}

VLM_INLINE I32 add_pairs(PairSums sums) {
  return as<I32>(_mm256_madd_epi16(as<__m256i>(sums), _mm256_set1_epi16(1)));
}

// A pair of unsigned 8-bit weights could overflow 16 bits, so their signs move to the activations.
VLM_INLINE I32 dot_int8(I32 sums, U32 weights, U32 activations) {
  const auto w = as<__m256i>(weights);
  const __m256i a = _mm256_sign_epi8(as<__m256i>(activations), w);
  sums += add_pairs(multiply_pairs(as<U32>(_mm256_abs_epi8(w)), as<U32>(a)));
  pin(sums);
  return sums;
}

#endif

}  // namespace vlm::kernels::VLM_ISA
