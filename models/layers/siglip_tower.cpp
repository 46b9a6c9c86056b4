#include "models/layers/siglip_tower.h"

#include <cmath>

#include "kernels/formats/gather.h"
#include "models/layers/common.h"
#include "models/layers/tower.h"

namespace vlm::models {
namespace {

using kernels::Arithmetic;
using kernels::Compute;
using kernels::Linear;

struct Workspace {
  RowBuffer residual;
  VitBlocks::Scratch scratch;
};

class PatchEmbedding {
 public:
  PatchEmbedding(Compute& compute, const SiglipWeights& weights)
      : cutter_(weights.patch_size, weights.pixel_mean, weights.pixel_deviation),
        projection_(packed(compute, weights.patch_embedding, Arithmetic::F32)),
        positions_(weights.positions),
        positions_as_strip_(weights.positions_as_strip) {}

  Rows forward(Compute& compute, Workspace& workspace, MatrixView<const std::uint8_t> pixels,
               PatchGrid grid) const {
    const Rows patches = cutter_.cut(compute, pixels, grid, workspace.scratch.wide);

    // The grid is spread over the whole table, whatever its shape, with no interpolation.
    const Index side = std::lround(std::sqrt(positions_.rows));
    const PatchGrid spread = positions_as_strip_ ? PatchGrid{grid.count(), 1} : grid;
    const auto position_of = [&](Index patch) {
      return side * (patch / spread.columns) / spread.rows * side +
             side * (patch % spread.columns) / spread.columns;
    };
    const Rows x = workspace.residual.shape(grid.count(), projection_.outputs());
    kernels::gather_rows(compute, positions_, position_of, x);
    kernels::multiply(compute, patches, {{.linear = projection_, .output = x, .accumulate = true}});
    return x;
  }

 private:
  PatchCutter cutter_;
  Linear projection_;
  kernels::WeightMatrix positions_;
  bool positions_as_strip_;
};

}  // namespace

struct SiglipTower::Parts {
  PatchEmbedding embedding;
  LayerNormWeights final_norm;
  VitBlocks blocks;
  Workspace workspace;
};

SiglipTower::SiglipTower(Compute& compute, const SiglipWeights& weights)
    : parts_(std::make_unique<Parts>(
          Parts{PatchEmbedding(compute, weights), weights.final_norm,
                VitBlocks(compute, weights.blocks, weights.heads, kernels::Activation::Gelu)})) {}

SiglipTower::~SiglipTower() = default;

ConstRows SiglipTower::encode(Compute& compute, MatrixView<const std::uint8_t> pixels,
                              PatchGrid grid) {
  const Rows x = begin(compute, pixels, grid, 0);
  finish(compute, x, 0);
  return x;
}

Rows SiglipTower::begin(Compute& compute, MatrixView<const std::uint8_t> pixels, PatchGrid grid,
                        Index blocks) {
  const Rows x = parts_->embedding.forward(compute, parts_->workspace, pixels, grid);
  parts_->blocks.forward(compute, parts_->workspace.scratch, x, 0, blocks);
  return x;
}

void SiglipTower::finish(Compute& compute, Rows x, Index first_block) {
  parts_->blocks.forward(compute, parts_->workspace.scratch, x, first_block, parts_->blocks.size());
  normalize(compute, parts_->final_norm, x, x);
}

}  // namespace vlm::models
