#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "models/layers/vit_blocks.h"

namespace vlm::models {

/// second(gelu(first(x)))
struct GeluMlpWeights {
  LinearWeights first, second;
};

struct MiniMaxTowerWeights {
  Index patch_size = 0;
  Index heads = 0;
  std::array<float, 3> pixel_mean{}, pixel_deviation{};  ///< Of values scaled to [0, 1].
  std::vector<kernels::WeightMatrix> patch_kernels;      ///< See pack_still_embedding().
  LayerNormWeights first_norm;
  PatchRope rope;
  std::vector<VitBlockWeights> blocks;  ///< At least one. No norm follows them.
  GeluMlpWeights projector;             ///< Of each patch.
  Index merge_side = 0;
  GeluMlpWeights merger;  ///< Of each square of projected patches, side by side.
};

/// MiniMax's vision transformer and its projector, for a whole image of any shape.
class MiniMaxTower {
 public:
  /// Packs the weights, which takes a moment: construct it when the first image comes.
  MiniMaxTower(kernels::Compute& compute, const MiniMaxTowerWeights& weights);

  /// `pixels` has a row for each line of the image, of interleaved RGB bytes, and covers `grid`.
  /// Writes a token for each square of patches, row by row.
  void encode(kernels::Compute& compute, MatrixView<const std::uint8_t> pixels, PatchGrid grid,
              Rows tokens);

 private:
  struct GeluMlp {
    GeluMlp(kernels::Compute& compute, const GeluMlpWeights& weights);
    void forward(kernels::Compute& compute, ConstRows input, RowBuffer& scratch, Rows output) const;

    kernels::Linear first, second;
  };

  PatchCutter cutter_;
  kernels::Linear embedding_;
  LayerNormWeights first_norm_;
  PatchRope rope_;
  VitBlocks blocks_;
  GeluMlp projector_;
  Index merge_side_;
  GeluMlp merger_;
};

}  // namespace vlm::models
