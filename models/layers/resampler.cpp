#include "models/layers/resampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/attention/attention.h"
#include "kernels/elementwise/kernels.h"
#include "kernels/formats/gather.h"
#include "models/layers/common.h"

// The reference widens each patch x and normalizes it, z = LayerNorm(A x), then takes the key
// Wk (z + position) + bk and the value Wv z + bv. Of that norm only the factor f(x) is not linear:
//
//     z = gain * (C f x) + bias,   where C is A less the mean of its rows.
//
// So Wk gain C and Wv gain C are multiplied out once, and then act on the narrow f x, at a third of
// the cost. What is added to every key alike is dropped, since softmax ignores it.

namespace vlm::models {
namespace {

using kernels::Arithmetic;
using kernels::Compute;
using kernels::Linear;

/// (gain * C), transposed.
Rows centred_input(Compute& compute, const ResamplerWeights& weights, RowBuffer& buffer) {
  const Rows rows = buffer.shape(weights.input.cols, weights.input.rows);
  kernels::transpose(compute, weights.input, rows);
  compute.for_each_row("centre", rows.rows, rows.cols, [&](Index index, int /*worker*/) {
    float* row = rows.row(index);
    const auto mean =
        static_cast<float>(std::reduce(row, row + rows.cols, 0.0) / static_cast<double>(rows.cols));
    std::transform(row, row + rows.cols, weights.input_norm.gain.begin(), row,
                   [&](float weight, float gain) { return (weight - mean) * gain; });
  });
  return rows;
}

Linear pack_transposed(Compute& compute, const kernels::WeightMatrix& transposed,
                       std::vector<float> bias) {
  RowBuffer buffer;
  const Rows rows = buffer.shape(transposed.cols, transposed.rows);
  kernels::transpose(compute, transposed, rows);
  kernels::release_pages(transposed);
  return {compute, kernels::as_weights(rows), std::move(bias), Arithmetic::Bf16};
}

Linear fold(Compute& compute, const kernels::WeightMatrix& outer, ConstRows centred,
            std::vector<float> bias) {
  RowBuffer buffer;
  const Rows product = buffer.shape(centred.rows, outer.rows);
  kernels::multiply(compute, centred, {{Linear(outer, {}), product}});
  kernels::release_pages(outer);
  return pack_transposed(compute, kernels::as_weights(product), std::move(bias));
}

/// Wv bias + bv
std::vector<float> value_bias(Compute& compute, const ResamplerWeights& weights) {
  const Index width = weights.input.rows;
  std::vector<float> bias(width);
  kernels::multiply(compute, ConstRows{weights.input_norm.bias.data(), 1, width},
                    {{in_place(weights.value), {bias.data(), 1, width}}}, kernels::RowMode::Few);
  return bias;
}

Rows project_queries(Compute& compute, const ResamplerWeights& weights, RowBuffer& buffer) {
  RowBuffer stored;
  const Rows normed = stored.shape(weights.queries.rows, weights.queries.cols);
  kernels::gather_rows(
      compute, weights.queries, [](Index row) { return row; }, normed);
  normalize(compute, weights.query_norm, normed, normed);
  const Rows queries = buffer.shape(normed.rows, normed.cols);
  kernels::multiply(compute, normed, {{in_place(weights.query), queries}});
  kernels::release_pages(weights.query.matrix);
  return queries;
}

/// What positions add to keys. A position is [sin xw, cos xw, sin yw, cos yw], so that is the sum
/// of a part for the patch's column and a part for its row.
class KeyPositions {
 public:
  explicit KeyPositions(const kernels::WeightMatrix& key) : key_(key, {}) {}

  void write(Compute& compute, PatchGrid grid, Rows keys) {
    if (grid != grid_) project(compute, grid);
    compute.for_each_row("key positions", keys.rows, keys.cols, [&](Index patch, int /*worker*/) {
      compute.table().elementwise.add_scaled(parts_.row(patch % grid.columns), 1,
                                             parts_.row(grid.columns + patch / grid.columns),
                                             keys.cols, keys.row(patch));
    });
  }

