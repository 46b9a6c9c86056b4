#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/integers.h"

namespace vlm::kernels {

/// Loops that do nothing but load one part of the machine, to find its limits.
struct ProbeKernels {
  /// By Arithmetic. Multiplies in registers, and returns how many operations that made.
  std::array<double (*)(Index rounds), 3> multiply;
  /// Reads `streams` equal parts of the bytes side by side. Returns a checksum.
  std::uint32_t (*read)(const std::byte* data, Index bytes, Index streams);
};

}  // namespace vlm::kernels
