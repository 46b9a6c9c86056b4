#pragma once

#include <array>
#include <memory>
#include <vector>

#include "kernels/formats/weights.h"
#include "models/layers/residual.h"

namespace vlm::models {

/// Widens the residual to n streams. For each row, `projection` of the RMS-normed streams gives
/// n weights that sum them into a sublayer's input, n that spread its result over them, and n * n
/// that mix them, made doubly stochastic by Sinkhorn's iteration.
struct HyperConnectionWeights {
  kernels::WeightMatrix projection;  ///< n * (n + 2) rows of n * width.
  std::vector<float> bias;
  std::array<float, 3> scales{};  ///< Of the three kinds of weight, before the bias.
  float norm_epsilon = 0;
  float epsilon = 0;
  Index sinkhorn_iterations = 0;
};

/// With weights for each sublayer. The streams start as copies of the embedding and end as their
/// mean.
std::unique_ptr<Residual> make_hyper_connections(std::vector<HyperConnectionWeights> weights);

}  // namespace vlm::models
