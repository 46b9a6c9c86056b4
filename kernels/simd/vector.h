#pragma once

// The vector types, and the operations that the compiler's vector extensions express well on every
// ISA. Include simd.h, which adds the rest.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/integers.h"

/// For the pieces of an inner loop, whose vectors must stay in registers.
#define VLM_INLINE [[gnu::always_inline]] inline
#define VLM_LAMBDA __attribute__((always_inline))

// The build compiles each kernel once for each ISA and names the ISA in VLM_ISA. A namespace each
// keeps the linker from giving one ISA's copy of an inline function to another.
namespace vlm::kernels::VLM_ISA {

inline constexpr int kLanes = VLM_LANES;

using F32 = float __attribute__((vector_size(kLanes * 4)));
using I32 = std::int32_t __attribute__((vector_size(kLanes * 4)));
using U32 = std::uint32_t __attribute__((vector_size(kLanes * 4)));
/// Narrow values, one for each lane.
using U16 = std::uint16_t __attribute__((vector_size(kLanes * 2)));
using I8 = std::int8_t __attribute__((vector_size(kLanes)));

template <int Value>
using Constant = std::integral_constant<int, Value>;

/// Calls body(Constant<0>) to body(Constant<Count - 1>).
template <int Count, class Body>
VLM_INLINE void unroll(const Body& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) VLM_LAMBDA { (body(Constant<I>{}), ...); }
  (std::make_integer_sequence<int, Count>{});
}

/// Calls body(0) to body(Count - 1) in a loop that stays one, which keeps the code small.
template <int Count, class Body>
VLM_INLINE void for_each_index(const Body& body) {
#pragma GCC unroll 1
  for (int index = 0; index < Count; ++index) body(index);
}

/// Calls body(Constant<value>), for a value from 1 to Most.
template <int Most, class Body>
VLM_INLINE void with_constant(Index value, const Body& body) {
  if constexpr (Most > 1) {
    if (value < Most) return with_constant<Most - 1>(value, body);
  }
  body(Constant<Most>{});
}

/// Calls body(Constant<value>), for a value that is one of these.
template <int First, int... Others, class Body>
VLM_INLINE void with_one_of(Index value, const Body& body) {
  if constexpr (sizeof...(Others) > 0) {
    if (value != First) return with_one_of<Others...>(value, body);
  }
  body(Constant<First>{});
}

