#include "models/layers/siglip_tower.h"

#include <cmath>

#include "kernels/attention/attention.h"
#include "kernels/formats/gather.h"
#include "models/layers/common.h"

namespace vlm::models {
namespace {

using kernels::Arithmetic;
using kernels::Compute;
using kernels::Linear;

/// Errors made in the first blocks grow the most, so those stay in bf16. Keeping only one doubles
/// the tower's error on SmolVLM, which takes a quantized decoder past its budget.
constexpr Index kFirstInt8Block = 3;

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
      : patch_size_(weights.patch_size),
        projection_(packed(compute, weights.patch_embedding, Arithmetic::F32)),
        positions_(weights.positions) {
    for (int channel = 0; channel < 3; ++channel) {
      for (int level = 0; level < 256; ++level) {
        const auto scaled = static_cast<float>(level * (1.0 / 255));
        levels_[channel][level] =
            (scaled - weights.pixel_mean[channel]) / weights.pixel_deviation[channel];
      }
    }
  }

  Rows forward(Compute& compute, Workspace& workspace, MatrixView<const std::uint8_t> pixels,
               PatchGrid grid) const {
    const Rows patches = workspace.wide.shape(grid.count(), projection_.weights().cols);
    compute.for_each_row("patches", patches.rows, patches.cols, [&](Index patch, int /*worker*/) {
      const std::uint8_t* corner =
          pixels.row(patch / grid.columns * patch_size_) + patch % grid.columns * patch_size_ * 3;
      float* value = patches.row(patch);
      for (int channel = 0; channel < 3; ++channel) {
        for (Index y = 0; y < patch_size_; ++y) {
          const std::uint8_t* line = corner + y * pixels.stride + channel;
          for (Index x = 0; x < patch_size_; ++x) *value++ = levels_[channel][line[3 * x]];
        }
      }
    });

    // The grid is spread over the whole table, whatever its shape, with no interpolation.
    const Index side = std::lround(std::sqrt(positions_.rows));
    const auto position_of = [&](Index patch) {
      return side * (patch / grid.columns) / grid.rows * side +
             side * (patch % grid.columns) / grid.columns;
    };
    const Rows x = workspace.residual.shape(grid.count(), projection_.outputs());
    kernels::gather_rows(compute, positions_, position_of, x);
    kernels::multiply(compute, patches, {{.linear = projection_, .output = x, .accumulate = true}});
    return x;
  }

 private:
  Index patch_size_;
  Linear projection_;
  kernels::WeightMatrix positions_;
  std::array<std::array<float, 256>, 3> levels_{};
};

}  // namespace

struct SiglipTower::Parts {
  PatchEmbedding embedding;
  LayerNormWeights final_norm;
  kernels::KeyValuePages early_pages, late_pages;
  std::vector<Block> blocks;
  Workspace workspace;
};

SiglipTower::SiglipTower(Compute& compute, const SiglipWeights& weights) {
  const Index head_size = weights.positions.cols / weights.heads;
  parts_ = std::make_unique<Parts>(
      Parts{PatchEmbedding(compute, weights), weights.final_norm,
            view_pages(compute, weights.heads, head_size, Arithmetic::Bf16),
            view_pages(compute, weights.heads, head_size, Arithmetic::Int8)});
  for (const SiglipBlockWeights& block : weights.blocks) {
    const bool early = std::ssize(parts_->blocks) < kFirstInt8Block;
    parts_->blocks.emplace_back(compute, block, early ? Arithmetic::Bf16 : Arithmetic::Int8);
  }
}

SiglipTower::~SiglipTower() = default;

ConstRows SiglipTower::encode(Compute& compute, MatrixView<const std::uint8_t> pixels,
                              PatchGrid grid) {
  Parts& parts = *parts_;
  const Rows x = parts.embedding.forward(compute, parts.workspace, pixels, grid);
  for (Index index = 0; index < std::ssize(parts.blocks); ++index) {
    kernels::KeyValuePages& pages = index < kFirstInt8Block ? parts.early_pages : parts.late_pages;
    parts.blocks[index].forward(compute, parts.workspace, pages, x);
  }
  normalize(compute, parts.final_norm, x, x);
  return x;
}

}  // namespace vlm::models
