#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "kernels/matmul/matmul.h"

namespace vlm::models {

inline float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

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

/// Which experts the rows of a pass go to. Each choice has a place in a list of them all, which is
/// in the order of the experts and then of the rows.
struct Routing {
  struct Choice {
    Index expert = 0;
    Index place = 0;
    float weight = 0;
  };

  Index experts_per_row = 0;
  std::vector<Choice> choices;     ///< Row by row, and in the order of the experts.
  std::vector<Index> row_counts;   ///< For each expert.
  std::vector<Index> first_place;  ///< For each expert.
  std::vector<Index> row_at;       ///< For each place.

  std::span<Choice> choices_of(Index row) {
    return std::span(choices).subspan(row * experts_per_row, experts_per_row);
  }
};

/// Chooses experts in f32, in any precision. Of equal scores, the first wins.
class Router {
 public:
  /// Throws BadModel if the counts are impossible.
  explicit Router(RouterWeights weights);

  Index experts() const { return linear_.outputs(); }
  Index experts_per_row() const { return weights_.experts_per_row; }

  void route(kernels::Compute& compute, ConstRows input, kernels::RowMode mode, RowBuffer& scratch,
             Routing& routing) const;

 private:
  void choose(std::span<float> scores, std::span<float> scratch,
              std::span<Routing::Choice> choices) const;
  void exclude_groups(std::span<float> merits, std::span<float> group_merits) const;

  RouterWeights weights_;
  kernels::Linear linear_;
};

}  // namespace vlm::models
