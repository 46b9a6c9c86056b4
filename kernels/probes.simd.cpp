#include "kernels/probes.h"

#include "base/memory.h"
#include "kernels/simd/tile.h"

namespace vlm::kernels::VLM_ISA {
namespace {

/// Makes the compiler treat a vector as unknown and as used.
template <class Vector>
VLM_INLINE void pin(Vector& vector) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(vector));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(vector));
#else
  asm volatile("" : "+m"(vector));
#endif
}

template <class Products>
double multiply(Index rounds) {
  constexpr int kChains = kRegisters == 32 ? 24 : 12;
  std::array<typename Products::Sum, kChains> sums{};
  U32 columns{};
  U32 row{};
  pin(columns);
  for (Index round = 0; round < rounds; ++round) {
    unroll<kChains>([&](auto chain) VLM_LAMBDA {
      pin(row);
      sums[chain] = Products::add(sums[chain], columns, row);
      pin(sums[chain]);
    });
  }
  return 2.0 * Products::kDepth * kLanes * kChains * static_cast<double>(rounds);
}

std::uint32_t read(const std::byte* data, Index bytes, Index streams) {
  constexpr Index kDistance = 2048;
  const Index part = bytes / streams / kCacheLine * kCacheLine;
  U32 sum{};
  for (Index offset = 0; offset < part; offset += kCacheLine) {
    for (const std::byte* line = data + offset; line < data + streams * part; line += part) {
      prefetch_later(line + kDistance);
      sum += load<U32>(line);
    }
  }
  return sum_of_lanes(sum);
}

}  // namespace

extern const ProbeKernels kProbeKernels{
    {multiply<F32Products>, multiply<HalfProducts>, multiply<Int8Products>}, read};

}  // namespace vlm::kernels::VLM_ISA
