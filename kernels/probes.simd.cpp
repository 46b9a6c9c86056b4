#include "kernels/probes.h"

#include "base/memory.h"
#include "kernels/simd/tile.h"

#if defined(VLM_TILES)
#include "kernels/simd/amx.h"
#elif defined(VLM_HAS_PAIR_SUMS)
#include "kernels/simd/short_sums.h"
#endif

namespace vlm::kernels::VLM_ISA {
namespace {

/// The operations in `count` vectors of sums, each over one word.
template <class Products>
constexpr double operations(Index count) {
  return 2.0 * Products::kDepth * kLanes * static_cast<double>(count);
}

template <class Products>
double multiply_vectors(Index rounds) {
  constexpr int kChains = kRegisters == 32 ? 24 : 12;
  std::array<typename Products::Sum, kChains> sums{};
  U32 columns{};
  U32 row{};
  pin(columns);
  for (Index round = 0; round < rounds; ++round) {
    unroll<kChains>([&](auto chain) VLM_LAMBDA {
      pin(row);
#if defined(__ARM_FEATURE_MATMUL_INT8)
      if constexpr (Products::kDepth == 4) {
        if (chain % 2 == 0) sums[chain] = multiply_blocks(sums[chain], row, columns);
        return pin(sums[chain]);
      }
#elif defined(VLM_HAS_PAIR_SUMS)
      if constexpr (Products::kDepth == 4) {
        const auto next_row = [&](int) VLM_LAMBDA { return pin(row), row; };
        if (chain % kShortRun == 0)
          sums[chain] += dot_short_run({columns, columns, columns, columns}, next_row);
        return pin(sums[chain / kShortRun * kShortRun]);
      }
#endif
      sums[chain] = Products::add(sums[chain], columns, row);
      pin(sums[chain]);
    });
  }
  return operations<Products>(kChains * rounds);
}

template <class Products>
double multiply(Index rounds) {
#if defined(VLM_TILES)
  if constexpr (tiles::Multiplies<Products>) {
    const tiles::Session session;
    for (Index round = 0; round < rounds; ++round) {
      unroll<4>([](auto sums) VLM_LAMBDA { tiles::multiply<Products, sums, 4, 5>(); });
    }
    return operations<Products>(rounds * 4 * tiles::kSide * tiles::kSide * tiles::kSide / kLanes);
  }
#endif
  return multiply_vectors<Products>(rounds);
}

std::uint32_t read(const std::byte* data, Index bytes, Index streams) {
  constexpr Index kDistance = 2048;
  const Index part = bytes / streams / kCacheLine * kCacheLine;
  U32 sum{};
  for (Index offset = 0; offset < part; offset += kCacheLine) {
    for (const std::byte* line = data + offset; line < data + streams * part; line += part) {
      prefetch(line + kDistance);
      sum += load<U32>(line);
    }
  }
  return sum_of_lanes(sum);
}

}  // namespace

extern const ProbeKernels kProbeKernels{
    {multiply<F32Products>, multiply<HalfProducts>, multiply<Int8Products>}, read};

}  // namespace vlm::kernels::VLM_ISA