 private:
  void project(Compute& compute, PatchGrid grid) {
    const Index quarter = key_.outputs() / 4;
    RowBuffer zeroed;
    const Rows waves = zeroed.shape(grid.columns + grid.rows, key_.outputs());
    compute.parallel_for("position waves", waves.rows, [&](Index row, int /*worker*/) {
      const bool is_column = row < grid.columns;
      const auto place = static_cast<float>(is_column ? row : row - grid.columns);
      float* sines = waves.row(row) + (is_column ? 0 : 2 * quarter);
      for (Index k = 0; k < quarter; ++k) {
        const float angle =
            place * std::pow(1e4F, -static_cast<float>(k) / static_cast<float>(quarter));
        sines[k] = std::sin(angle);
        sines[quarter + k] = std::cos(angle);
      }
    });
    grid_ = {};
    parts_ = buffer_.shape(waves.rows, waves.cols);
    kernels::multiply(compute, waves, {{key_, parts_}});
    grid_ = grid;
  }

  Linear key_;
  PatchGrid grid_;
  RowBuffer buffer_;
  Rows parts_;
};

}  // namespace

struct Resampler::Parts {
  Parts(Compute& compute, const ResamplerWeights& weights, ConstRows centred)
      : queries(project_queries(compute, weights, query_buffer)),
        // Only the spread of its outputs is used, which rounding errors hardly move.
        widen(compute, weights.input, {}, Arithmetic::Int8),
        epsilon(weights.input_norm.epsilon),
        key(fold(compute, weights.key.matrix, centred, {})),
        value(fold(compute, weights.value.matrix, centred, value_bias(compute, weights))),
        key_positions(weights.key.matrix),
        pages(view_pages(compute, queries.cols / weights.head_size, weights.head_size,
                         Arithmetic::Bf16)),
        output(packed(compute, weights.output, Arithmetic::Bf16)),
        final_norm(weights.final_norm),
        projection(weights.projection_is_transposed
                       ? pack_transposed(compute, weights.projection, {})
                       : Linear(compute, weights.projection, {}, Arithmetic::Bf16)) {}

  RowBuffer query_buffer;
  ConstRows queries;
  Linear widen;
  float epsilon;
  Linear key, value;
  KeyPositions key_positions;
  kernels::KeyValuePages pages;
  Linear output;
  LayerNormWeights final_norm;
  Linear projection;
  RowBuffer scaled, keys, values, attended;
};

Resampler::Resampler(Compute& compute, const ResamplerWeights& weights) {
  RowBuffer buffer;
  parts_ = std::make_unique<Parts>(compute, weights, centred_input(compute, weights, buffer));
}

Resampler::~Resampler() = default;

void Resampler::encode(Compute& compute, ConstRows patches, PatchGrid grid, Rows tokens) {
  Parts& parts = *parts_;
  const Rows scaled = parts.scaled.shape(patches.rows, patches.cols);
  const Rows keys = parts.keys.shape(patches.rows, tokens.cols);
  const Rows values = parts.values.shape(patches.rows, tokens.cols);

  const Rows widened = values;
  kernels::multiply(compute, patches, {{parts.widen, widened}});
  compute.for_each_row("norm factors", patches.rows, widened.cols, [&](Index row, int /*worker*/) {
    const kernels::ElementwiseKernels& kernels = compute.table().elementwise;
    const float factor = kernels.layer_norm_factor(widened.row(row), widened.cols, parts.epsilon);
    kernels.scale(patches.row(row), factor, patches.cols, scaled.row(row));
  });
  parts.key_positions.write(compute, grid, keys);
  kernels::multiply(
      compute, scaled,
      {{.linear = parts.key, .output = keys, .accumulate = true}, {parts.value, values}});

  const kernels::AttentionSpan view{&parts.pages, 0, keys, values, parts.queries, tokens};
  kernels::attend(compute, {&view, 1}, kernels::Mask::None);
  const Rows attended = parts.attended.shape(tokens.rows, tokens.cols);
  kernels::multiply(compute, tokens, {{parts.output, attended}});
  normalize(compute, parts.final_norm, attended, attended);
  kernels::multiply(compute, attended, {{parts.projection, tokens}});
}

}  // namespace vlm::models
