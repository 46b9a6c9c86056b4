#pragma once

// The register tile under every many-row product and under attention.

#include "kernels/simd/simd.h"

namespace vlm::kernels::VLM_ISA {

// A row's word, and its products with a vector. NEON multiplies by one lane of a register, which
// saves broadcasting.
#if defined(VLM_NEON)
VLM_INLINE U32 row_word(const std::uint32_t* word) { return load_lowest_lane(word); }
VLM_INLINE F32 fma_row(F32 sums, U32 columns, U32 row) {
  return vfmaq_laneq_f32(sums, as<F32>(columns), as<F32>(row), 0);
}
VLM_INLINE I32 dot_row(I32 sums, U32 columns, U32 row) { return dot_lane<0>(sums, columns, row); }
#else
VLM_INLINE U32 row_word(const std::uint32_t* word) { return splat_word(word); }
VLM_INLINE F32 fma_row(F32 sums, U32 columns, U32 row) {
  return fma(as<F32>(columns), as<F32>(row), sums);
}
VLM_INLINE I32 dot_row(I32 sums, U32 columns, U32 row) { return dot_int8(sums, columns, row); }
#endif

/// Operands of any type are handled as 32-bit words of kDepth values each. For floats, words are
/// made from the kDepth vectors values(0), values(1), ...: by pack_row where those are consecutive
/// runs of one row, and by pack_columns where each lane is to get a word of its own values.
struct F32Products {
  using Sum = F32;
  static constexpr int kDepth = 1;
  VLM_INLINE static F32 add(F32 sums, U32 columns, U32 row) { return fma_row(sums, columns, row); }
  VLM_INLINE static U32 pack_row(const auto& values) { return as<U32>(values(0)); }
  VLM_INLINE static U32 pack_columns(const auto& values) { return as<U32>(values(0)); }
};

#if defined(VLM_HAS_BF16)
struct Bf16Products {
  using Sum = F32;
  static constexpr int kDepth = 2;
  VLM_INLINE static F32 add(F32 sums, U32 columns, U32 row) { return dot_bf16(sums, columns, row); }
  VLM_INLINE static U32 pack_row(const auto& values) { return to_bf16(values(0), values(1)); }
  VLM_INLINE static U32 pack_columns(const auto& values) {
    return to_bf16_pairs(values(0), values(1));
  }
};
/// The fastest products that are at least as precise as bf16.
using HalfProducts = Bf16Products;
#else
using HalfProducts = F32Products;
#endif

struct Int8Products {
  using Sum = I32;
  static constexpr int kDepth = 4;
  VLM_INLINE static I32 add(I32 sums, U32 columns, U32 row) { return dot_row(sums, columns, row); }
};

/// Sums for `Rows` rows by `Vectors` vectors of columns. Each adds its terms in order, so its value
/// does not depend on the tile's shape or on its place in the tile.
template <class Products, int Rows, int Vectors>
struct Tile {
  using Sum = typename Products::Sum;

  std::array<std::array<Sum, Vectors>, Rows> sums{};

  /// Adds the products of the word at rows[r * stride] with the words in columns(v).
  template <class Columns>
  VLM_INLINE void add_step(const std::uint32_t* rows, Index stride, const Columns& columns) {
    std::array<U32, Vectors> loaded;
    unroll<Vectors>([&](auto v) VLM_LAMBDA { loaded[v] = as<U32>(columns(v)); });
    unroll<Rows>([&](auto r) VLM_LAMBDA {
      const U32 row = row_word(rows + r * stride);
      unroll<Vectors>([&](auto v)
                          VLM_LAMBDA { sums[r][v] = Products::add(sums[r][v], loaded[v], row); });
    });
  }

  /// Calls body(r, v, sum) for each sum.
  template <class Body>
  VLM_INLINE void for_each(const Body& body) {
    unroll<Rows>([&](auto r) VLM_LAMBDA {
      unroll<Vectors>([&](auto v) VLM_LAMBDA { body(r, v, sums[r][v]); });
    });
  }
};

}  // namespace vlm::kernels::VLM_ISA
