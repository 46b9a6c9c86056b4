#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "models/layers/patch_grid.h"
#include "models/layers/vit_blocks.h"

namespace vlm::models {

struct SiglipWeights {
  Index patch_size = 0;
  Index heads = 0;
  std::array<float, 3> pixel_mean{}, pixel_deviation{};  ///< Of values scaled to [0, 1].
  LinearWeights patch_embedding;                         ///< Columns in the order channel, y, x.
  kernels::WeightMatrix positions;                       ///< A square table, row by row.
  /// Gives a view's patches the positions of one long row, whatever their grid.
  bool positions_as_strip = false;
  std::vector<VitBlockWeights> blocks;
  LayerNormWeights final_norm;
};

/// SigLIP's vision transformer, for views of any shape.
class SiglipTower {
 public:
  /// Packs the weights, which takes a moment: construct it when the first image comes.
  SiglipTower(kernels::Compute& compute, const SiglipWeights& weights);
  ~SiglipTower();

  /// `pixels` has a row for each line of the view, of interleaved RGB bytes, and covers `grid`.
  /// Returns a row for each patch, valid until the next call.
  ConstRows encode(kernels::Compute& compute, MatrixView<const std::uint8_t> pixels,
                   PatchGrid grid);

  /// The same in two steps, between which the rows may be merged. The first runs `blocks` blocks.
  Rows begin(kernels::Compute& compute, MatrixView<const std::uint8_t> pixels, PatchGrid grid,
             Index blocks);
  /// Runs the blocks from `first_block` on, and the final norm, in place.
  void finish(kernels::Compute& compute, Rows x, Index first_block);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace vlm::models
