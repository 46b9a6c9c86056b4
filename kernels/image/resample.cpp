#include "kernels/image/resample.h"

#include <algorithm>

#include "base/memory.h"

namespace vlm::kernels {

void resample_vertically(const KernelTable& table, MatrixView<const std::uint8_t> input,
                         std::span<const Taps> taps, MatrixView<std::uint8_t> output) {
  table.image.blend_rows(input, taps.data(), output);
}

// Neighbouring pixels have different taps, but the pixels of a column share theirs. So a strip of
// lines is transposed, blended as rows, and transposed back.
void resample_horizontally(const KernelTable& table, MatrixView<const std::uint8_t> input,
                           std::span<const Taps> taps, MatrixView<std::uint8_t> output) {
  const Index channels = output.cols / std::ssize(taps);
  const Index lines = std::min<Index>(table.lanes * Index{sizeof(float)}, input.rows);
  const Index column_bytes = channels * lines;
  Buffer<std::uint8_t> before(input.cols * lines);
  Buffer<std::uint8_t> after(output.cols * lines);
  for (Index next = 0; next < input.rows; next += lines) {
    const Index first = std::min(next, input.rows - lines);
    table.image.transpose(input.slice_rows(first, lines), {before.data(), input.cols, lines});
    table.image.blend_rows({before.data(), input.cols / channels, column_bytes}, taps.data(),
                           {after.data(), std::ssize(taps), column_bytes});
    table.image.transpose({after.data(), output.cols, lines}, output.slice_rows(first, lines));
  }
}

}  // namespace vlm::kernels
