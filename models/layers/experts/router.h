#pragma once

#include <vector>

#include "base/integers.h"
#include "kernels/formats/weights.h"

namespace vlm::models {

struct RouterWeights {
  enum class Scoring { Sigmoid, Softmax };

  kernels::WeightMatrix matrix;  ///< A row for each expert.
  Scoring scoring = Scoring::Sigmoid;
  /// Added to the scores to choose experts, but not to weigh them. May be empty.
  std::vector<float> correction_bias;
  Index experts_per_row = 0;
  /// Consecutive experts form equal groups, which score the sum of their two best. Only experts of
  /// the best `groups_per_row` groups can be chosen.
  Index groups = 1;
  Index groups_per_row = 1;
  bool renormalize = true;  ///< Divides the chosen experts' scores by their sum.
  float scale = 1;          ///< Then multiplies them by this.
};

}  // namespace vlm::models
