#pragma once

// How each arithmetic packs its operands. ArithmeticKernels says what the functions do.

#include "kernels/matmul/kernels.h"
#include "kernels/simd/tile.h"

namespace vlm::kernels::VLM_ISA {

#if defined(VLM_TILES)
inline constexpr int kPanelVectors = 32 / kLanes;  // Two tiles.
#else
/// With six rows, that fills the registers and leaves one for the row's word.
inline constexpr int kPanelVectors = kRegisters == 32 ? 4 : 2;
#endif
inline constexpr Index kPanelCols = Index{kPanelVectors} * kLanes;

/// Up to kLongestStep columns of a strip, from `first`. It prefetches the next as many, which after
/// the strip's last are the first of the strip below.
Strip next_part(const Strip& strip, Index first);

template <class Products>
struct Packing {
  static constexpr Index kDepthStep = 32;
  static void pack_row(const float* values, Index size, std::uint32_t* words, RowScale* scale);
  static void pack_strip(const Strip& strip, std::uint32_t* panel, float* scratch);
};

template <>
struct Packing<Int8Products> {
  static constexpr Index kDepthStep = 128;  ///< The size of the rotation.
  static void pack_row(const float* values, Index size, std::uint32_t* words, RowScale* scale);
  static void pack_strip(const Strip& strip, std::uint32_t* panel, float* scratch);
};

}  // namespace vlm::kernels::VLM_ISA
