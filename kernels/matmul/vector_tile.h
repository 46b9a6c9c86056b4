#pragma once

// A few rows times a panel, with the sums in vector registers.

#include <type_traits>

#include "kernels/matmul/packing.h"

namespace vlm::kernels::VLM_ISA {

/// Returns write(r, v, sum), which scales a sum of the tile at row `first`, adds the earlier
/// stretches' and stores it in `sums`.
VLM_INLINE auto sum_writer(const PanelProduct& p, Index first, float* sums) {
  const float* earlier = p.add_to_sums ? p.sums + first * kPanelCols : nullptr;
  return
      [=, rows = p.row_scales + first, columns = p.panel](Index r, Index v, auto sum) VLM_LAMBDA {
        const Index place = r * kPanelCols + v * kLanes;
        F32 x;
        if constexpr (std::is_same_v<decltype(sum), I32>) {
          x = convert<F32>(sum + rows[r].first_sum) * (load(columns + v * kLanes) * rows[r].scale);
        } else {
          x = sum;
        }
        store(sums + place, earlier != nullptr ? x + load(earlier + place) : x);
      };
}

/// Calls body(rows, columns) for every four words, while it fetches the next tile's rows and a line
/// of `ahead`.
template <int Rows>
VLM_INLINE void for_each_four_words(const PanelProduct& p, Index first, const std::byte* ahead,
                                    const auto& body) {
  const std::uint32_t* rows = p.rows + first * p.words;
  const std::uint32_t* next_rows = rows + Rows * p.words;
  const std::uint32_t* columns = p.panel + kPanelCols;
  for (const std::uint32_t* end = rows + p.words; rows != end; rows += 4) {
    prefetch(next_rows);
    prefetch(next_rows + kCacheLine / 4);
    next_rows += Index{4} * Rows;
    prefetch(ahead);
    ahead += kCacheLine;
    body(rows, columns);
    columns += 4 * kPanelCols;
  }
}

template <class Products>
class PanelTile {
 public:
  static constexpr Index kRows = 6;
  /// The bytes of `ahead` that a call fetches, for each word of depth.
  static constexpr Index kFetchedPerWord = kCacheLine / 4;

  /// Writes the sums of `count` rows from `first`.
  void multiply(const PanelProduct& p, Index first, Index count, const std::byte* ahead,
                float* sums) const {
    with_constant<kRows>(count, [&](auto rows) { multiply_rows<rows>(p, first, ahead, sums); });
  }

 private:
  template <int Rows>
  [[gnu::noinline]] static void multiply_rows(const PanelProduct& p, Index first,
                                              const std::byte* ahead, float* sums) {
    Tile<Products, Rows, kPanelVectors> tile;
    const Index stride = p.words;
    for_each_four_words<Rows>(p, first, ahead, [&](auto* rows, auto* columns) VLM_LAMBDA {
      unroll<4>([&](auto step) VLM_LAMBDA {
        tile.add_step(rows + step, stride, [&](Index v) VLM_LAMBDA {
          return load(columns + step * kPanelCols + v * kLanes);
        });
      });
    });
    tile.for_each(sum_writer(p, first, sums));
  }
};

}  // namespace vlm::kernels::VLM_ISA
