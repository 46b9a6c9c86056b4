#include "models/layers/patch_mergers.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/elementwise/kernels.h"
#include "models/layers/common.h"
#include "models/layers/pixel_shuffle.h"

namespace vlm::models {
namespace {

using kernels::Activation;
using kernels::Arithmetic;
using kernels::Compute;
using kernels::Linear;

class CellMlp {
 public:
  CellMlp(Compute& compute, const CellMlpWeights& weights, Activation activation,
          Arithmetic arithmetic)
      : norm_(weights.norm),
        widen_(packed(compute, weights.widen, arithmetic)),
        activation_(activation),
        narrow_(packed(compute, weights.narrow, arithmetic)) {}

  /// Overwrites `cells`.
  void forward(Compute& compute, Rows cells, RowBuffer& wide, Rows output, bool accumulate) const {
    const Rows hidden = wide.shape(cells.rows, widen_.outputs());
    normalize(compute, norm_, cells, cells);
    kernels::multiply(compute, cells, {{widen_, hidden, activation_}});
    kernels::multiply(compute, hidden,
                      {{.linear = narrow_, .output = output, .accumulate = accumulate}});
  }

 private:
  LayerNormWeights norm_;
  Linear widen_;
  Activation activation_;
  Linear narrow_;
};

/// output = the sum of the cell's rows, each times its weight.
void blend(const kernels::ElementwiseKernels& kernels, ConstRows cell,
           const std::array<float, kCellPatches>& weights, float* output) {
  kernels.scale(cell.row(0), weights[0], cell.cols, output);
  for (Index patch = 1; patch < kCellPatches; ++patch) {
    kernels.add_scaled(output, weights[patch], cell.row(patch), cell.cols, output);
  }
}

/// Replaces one head of a query with what it reads from its cell. Four keys would leave the tiles
/// of the attention kernel all but empty.
void attend_to_cell(const kernels::ElementwiseKernels& kernels, ConstRows keys, ConstRows values,
                    float* query) {
  std::array<float, kCellPatches> weights{};
  for (Index patch = 0; patch < kCellPatches; ++patch) {
    weights[patch] = kernels.dot(query, keys.row(patch), keys.cols);
  }
  const float highest = std::ranges::max(weights);
  const float scale = 1 / std::sqrt(static_cast<float>(keys.cols));
  float sum = 0;
  for (float& weight : weights) {
    weight = std::exp((weight - highest) * scale);
    sum += weight;
  }
  for (float& weight : weights) weight /= sum;
  blend(kernels, values, weights, query);
}

class CellAttention {
 public:
  CellAttention(Compute& compute, const WindowMergerWeights& weights)
      : heads_(weights.heads),
        norm_(weights.attention_norm),
        query_(packed(compute, weights.query, Arithmetic::Int8)),
        key_(packed(compute, weights.key, Arithmetic::Int8)),
        value_(packed(compute, weights.value, Arithmetic::Int8)),
        output_(packed(compute, weights.output, Arithmetic::Int8)) {}

  /// Adds its result to `x`, whose rows are patches in the order of their cells.
  void forward(Compute& compute, RowBuffer& wide, Rows x) const {
    const Rows all = wide.shape(4 * x.rows, x.cols);
    const auto part = [&](Index index) { return all.slice_rows(index * x.rows, x.rows); };
    const Rows normed = part(0);
    const Rows queries = part(1);
    const Rows keys = part(2);
    const Rows values = part(3);
    normalize(compute, norm_, x, normed);
    kernels::multiply(compute, normed, {{query_, queries}, {key_, keys}, {value_, values}});

    const Index head_size = x.cols / heads_;
    compute.for_each_row("cell attention", x.rows, 2 * kCellPatches * x.cols,
                         [&](Index row, int /*worker*/) {
                           for (Index col = 0; col < x.cols; col += head_size) {
                             const auto head_of = [&](ConstRows rows) {
                               return rows.slice_rows(row - row % kCellPatches, kCellPatches)
                                   .slice_cols(col, head_size);
                             };
                             attend_to_cell(compute.table().elementwise, head_of(keys),
                                            head_of(values), queries.row(row) + col);
                           }
                         });
    kernels::multiply(compute, queries, {{.linear = output_, .output = x, .accumulate = true}});
  }

 private:
  Index heads_;
  LayerNormWeights norm_;
  Linear query_, key_, value_, output_;
};

}  // namespace

struct WindowMerger::Parts {
  CellAttention attention;
  CellMlp mlp;
  RowBuffer cells, wide, merged;
};

WindowMerger::WindowMerger(Compute& compute, const WindowMergerWeights& weights)
    : parts_(std::make_unique<Parts>(
          Parts{CellAttention(compute, weights),
                CellMlp(compute, weights.mlp, Activation::Gelu, Arithmetic::Int8)})) {}

WindowMerger::~WindowMerger() = default;

Rows WindowMerger::merge(Compute& compute, ConstRows patches, PatchGrid grid) {
  Parts& parts = *parts_;
  const Rows cells = join_squares(compute, patches, grid, kCellSide, parts.cells);
  const Rows x{cells.data, patches.rows, patches.cols};
  parts.attention.forward(compute, parts.wide, x);

  const Rows merged = parts.merged.shape(cells.rows, x.cols);
  compute.for_each_row("cell means", cells.rows, cells.cols, [&](Index cell, int /*worker*/) {
    blend(compute.table().elementwise, x.slice_rows(cell * kCellPatches, kCellPatches),
          {0.25F, 0.25F, 0.25F, 0.25F}, merged.row(cell));
  });
  parts.mlp.forward(compute, cells, parts.wide, merged, /*accumulate=*/true);
  return merged;
}

struct FinalMerger::Parts {
  CellMlp mlp;
  RowBuffer cells, wide;
};

FinalMerger::FinalMerger(Compute& compute, const CellMlpWeights& weights)
    : parts_(std::make_unique<Parts>(
          Parts{CellMlp(compute, weights, Activation::ErfGelu, Arithmetic::Bf16)})) {}

FinalMerger::~FinalMerger() = default;

void FinalMerger::encode(Compute& compute, ConstRows patches, PatchGrid grid, Rows tokens) {
  const Rows cells = join_squares(compute, patches, grid, kCellSide, parts_->cells);
  parts_->mlp.forward(compute, cells, parts_->wide, tokens, /*accumulate=*/false);
}

}  // namespace vlm::models
