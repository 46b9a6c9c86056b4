#include "models/layers/glm_tower.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "kernels/attention/attention.h"
#include "kernels/elementwise/kernels.h"
#include "models/layers/common.h"
#include "models/layers/tower.h"

namespace vlm::models {
namespace {

using kernels::Arithmetic;
using kernels::Compute;
using kernels::Linear;

struct Buffers {
  RowBuffer residual, normed, wide;
};

class Block {
 public:
  Block(Compute& compute, const GlmBlockWeights& weights, Arithmetic arithmetic)
      : attention_norm_(weights.attention_norm),
        query_key_value_(packed(compute, weights.query_key_value, arithmetic)),
        query_norm_(weights.query_norm),
        key_norm_(weights.key_norm),
        output_(packed(compute, weights.output, arithmetic)),
        mlp_norm_(weights.mlp_norm),
        mlp_(packed(compute, weights.mlp, arithmetic)) {}

  void forward(Compute& compute, Buffers& buffers, kernels::KeyValuePages& pages,
               const PatchTurns& turns, Rows x) const {
    const Rows normed = buffers.normed.shape(x.rows, x.cols);
    const Rows all = buffers.wide.shape(x.rows, 3 * x.cols);
    const Rows queries = all.slice_cols(0, x.cols);
    const Rows keys = all.slice_cols(x.cols, x.cols);
    const Rows values = all.slice_cols(2 * x.cols, x.cols);
    normalize(compute, attention_norm_, x, normed);
    kernels::multiply(compute, normed, {{query_key_value_, all}});
    compute.for_each_row("place heads", x.rows, 2 * x.cols, [&](Index row, int /*worker*/) {
      place_heads(compute, query_norm_, turns, queries, row);
      place_heads(compute, key_norm_, turns, keys, row);
    });
    const kernels::AttentionSpan image{&pages, 0, keys, values, queries, normed};
    kernels::attend(compute, {&image, 1}, kernels::Mask::None);
    kernels::multiply(compute, normed, {{.linear = output_, .output = x, .accumulate = true}});

    normalize(compute, mlp_norm_, x, normed);
    mlp_.add_to(compute, normed, x, buffers.wide);
  }

 private:
  /// Normalizes and turns each head of one row.
  static void place_heads(const Compute& compute, const RmsNormWeights& norm,
                          const PatchTurns& turns, Rows heads, Index row) {
    const Index size = std::ssize(norm.gain);
    for (float* head = heads.row(row); head < heads.row(row) + heads.cols; head += size) {
      compute.table().elementwise.rms_norm(head, size, norm.gain.data(), norm.epsilon, head);
      turns.turn(compute, row, head);
    }
  }

  RmsNormWeights attention_norm_;
  Linear query_key_value_;
  RmsNormWeights query_norm_, key_norm_;
  Linear output_;
  RmsNormWeights mlp_norm_;
  Swiglu mlp_;
};

class Merger {
 public:
  Merger(Compute& compute, const GlmMergerWeights& weights)
      : side_(weights.side),
        downsample_(packed(compute, weights.downsample, Arithmetic::Bf16)),
        projection_(packed(compute, weights.projection, Arithmetic::Bf16)),
        norm_(weights.norm),
        mlp_(packed(compute, weights.mlp, Arithmetic::Bf16)) {}

  /// `patches` must be in the buffer for residuals.
  void forward(Compute& compute, Buffers& buffers, ConstRows patches, PatchGrid grid,
               Rows tokens) const {
    const Rows squares = interleave_squares(compute, patches, grid, buffers.wide);
    const Rows downsampled = buffers.residual.shape(tokens.rows, tokens.cols);
    const Rows x = buffers.normed.shape(tokens.rows, tokens.cols);
    kernels::multiply(compute, squares, {{downsample_, downsampled}});
    kernels::multiply(compute, downsampled, {{projection_, x}});
    normalize(compute, norm_, x, x);
    compute.for_each_row("gelu", x.rows, x.cols, [&](Index row, int /*worker*/) {
      for (float& value : std::span(x.row(row), x.cols)) {
        value *= (1 + std::erf(value / std::sqrt(2.0F))) / 2;
      }
      std::fill_n(tokens.row(row), tokens.cols, 0.0F);
    });
    mlp_.add_to(compute, x, tokens, buffers.wide);
  }

 private:
  /// Returns a row for each square, in the order of the downsampling convolution's columns.
  Rows interleave_squares(Compute& compute, ConstRows patches, PatchGrid grid,
                          RowBuffer& buffer) const {
    const Index area = side_ * side_;
    const Index across = grid.columns / side_;
    const Rows squares = buffer.shape(patches.rows / area, area * patches.cols);
    compute.for_each_row("squares", squares.rows, squares.cols, [&](Index square, int /*worker*/) {
      const Index corner = (square / across * grid.columns + square % across) * side_;
      for (Index place = 0; place < area; ++place) {
        const float* patch = patches.row(corner + place / side_ * grid.columns + place % side_);
        float* values = squares.row(square) + place;
        for (Index col = 0; col < patches.cols; ++col) values[col * area] = patch[col];
      }
    });
    return squares;
  }

  Index side_;
  Linear downsample_, projection_;
  LayerNormWeights norm_;
  Swiglu mlp_;
};

std::vector<Block> pack_blocks(Compute& compute, const std::vector<GlmBlockWeights>& weights) {
  std::vector<Block> blocks;
  blocks.reserve(weights.size());
  for (const GlmBlockWeights& block : weights) {
    blocks.emplace_back(compute, block, block_arithmetic(std::ssize(blocks)));
  }
  return blocks;
}

}  // namespace

struct GlmTower::Parts {
  PatchCutter cutter;
  Linear embedding;
  Index head_size;
  float rope_base;
  std::vector<Block> blocks;
  RmsNormWeights final_norm;
  Merger merger;
};

GlmTower::GlmTower(Compute& compute, const GlmTowerWeights& weights)
    : parts_(std::make_unique<Parts>(Parts{
          .cutter = PatchCutter(weights.patch_size, weights.pixel_mean, weights.pixel_deviation),
          .embedding = pack_still_embedding(compute, weights.patch_kernels, weights.patch_size,
                                            weights.patch_bias),
          .head_size = std::ssize(weights.blocks.front().key_norm.gain),
          .rope_base = weights.rope_base,
          .blocks = pack_blocks(compute, weights.blocks),
          .final_norm = weights.final_norm,
          .merger = Merger(compute, weights.merger),
      })) {}

GlmTower::~GlmTower() = default;

void GlmTower::encode(Compute& compute, MatrixView<const std::uint8_t> pixels, PatchGrid grid,
                      Rows tokens) const {
  const Parts& parts = *parts_;
  Buffers buffers;
  const Rows x = buffers.residual.shape(grid.count(), parts.embedding.outputs());
  kernels::multiply(compute, parts.cutter.cut(compute, pixels, grid, buffers.wide),
                    {{parts.embedding, x}});

  using enum PatchRope::Axis;
  const PatchTurns turns({{Row, Column}, parts.head_size / 4, parts.rope_base}, grid);
  std::optional<kernels::KeyValuePages> pages;
  for (Index index = 0; index < std::ssize(parts.blocks); ++index) {
    if (index == 0 || index == kFirstInt8Block) {
      pages =
          view_pages(compute, x.cols / parts.head_size, parts.head_size, block_arithmetic(index));
    }
    parts.blocks[index].forward(compute, buffers, *pages, turns, x);
  }
  normalize(compute, parts.final_norm, x, x);
  parts.merger.forward(compute, buffers, x, grid, tokens);
}

}  // namespace vlm::models
