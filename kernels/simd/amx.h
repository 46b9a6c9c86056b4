#pragma once

// AMX: eight tiles of 16 by 16 words. With VLM_EMULATE_TILES they are arrays, for testing on CPUs
// that have none.

#include "kernels/simd/tile.h"

namespace vlm::kernels::VLM_ISA::tiles {

inline constexpr Index kSide = 16;

template <class Products>
concept Multiplies = Products::kDepth >
1;

/// A Session holds this thread's tiles. Other libraries configure tiles too, so each kernel call
/// opens its own: that takes about 200 cycles.
///
/// load<t>(from, stride) and store<t>(to, stride) take strides in words. multiply<Products, c, a,
/// b> adds to c[i][j] the products of the words a[i][k] and b[k][j]; int8 weights are in b.
#if defined(VLM_EMULATE_TILES)

using Words = std::array<std::array<std::uint32_t, kSide>, kSide>;

class Session {
 public:
  Session() { open = this; }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { open = nullptr; }

  /// Outside a session this crashes, as the real tiles would.
  static Words& tile(int number) { return open->tiles_[number]; }

 private:
  static inline thread_local const Session* open = nullptr;
  mutable std::array<Words, 8> tiles_{};
};

template <int Tile>
void zero() {
  Session::tile(Tile) = {};
}

template <int Tile>
void load(const std::uint32_t* from, Index stride) {
  for (Index row = 0; row < kSide; ++row)
    std::memcpy(&Session::tile(Tile)[row], from + row * stride, 4 * kSide);
}

template <int Tile>
void store(std::uint32_t* to, Index stride) {
  for (Index row = 0; row < kSide; ++row)
    std::memcpy(to + row * stride, &Session::tile(Tile)[row], 4 * kSide);
}

template <class Products, int C, int A, int B>
void multiply() {
  for (Index row = 0; row < kSide; ++row) {
    for (Index col = 0; col < kSide; col += kLanes) {
      auto sums = VLM_ISA::load<typename Products::Sum>(&Session::tile(C)[row][col]);
      for (Index k = 0; k < kSide; ++k) {
        sums = Products::add(sums, VLM_ISA::load<U32>(&Session::tile(B)[k][col]),
                             splat_word(&Session::tile(A)[row][k]));
      }
      VLM_ISA::store(&Session::tile(C)[row][col], sums);
    }
  }
}

#else

// GCC 12's intrinsics do not declare the memory that they read, and want literal tile numbers.

class Session {
 public:
  Session() { asm volatile("ldtilecfg %0" : : "m"(kConfiguration)); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { asm volatile("tilerelease"); }

 private:
  struct alignas(64) Configuration {
    std::uint8_t palette;
    std::array<std::uint8_t, 15> reserved;
    std::array<std::uint16_t, 16> row_bytes;
    std::array<std::uint8_t, 16> rows;
  };
  static constexpr Configuration kConfiguration{
      1, {}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
};

template <int Tile>
VLM_INLINE void zero() {
  asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
}

template <int Tile>
VLM_INLINE void load(const std::uint32_t* from, Index stride) {
  asm volatile("tileloadd (%1,%2,4), %%tmm%c0" : : "i"(Tile), "r"(from), "r"(stride) : "memory");
}

template <int Tile>
VLM_INLINE void store(std::uint32_t* to, Index stride) {  // NOLINT(readability-non-const-parameter)
  asm volatile("tilestored %%tmm%c0, (%1,%2,4)" : : "i"(Tile), "r"(to), "r"(stride) : "memory");
}

template <class Products, int C, int A, int B>
VLM_INLINE void multiply() {
  static_assert(kInt8Bias == 128, "tdpbsud takes unsigned weights");
  if constexpr (Products::kDepth == 4) {
    asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(C), "i"(A), "i"(B));
  } else {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(C), "i"(A), "i"(B));
  }
}

#endif

/// Sums for `RowTiles` by `ColumnTiles` tiles, at most four. The other four hold operands.
template <class Products, int RowTiles, int ColumnTiles>
class Block {
 public:
  static constexpr Index kCols = ColumnTiles * kSide;

  Block() {
    unroll<RowTiles * ColumnTiles>([](auto tile) VLM_LAMBDA { zero<tile>(); });
  }

  /// Adds the products over 16 words of depth.
  VLM_INLINE void add_step(const std::uint32_t* rows, Index row_stride,
                           const std::uint32_t* columns, Index column_stride) {
    unroll<RowTiles>([&](auto r)
                         VLM_LAMBDA { load<4 + r>(rows + r * kSide * row_stride, row_stride); });
    unroll<ColumnTiles>([&](auto c) VLM_LAMBDA {
      constexpr int kColumn = decltype(c)::value;
      load<6 + kColumn % 2>(columns + kColumn * kSide, column_stride);
      unroll<RowTiles>([](auto r) VLM_LAMBDA {
        multiply<Products, r * ColumnTiles + kColumn, 4 + r, 6 + kColumn % 2>();
      });
    });
  }

  /// Calls body(r, v, sum) for each vector of sums in the first `rows` rows.
  VLM_INLINE void for_each(Index rows, const auto& body) {
    alignas(64) std::array<std::uint32_t, RowTiles * kSide * kCols> sums;
    unroll<RowTiles * ColumnTiles>([&](auto tile) VLM_LAMBDA {
      store<tile>(&sums[(tile / ColumnTiles * kCols + tile % ColumnTiles) * kSide], kCols);
    });
    for (Index r = 0; r < rows; ++r) {
      unroll<kCols / kLanes>([&](auto v) VLM_LAMBDA {
        body(r, v, VLM_ISA::load<typename Products::Sum>(&sums[r * kCols + v * kLanes]));
      });
    }
  }
};

}  // namespace vlm::kernels::VLM_ISA::tiles
