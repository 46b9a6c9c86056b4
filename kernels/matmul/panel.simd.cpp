// Products of many rows with a panel of packed weights. The panel stays in the second-level cache
// while tiles of rows pass over it.

#include <type_traits>

#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/packing.h"

namespace vlm::kernels::VLM_ISA {
namespace {

constexpr int kTileRows = 6;
constexpr Index kUnroll = 4;

template <class Products, int Rows>
[[gnu::noinline]] void multiply_tile(const PanelProduct& p, Index first, const std::byte* ahead,
                                     float* sums) {
  constexpr bool kScaled = std::is_same_v<Products, Int8Products>;
  Tile<Products, Rows, kPanelVectors> tile;
  if constexpr (kScaled) {
    tile.for_each([&](auto r, auto, I32& sum)
                      VLM_LAMBDA { sum += p.row_scales[first + r].first_sum; });
  }

  const Index words = p.words;
  const std::uint32_t* rows = p.rows + first * words;
  const std::uint32_t* next_rows = rows + Rows * words;
  const std::uint32_t* columns = p.panel + kPanelCols;
  for (const std::uint32_t* end = rows + words; rows != end; rows += kUnroll) {
    prefetch_later(next_rows);
    prefetch_later(next_rows + kCacheLine / 4);
    next_rows += kUnroll * Rows;
    prefetch_later(ahead);
    ahead += kCacheLine;
    unroll<kUnroll>([&](auto step) VLM_LAMBDA {
      tile.add_step(rows + step, words,
                    [&](int v) VLM_LAMBDA { return load(columns + Index{v} * kLanes); });
      columns += kPanelCols;
    });
  }

  const float* earlier = p.add_to_sums ? p.sums + first * kPanelCols : nullptr;
  const RowScale* row_scales = p.row_scales + first;
  const std::uint32_t* column_scales = p.panel;
  tile.for_each([&](auto r, auto v, auto sum) VLM_LAMBDA {
    const Index place = r * kPanelCols + v * kLanes;
    F32 x = convert<F32>(sum);
    if (kScaled) x *= load(column_scales + v * kLanes) * row_scales[r].scale;
    store(sums + place, earlier != nullptr ? x + load(earlier + place) : x);
  });
}

template <class Products>
void multiply(const PanelProduct& p) {
  alignas(kCacheLine) std::array<float, kTileRows * kPanelCols> finished;
  Index fetched = 0;
  for (Index first = 0; first < p.row_count; first += kTileRows) {
    const Index count = min<Index>(kTileRows, p.row_count - first);
    if (p.epilogue != nullptr) {
      const Rows& output = p.epilogue->output;
      for (Index row = first; row < first + count; ++row) {
        for (Index col = 0; col < kPanelCols; col += kCacheLine / 4) {
          prefetch_later(output.data + row * output.stride + col);
        }
      }
    }
    // With nothing left to fetch, the loop's prefetches go to lines that it needs anyway.
    const std::byte* ahead =
        fetched < p.ahead_bytes ? p.ahead + fetched : reinterpret_cast<const std::byte*>(p.panel);
    fetched += p.words / kUnroll * kCacheLine;
    float* sums = p.epilogue != nullptr ? finished.data() : p.sums + first * kPanelCols;
    with_constant<kTileRows>(
        count, [&](auto rows) { multiply_tile<Products, rows>(p, first, ahead, sums); });
    if (p.epilogue != nullptr) finish_rows<kPanelCols>(sums, first, count, *p.epilogue);
  }
}

template <class Products>
constexpr ArithmeticKernels kKernels{Products::kDepth, Packing<Products>::kDepthStep,
                                     Packing<Products>::pack_row, Packing<Products>::pack_strip,
                                     multiply<Products>};

}  // namespace

extern const PanelKernels kPanelKernels{
    kPanelCols,
    kTileRows,
    {kKernels<F32Products>, kKernels<HalfProducts>, kKernels<Int8Products>},
    decode_strip};

}  // namespace vlm::kernels::VLM_ISA
