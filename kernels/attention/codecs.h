#pragma once

// Each Encoding as a type: what it stores, and how that becomes an operand of a tile.

#include "kernels/attention/kernels.h"
#include "kernels/simd/tile.h"

namespace vlm::kernels::VLM_ISA {

/// Stored as the words that `P` multiplies.
template <class P>
struct WordCodec {
  using Products = P;
  using Element = std::uint32_t;
  static constexpr bool kScaled = std::is_same_v<P, Int8Products>;
  static constexpr int kTileRows = 6;
  static constexpr int kTileVectors = kRegisters == 32 ? 4 : 2;
  VLM_INLINE static U32 read(const Element* from) { return load<U32>(from); }
};

/// Widened as it is read. A taller tile widens less, and holds a whole group of query heads.
template <class E>
struct NarrowCodec {
  using Products = F32Products;
  using Element = E;
  static constexpr bool kScaled = std::is_same_v<E, std::int8_t>;
  static constexpr int kTileRows = kRegisters == 32 ? 8 : 6;
  static constexpr int kTileVectors = 2;
  VLM_INLINE static F32 read(const std::uint16_t* from) { return from_halves(load<U16>(from)); }
  VLM_INLINE static F32 read(const std::int8_t* from) {
    return convert<F32>(widen(load<I8>(from)));
  }
};

/// Each calls body(codec).
template <class Body>
VLM_INLINE void with_value_codec(Encoding encoding, const Body& body) {
  switch (encoding) {
    case Encoding::F16: return body(NarrowCodec<std::uint16_t>{});
    case Encoding::Int8: return body(NarrowCodec<std::int8_t>{});
    case Encoding::Bf16: return body(WordCodec<HalfProducts>{});
    default: return body(WordCodec<F32Products>{});
  }
}

template <class Body>
VLM_INLINE void with_key_codec(Encoding encoding, const Body& body) {
  if (encoding == Encoding::Int8Quads) return body(WordCodec<Int8Products>{});
  with_value_codec(encoding, body);
}

/// The scales of a vector of positions, from `slot`.
VLM_INLINE F32 read_scales(const std::byte* scales, Index slot) {
  return from_halves(load<U16>(scales + slot * Index{sizeof(std::uint16_t)}));
}

/// The values that follow a header.
VLM_INLINE float* values_of(Gathered* header) { return reinterpret_cast<float*>(header + 1); }
VLM_INLINE const float* values_of(const Gathered* header) {
  return reinterpret_cast<const float*>(header + 1);
}

}  // namespace vlm::kernels::VLM_ISA
