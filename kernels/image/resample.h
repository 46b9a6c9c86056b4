#pragma once

#include <cstdint>
#include <span>

#include "base/matrix.h"
#include "kernels/image/kernels.h"
#include "kernels/table.h"

namespace vlm::kernels {

// The two passes of a separable filter over 8-bit pictures, a row a line. Both run on the calling
// thread, with no team.

/// Changes the height. There are taps for each line of the output.
void resample_vertically(const KernelTable& table, MatrixView<const std::uint8_t> input,
                         std::span<const Taps> taps, MatrixView<std::uint8_t> output);

/// Changes the width. There are taps for each pixel of an output line, and they count pixels.
void resample_horizontally(const KernelTable& table, MatrixView<const std::uint8_t> input,
                           std::span<const Taps> taps, MatrixView<std::uint8_t> output);

}  // namespace vlm::kernels
