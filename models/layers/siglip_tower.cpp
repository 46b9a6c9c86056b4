#include "models/layers/siglip_tower.h"

#include <cmath>

#include "kernels/attention/attention.h"
#include "kernels/formats/gather.h"
#include "models/layers/common.h"
#include "models/layers/tower.h"

namespace vlm::models {
namespace {

using kernels::Arithmetic;
using kernels::Compute;
using kernels::Linear;

struct Workspace {
  RowBuffer residual, normed, wide;
};

class Block {
 public:
  Block(Compute& compute, const SiglipBlockWeights& weights, Arithmetic arithmetic)
      : attention_norm_(weights.attention_norm),
        query_(packed(compute, weights.query, arithmetic)),
        key_(packed(compute, weights.key, arithmetic)),
        value_(packed(compute, weights.value, arithmetic)),
        output_(packed(compute, weights.output, arithmetic)),
        mlp_norm_(weights.mlp_norm),
        widen_(packed(compute, weights.widen, arithmetic)),
        narrow_(packed(compute, weights.narrow, arithmetic)) {}

  void forward(Compute& compute, Workspace& workspace, kernels::KeyValuePages& pages,
               Rows x) const {
    const Rows normed = workspace.normed.shape(x.rows, x.cols);
    const Rows all = workspace.wide.shape(3 * x.rows, x.cols);
    const Rows queries = all.slice_rows(0, x.rows);
    const Rows keys = all.slice_rows(x.rows, x.rows);
    const Rows values = all.slice_rows(2 * x.rows, x.rows);
    normalize(compute, attention_norm_, x, normed);
    kernels::multiply(compute, normed, {{query_, queries}, {key_, keys}, {value_, values}});
    const kernels::AttentionSpan view{&pages, 0, keys, values, queries, queries};
    kernels::attend(compute, {&view, 1}, kernels::Mask::None);
    kernels::multiply(compute, queries, {{.linear = output_, .output = x, .accumulate = true}});

    const Rows hidden = workspace.wide.shape(x.rows, widen_.outputs());
    normalize(compute, mlp_norm_, x, normed);
    kernels::multiply(compute, normed, {{widen_, hidden, kernels::Activation::Gelu}});
    kernels::multiply(compute, hidden, {{.linear = narrow_, .output = x, .accumulate = true}});
  }

 private:
  LayerNormWeights attention_norm_;
  Linear query_, key_, value_, output_;
  LayerNormWeights mlp_norm_;
  Linear widen_, narrow_;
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
    const Rows patches = cutter_.cut(compute, pixels, grid, workspace.wide);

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
  kernels::KeyValuePages early_pages, late_pages;
  std::vector<Block> blocks;
  Workspace workspace;

  void run_blocks(Compute& compute, Rows x, Index first, Index end) {
    for (Index index = first; index < end; ++index) {
      blocks[index].forward(compute, workspace, index < kFirstInt8Block ? early_pages : late_pages,
                            x);
    }
  }
};

SiglipTower::SiglipTower(Compute& compute, const SiglipWeights& weights) {
  const Index head_size = weights.positions.cols / weights.heads;
  parts_ = std::make_unique<Parts>(
      Parts{PatchEmbedding(compute, weights), weights.final_norm,
            view_pages(compute, weights.heads, head_size, Arithmetic::Bf16),
            view_pages(compute, weights.heads, head_size, Arithmetic::Int8)});
  for (const SiglipBlockWeights& block : weights.blocks) {
    parts_->blocks.emplace_back(compute, block, block_arithmetic(std::ssize(parts_->blocks)));
  }
}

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
  parts_->run_blocks(compute, x, 0, blocks);
  return x;
}

void SiglipTower::finish(Compute& compute, Rows x, Index first_block) {
  parts_->run_blocks(compute, x, first_block, std::ssize(parts_->blocks));
  normalize(compute, parts_->final_norm, x, x);
}

}  // namespace vlm::models
