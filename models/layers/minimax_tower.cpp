#include "models/layers/minimax_tower.h"

#include "models/layers/common.h"
#include "models/layers/pixel_shuffle.h"

namespace vlm::models {

using kernels::Compute;

MiniMaxTower::GeluMlp::GeluMlp(Compute& compute, const GeluMlpWeights& weights)
    : first(packed(compute, weights.first, kernels::Arithmetic::Bf16)),
      second(packed(compute, weights.second, kernels::Arithmetic::Bf16)) {}

void MiniMaxTower::GeluMlp::forward(Compute& compute, ConstRows input, RowBuffer& scratch,
                                    Rows output) const {
  const Rows hidden = scratch.shape(input.rows, first.outputs());
  kernels::multiply(compute, input, {{first, hidden, kernels::Activation::ErfGelu}});
  kernels::multiply(compute, hidden, {{second, output}});
}

MiniMaxTower::MiniMaxTower(Compute& compute, const MiniMaxTowerWeights& weights)
    : cutter_(weights.patch_size, weights.pixel_mean, weights.pixel_deviation),
      embedding_(pack_still_embedding(compute, weights.patch_kernels, weights.patch_size, {})),
      first_norm_(weights.first_norm),
      rope_(weights.rope),
      blocks_(compute, weights.blocks, weights.heads, kernels::Activation::ErfGelu),
      projector_(compute, weights.projector),
      merge_side_(weights.merge_side),
      merger_(compute, weights.merger) {}

void MiniMaxTower::encode(Compute& compute, MatrixView<const std::uint8_t> pixels, PatchGrid grid,
                          Rows tokens) {
  RowBuffer residual;
  VitBlocks::Scratch scratch;
  const Rows x = residual.shape(grid.count(), embedding_.outputs());
  kernels::multiply(compute, cutter_.cut(compute, pixels, grid, scratch.wide), {{embedding_, x}});
  normalize(compute, first_norm_, x, x);
  const PatchTurns turns(rope_, grid);
  blocks_.forward(compute, scratch, x, 0, blocks_.size(), &turns);

  // Patches are put in the order of their squares while they are still narrow.
  const Rows squares = join_squares(compute, x, grid, merge_side_, scratch.normed);
  const Rows projected = residual.shape(squares.rows, merger_.first.weights().cols);
  projector_.forward(compute, {squares.data, x.rows, x.cols}, scratch.wide,
                     {projected.data, x.rows, projector_.second.outputs()});
  merger_.forward(compute, projected, scratch.wide, tokens);
}

}  // namespace vlm::models