/// Neither loads nor stores need alignment.
template <class Vector = F32>
VLM_INLINE Vector load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
VLM_INLINE void store(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

/// The same bits as another type.
template <class To, class From>
VLM_INLINE To as(From from) {
  return __builtin_bit_cast(To, from);
}

/// The same values as another type.
template <class To, class From>
VLM_INLINE To convert(From from) {
  return __builtin_convertvector(from, To);
}

VLM_INLINE F32 splat(float value) { return value - F32{}; }
VLM_INLINE U32 splat_word(const void* word) { return load<std::uint32_t>(word) - U32{}; }

/// Both give `b` if either is NaN.
template <class Vector>
VLM_INLINE Vector max(Vector a, Vector b) {
  return a > b ? a : b;
}
template <class Vector>
VLM_INLINE Vector min(Vector a, Vector b) {
  return a < b ? a : b;
}

/// Element i of the result is element source(i) of `a` followed by `b`.
template <class Vector, class Source>
VLM_INLINE Vector shuffle(Vector a, Vector b, Source /*source*/) {
  return [&]<int... I>(std::integer_sequence<int, I...>) VLM_LAMBDA {
    return __builtin_shufflevector(a, b, Source{}(I)...);
  }
  (std::make_integer_sequence<int, sizeof a / sizeof a[0]>{});
}

/// The lower or upper half of a vector.
template <int Upper, class Vector>
VLM_INLINE auto half_of(Vector vector) {
  constexpr int kCount = sizeof vector / sizeof vector[0] / 2;
  return [&]<int... I>(std::integer_sequence<int, I...>) VLM_LAMBDA {
    return __builtin_shufflevector(vector, vector, (Upper * kCount + I)...);
  }
  (std::make_integer_sequence<int, kCount>{});
}

/// Each lane trades places with the one whose number differs in the bit `Distance`.
template <int Distance, class Vector>
VLM_INLINE Vector swap_lanes(Vector vector) {
  return shuffle(vector, vector, [](int lane) { return lane ^ Distance; });
}

VLM_INLINE I32 lane_numbers() {
  return []<int... I>(std::integer_sequence<int, I...>) VLM_LAMBDA { return I32{I...}; }
  (std::make_integer_sequence<int, kLanes>{});
}

/// Combines the lanes of each run of `Width`, and leaves the result in all of them.
template <int Width = kLanes, class Vector, class Combine>
VLM_INLINE Vector reduce(Vector vector, Combine combine) {
  if constexpr (Width == 1) {
    return vector;
  } else {
    return reduce<Width / 2>(combine(vector, swap_lanes<Width / 2>(vector)), combine);
  }
}

template <class Vector>
VLM_INLINE auto sum_of_lanes(Vector vector) {
  return reduce(vector, [](Vector a, Vector b) VLM_LAMBDA { return a + b; })[0];
}

template <class Vector>
VLM_INLINE auto max_of_lanes(Vector vector) {
  return reduce(vector, [](Vector a, Vector b) VLM_LAMBDA { return max(a, b); })[0];
}

/// The bits of `set` where `mask` has ones, and elsewhere those of `clear`.
VLM_INLINE U32 select_bits(std::uint32_t mask, U32 set, U32 clear) {
  return clear ^ ((set ^ clear) & mask);
}

using Pair = std::array<U32, 2>;

/// In each lane, the bytes of `even` and `odd` in turn: the first four, and the last four.
VLM_INLINE Pair zip_bytes(U32 even, U32 odd) {
  using Bytes = std::uint8_t __attribute__((vector_size(kLanes * 4)));
  const auto zip = [&]<int Half>(Constant<Half>) VLM_LAMBDA {
    return as<F32>(shuffle(as<Bytes>(even), as<Bytes>(odd), [](int i) {
      return i / 16 * 16 + Half * 8 + i % 16 / 2 + i % 2 * 4 * kLanes;
    }));
  };
  const F32 low = zip(Constant<0>{});
  const F32 high = zip(Constant<1>{});
  const auto words = [&]<int Which>(Constant<Which>) VLM_LAMBDA {
    return as<U32>(shuffle(
        low, high, [](int i) { return i / 4 * 4 + i % 2 * 2 + Which + i % 4 / 2 * kLanes; }));
  };
  return {words(Constant<0>{}), words(Constant<1>{})};
}

/// Four vectors. ISAs shuffle cheaply within 16 bytes, so that is the unit of transposition.
using Quad = std::array<U32, 4>;

/// Transposes the 4 by 4 words at the same place in each 16 bytes of the four vectors.
VLM_INLINE Quad transpose_words(const Quad& in) {
  const auto zip = []<int Half>(U32 a, U32 b, Constant<Half>) VLM_LAMBDA {
    return shuffle(a, b, [](int i) { return i / 4 * 4 + Half * 2 + i % 4 / 2 + i % 2 * kLanes; });
  };
  const auto zip_pairs = []<int Half>(U32 a, U32 b, Constant<Half>) VLM_LAMBDA {
    using Pairs = std::uint64_t __attribute__((vector_size(kLanes * 4)));
    return as<U32>(shuffle(as<Pairs>(a), as<Pairs>(b),
                           [](int i) { return i / 2 * 2 + Half + i % 2 * kLanes / 2; }));
  };
  constexpr Constant<0> kLow;
  constexpr Constant<1> kHigh;
  const Quad t{zip(in[0], in[1], kLow), zip(in[2], in[3], kLow), zip(in[0], in[1], kHigh),
               zip(in[2], in[3], kHigh)};
  return {zip_pairs(t[0], t[1], kLow), zip_pairs(t[0], t[1], kHigh), zip_pairs(t[2], t[3], kLow),
          zip_pairs(t[2], t[3], kHigh)};
}

/// Makes the compiler produce a vector here, in a register. Left alone, GCC puts off a long chain
/// of sums to its end, and spills all the terms meanwhile.
template <class Vector>
VLM_INLINE void pin([[maybe_unused]] Vector& vector) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(vector));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(vector));
#endif
}

/// Starts to fetch a line; any address will do. It asks for the first-level cache even well ahead
/// of the line's use: on Zen 5, asking for the second streams 15% slower.
VLM_INLINE void prefetch(const void* address) { __builtin_prefetch(address); }

}  // namespace vlm::kernels::VLM_ISA
