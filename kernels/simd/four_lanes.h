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
VLM_INLINE U32 splat_run(const void* bytes) { return load<U32>(bytes); }

VLM_INLINE U32 gather(const void* table, U32 indices) {
  const auto word = [&](int lane) VLM_LAMBDA {
    return load<std::uint32_t>(static_cast<const std::byte*>(table) + Index{4} * indices[lane]);
  };
  return U32{word(0), word(1), word(2), word(3)};
}

template <int Count>
VLM_INLINE U32 look_up_words(const void* table, U32 indices) {
  return gather(table, indices);
}

template <int Count>
VLM_INLINE Pair look_up_halves(const std::uint16_t* table, const Pair& indices) {
  using Halves = std::uint16_t __attribute__((vector_size(16)));
  const auto halves = [&](Halves i) VLM_LAMBDA {
    return as<U32>(Halves{table[i[0]], table[i[1]], table[i[2]], table[i[3]], table[i[4]],
                          table[i[5]], table[i[6]], table[i[7]]});
  };
  return {halves(as<Halves>(indices[0])), halves(as<Halves>(indices[1]))};
}

}  // namespace vlm::kernels::VLM_ISA
