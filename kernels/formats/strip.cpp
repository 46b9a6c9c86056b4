#include "kernels/formats/strip.h"

#include <algorithm>
#include <cstring>

namespace vlm::kernels {

Index WeightMatrix::split_row_bytes() const {
  Index bits = cols * split.bits;
  for (const Grid* grid : {&split.scales, &split.zeros, &split.biases}) {
    if (!*grid) continue;
    const Index entry_bits = is_packed(grid->type) ? split.bits : 8 * entry_bytes(grid->type);
    bits += ceil_div(cols, split.group_cols) * entry_bits / grid->block_rows;
  }
  return ceil_div(bits, 8);
}

Strip read_strip(const WeightMatrix& matrix, Index lanes, Index row, Index col, Index cols,
                 std::byte* edge) {
  const WeightFormat format = matrix.format;
  const Index present_rows = std::clamp<Index>(matrix.rows - row, 0, lanes);
  const Index present_cols = std::min(cols, matrix.cols - col);
  const Index padded_cols = round_up(present_cols, step_weights(format));
  const auto start = [&](Index lane) {
    return matrix.data + (row + lane) * matrix.row_bytes() + stored_bytes(format, col);
  };
  if (present_rows == lanes && present_cols == padded_cols) {
    return {format, start(0), matrix.row_bytes(), padded_cols};
  }
  const Index stride = stored_bytes(format, padded_cols);
  std::memset(edge, 0, lanes * stride);
  for (Index lane = 0; lane < present_rows; ++lane) {
    std::memcpy(edge + lane * stride, start(lane), stored_bytes(format, present_cols));
  }
  return {format, edge, stride, padded_cols};
}

}  // namespace vlm::kernels
