// Products of many rows with a panel of packed weights. The panel stays in the second-level cache
// while tiles of rows pass over it.

#include "kernels/formats/stage.h"
#include "kernels/matmul/epilogue.h"
#include "kernels/matmul/vector_tile.h"

#if defined(VLM_TILES)
#include "kernels/matmul/amx_tile.h"
#elif defined(__ARM_FEATURE_MATMUL_INT8)
#include "kernels/matmul/i8mm_tile.h"
#elif defined(VLM_HAS_PAIR_SUMS)
#include "kernels/matmul/short_sum_tile.h"
#endif

namespace vlm::kernels::VLM_ISA {
namespace {

template <class Products>
void multiply(const PanelProduct& p) {
  constexpr Index kRows = PanelTile<Products>::kRows;
  const PanelTile<Products> tile;
  alignas(kCacheLine) std::array<float, kRows * kPanelCols> finished;
  Index fetched = 0;
  for (Index first = 0; first < p.row_count; first += kRows) {
    const Index count = min(kRows, p.row_count - first);
    if (p.epilogue != nullptr) {
      const Rows& output = p.epilogue->output;
      for (Index row = first; row < first + count; ++row) {
        unroll<ceil_div(kPanelCols * 4, kCacheLine)>([&](auto line) VLM_LAMBDA {
          prefetch(output.data + row * output.stride + line * kCacheLine / 4);
        });
      }
    }
    // With nothing left to fetch, the tile's prefetches go to lines that it needs anyway.
    const std::byte* ahead =
        fetched < p.ahead_bytes ? p.ahead + fetched : reinterpret_cast<const std::byte*>(p.panel);
    fetched += p.words * PanelTile<Products>::kFetchedPerWord;
    float* sums = p.epilogue != nullptr ? finished.data() : p.sums + first * kPanelCols;
    tile.multiply(p, first, count, ahead, sums);
    if (p.epilogue != nullptr) finish_rows<kPanelVectors>(sums, first, count, *p.epilogue);
  }
}

template <class Products>
constexpr ArithmeticKernels kKernels{PanelTile<Products>::kRows,    Products::kDepth,
                                     Packing<Products>::kDepthStep, Packing<Products>::pack_row,
                                     Packing<Products>::pack_strip, multiply<Products>};

}  // namespace

extern const PanelKernels kPanelKernels{
    kPanelCols,
    {kKernels<F32Products>, kKernels<HalfProducts>, kKernels<Int8Products>},
    VLM_BASE_ISA::to_columns};

}  // namespace vlm::kernels::VLM_ISA
