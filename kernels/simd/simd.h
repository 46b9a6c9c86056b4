#pragma once

// The vector layer that kernels are written on. An ISA is one header, which supplies:
//
//   kRegisters                  how many vectors fit in registers
//   fma(a, b, c)                a * b + c
//   from_halves, to_halves      f16 to f32 and back, ties to even
//   low_halves, low_bytes       the low bits of each lane
//   widen                       signed bytes to lanes
//   load_first, store_first     fewer than kLanes floats; the other lanes load as zero
//   load_runs(first, stride)    16 bytes from each of kLanes / 4 places
//   splat_run(bytes)            the same 16 bytes in each of those places
//   look_up_bytes(runs, i)      for each byte of `i`, which is under 16, that byte of its run
//   gather(table, i)            for each lane, that word of a table
//   look_up_words<N>(table, i)  the same for a table of N words, a power of two from 16
//   look_up_halves<N>(table, i) for each half of two vectors' lanes, that one of N halves, from 64
//   dot_int8(sums, w, a)        adds the four products of each lane's bytes. `a` is the same in
//                               all lanes, from -127 to 127, and `w` is a signed byte plus
//                               kInt8Bias
//
// and, where it defines the macro:
//
//   VLM_HAS_DOUBLE_RUNS         load_double_runs(first, stride): load_runs from `first` and from 16
//                               bytes on, in half as many loads
//   VLM_HAS_BF16                dot_bf16(sums, a, b), and to_bf16(first, second)
//   VLM_HAS_WORD_OPERANDS       dot_word<i>(sums, w, a): dot_int8 with word i of `a` in every lane.
//                               It may read the whole 16 bytes that hold that word
//   VLM_HAS_PAIR_SUMS           multiply_pairs and add_pairs: dot_int8 in two cheaper steps

#include <algorithm>

#if VLM_LANES == 16
#include "kernels/simd/avx512.h"
#elif VLM_LANES == 8
#include "kernels/simd/avx2.h"
#elif defined(VLM_NEON)
#include "kernels/simd/neon.h"
#else
#include "kernels/simd/portable.h"
#endif

namespace vlm::kernels::VLM_ISA {

#if !defined(VLM_HAS_WORD_OPERANDS)
template <int Word>
VLM_INLINE I32 dot_word(I32 sums, U32 weights, const std::int8_t* activations) {
  return dot_int8(sums, weights, splat_word(activations + 4 * Word));
}
#endif

using Whole = Constant<kLanes>;

VLM_INLINE F32 load_first(const float* from, Whole /*count*/) { return load(from); }
VLM_INLINE void store_first(float* to, F32 x, Whole /*count*/) { store(to, x); }

/// Calls body(first, count) over `size` values. `count` is Whole except for a shorter last vector.
template <class Body>
VLM_INLINE void for_each_vector(Index size, const Body& body) {
  Index first = 0;
  for (; first + kLanes <= size; first += kLanes) body(first, Whole{});
  if (first < size) body(first, static_cast<int>(size - first));
}

/// The vector at `first` of a row of `size` values that is followed by zeros.
VLM_INLINE F32 load_padded(const float* row, Index first, Index size) {
  if (first + kLanes <= size) [[likely]] {
    return load(row + first);
  }
  return first < size ? load_first(row + first, static_cast<int>(size - first)) : F32{};
}

/// The bits of |x|. They order as the values do, with NaN on top, so a maximum does not hide one.
VLM_INLINE I32 magnitude_bits(F32 x) { return as<I32>(x) & 0x7FFFFFFF; }

/// Adding this to a small value rounds it, ties to even, and leaves it in the sum's low bits.
inline constexpr float kRounder = 0x1.8p23F;

/// x * factor as the nearest integer.
VLM_INLINE I32 round_product(F32 x, F32 factor) {
  return as<I32>(fma(x, factor, splat(kRounder))) - as<I32>(splat(kRounder));
}

/// The factor that takes `largest` to 127, or zero if it is too small to invert.
VLM_INLINE F32 int8_factor(F32 largest) { return largest > 1e-30F ? 127.0F / largest : F32{}; }

/// For each of `Rows` rows, the products of each lane's codes of `Bits` bits with the activations
/// at activations(row). The rows take turns, so that none waits for its last sum.
template <int Bits, int Rows, std::size_t Words>
VLM_INLINE std::array<I32, Rows> dot_codes(const std::array<U32, Words>& codes,
                                           const auto& activations) {
  std::array<I32, Rows> sums{};
#if defined(VLM_HAS_PAIR_SUMS)
  if constexpr (Bits < 8) {
    constexpr int kRun = std::min<int>(Words, 128 >> Bits);  // As many as can add up in 16 bits.
    unroll<Rows * Words / kRun>([&](auto run) VLM_LAMBDA {
      PairSums pairs{};
      unroll<kRun>([&](auto i) VLM_LAMBDA {
        const Index word = run / Rows * kRun + i;
        pairs += multiply_pairs(codes[word], splat_word(activations(run % Rows) + 4 * word));
      });
      sums[run % Rows] += add_pairs(pairs);
    });
    return sums;
  }
#endif
  unroll<Rows * Words>([&](auto step) VLM_LAMBDA {
    constexpr int kWord = step / Rows;
    sums[step % Rows] = dot_word<kWord>(sums[step % Rows], codes[kWord], activations(step % Rows));
  });
  return sums;
}

#if defined(VLM_HAS_BF16)
/// A word in each lane: `even` as bf16 in its low half, and `odd` in its high half.
VLM_INLINE U32 to_bf16_pairs(F32 even, F32 odd) {
  using Halves = std::uint16_t __attribute__((vector_size(kLanes * 4)));
  const auto halves = as<Halves>(to_bf16(even, odd));
  return as<U32>(shuffle(halves, halves, [](int i) { return i / 2 + i % 2 * kLanes; }));
}
#endif

}  // namespace vlm::kernels::VLM_ISA
