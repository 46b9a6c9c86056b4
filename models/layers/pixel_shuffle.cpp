#include "models/layers/pixel_shuffle.h"

#include <algorithm>

#include "models/layers/common.h"

namespace vlm::models {

Rows join_squares(kernels::Compute& compute, ConstRows patches, PatchGrid grid, Index side,
                  RowBuffer& buffer) {
  const Rows joined = buffer.shape(patches.rows / (side * side), side * side * patches.cols);
  compute.for_each_row("shuffle", patches.rows, patches.cols, [&](Index patch, int /*worker*/) {
    const Index y = patch / grid.columns;
    const Index x = patch % grid.columns;
    float* square = joined.row(y / side * (grid.columns / side) + x / side);
    std::copy_n(patches.row(patch), patches.cols,
                square + (y % side * side + x % side) * patches.cols);
  });
  return joined;
}

struct PixelShuffle::Parts {
  Index side;
  kernels::Linear projection;
  RowBuffer joined;
};

PixelShuffle::PixelShuffle(kernels::Compute& compute, Index side, const LinearWeights& projection)
    : parts_(std::make_unique<Parts>(
          Parts{side, packed(compute, projection, kernels::Arithmetic::Bf16)})) {}

PixelShuffle::~PixelShuffle() = default;

void PixelShuffle::encode(kernels::Compute& compute, ConstRows patches, PatchGrid grid,
                          Rows tokens) {
  const Rows joined = join_squares(compute, patches, grid, parts_->side, parts_->joined);
  kernels::multiply(compute, joined, {{parts_->projection, tokens}});
}

}  // namespace vlm::models
