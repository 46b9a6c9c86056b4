#pragma once

// Any CPU: the compiler maps four lanes to whatever the baseline has. simd.h says what each
// operation does.

#include "kernels/simd/four_lanes.h"

namespace vlm::kernels::VLM_ISA {

inline constexpr int kRegisters = 16;
inline constexpr int kInt8Bias = 0;

VLM_INLINE F32 fma(F32 a, F32 b, F32 c) { return a * b + c; }

VLM_INLINE F32 from_halves(U16 halves) {
  const U32 bits = convert<U32>(halves);
  const I32 magnitude = as<I32>(bits & 0x7FFF);
  const I32 rebiased = (magnitude << 13) + (112 << 23);
  const I32 subnormal = as<I32>(convert<F32>(magnitude) * 0x1p-24F);
  const I32 value = magnitude < 0x0400 ? subnormal : rebiased;
  return as<F32>(as<U32>(magnitude < 0x7C00 ? value : value | 0x7F800000) | (bits & 0x8000) << 16);
}

VLM_INLINE U16 to_halves(F32 x) {
  const I32 magnitude = as<I32>(x) & 0x7FFFFFFF;
  const I32 finite = min(magnitude, I32{} + 0x47800000);  // 65536 becomes infinity.
  const I32 normal = (finite - (112 << 23) + 0xFFF + (finite >> 13 & 1)) >> 13;
  // The last bit of 0.5 is worth 2^-24, so the addition rounds as a subnormal half does.
  const I32 subnormal = as<I32>(as<F32>(finite) + 0.5F) - as<I32>(splat(0.5F));
  const I32 value = finite < (113 << 23) ? subnormal : normal;
  return convert<U16>((magnitude > 0x7F800000 ? value | 0x200 : value) |
                      (as<I32>(x) >> 16 & 0x8000));
}

VLM_INLINE I32 widen(I8 bytes) { return convert<I32>(bytes); }

/// Too long to be worth inlining where the baseline has no such instruction.
[[gnu::noinline]] inline U32 look_up_bytes(U32 runs, U32 indices) {
  const auto table = as<std::array<std::uint8_t, 16>>(runs);
  auto bytes = as<std::array<std::uint8_t, 16>>(indices);
  for (std::uint8_t& byte : bytes) byte = table[byte];
  return as<U32>(bytes);
}

VLM_INLINE I32 dot_int8(I32 sums, U32 weights, U32 activations) {
  using Signed = std::int16_t __attribute__((vector_size(kLanes * 4)));
  using Unsigned = std::uint16_t __attribute__((vector_size(kLanes * 4)));
  const auto even = [](U32 bytes) VLM_LAMBDA { return as<Signed>(as<Unsigned>(bytes) << 8) >> 8; };
  const auto odd = [](U32 bytes) VLM_LAMBDA { return as<Signed>(bytes) >> 8; };
  const auto pairs = as<U32>(even(weights) * even(activations) + odd(weights) * odd(activations));
  return sums + (as<I32>(pairs << 16) >> 16) + (as<I32>(pairs) >> 16);
}

#if defined(VLM_EMULATE_TILES)  // Emulated tiles need bf16 operands, on any CPU.
#define VLM_HAS_BF16 1

VLM_INLINE F32 dot_bf16(F32 sums, U32 a, U32 b) {
  return sums + as<F32>(a << 16) * as<F32>(b << 16) +
         as<F32>(a & 0xFFFF0000) * as<F32>(b & 0xFFFF0000);
}

VLM_INLINE U32 to_bf16(F32 first, F32 second) {
  const auto round = [](U32 bits) { return low_halves((bits + 0x7FFF + (bits >> 16 & 1)) >> 16); };
  return as<U32>(std::array{round(as<U32>(first)), round(as<U32>(second))});
}
#endif

}  // namespace vlm::kernels::VLM_ISA
