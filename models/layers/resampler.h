#pragma once

#include <memory>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "models/layers/patch_grid.h"
#include "models/layers/weights.h"

namespace vlm::models {

struct ResamplerWeights {
  Index head_size = 0;
  kernels::WeightMatrix queries;  ///< A row for each output token.
  LayerNormWeights query_norm;
  kernels::WeightMatrix input;  ///< From the tower's width to the decoder's.
  LayerNormWeights input_norm;
  LinearWeights query, key, value, output;
  LayerNormWeights final_norm;
  kernels::WeightMatrix projection;
  bool projection_is_transposed = false;  ///< Stored with a row for each input.
};

/// MiniCPM-V's resampler: fixed queries attend to a view's patches, however many there are.
class Resampler {
 public:
  /// Folds and packs the weights, which takes a moment: construct it when the first image comes.
  Resampler(kernels::Compute& compute, const ResamplerWeights& weights);
  ~Resampler();

  /// Writes a row for each query.
  void encode(kernels::Compute& compute, ConstRows patches, PatchGrid grid, Rows tokens);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace vlm::models
