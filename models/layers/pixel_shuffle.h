#pragma once

#include <memory>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "models/layers/patch_grid.h"
#include "models/layers/weights.h"

namespace vlm::models {

/// Returns a row for each square of `side` by `side` patches: theirs side by side, row by row.
/// `side` must divide both sides of the grid.
Rows join_squares(kernels::Compute& compute, ConstRows patches, PatchGrid grid, Index side,
                  RowBuffer& buffer);

/// Joins squares of patches, and projects each to one token.
class PixelShuffle {
 public:
  /// Packs the weights: construct it when the first image comes.
  PixelShuffle(kernels::Compute& compute, Index side, const LinearWeights& projection);
  ~PixelShuffle();

  /// Writes a row for each square.
  void encode(kernels::Compute& compute, ConstRows patches, PatchGrid grid, Rows tokens);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace vlm::models
