#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/layers/decoder.h"
#include "models/layers/experts/router.h"
#include "models/layers/experts/store.h"
#include "models/layers/swiglu.h"

namespace vlm::models {

struct MixtureWeights {
  RouterWeights router;
  /// All of one shape, in any formats, and with no biases. They may be slices of stacked tensors.
  std::vector<SwigluWeights> experts;
  /// What every row goes through. Several shared experts are one wide one.
  std::optional<SwigluWeights> shared;
  /// One row, whose sigmoid multiplies the shared expert's result.
  std::optional<kernels::WeightMatrix> shared_gate;
};

/// A mixture of experts. All the layers of a model share one store. Throws BadModel if the router's
/// counts are impossible.
std::unique_ptr<FeedForward> make_mixture(const MixtureWeights& weights,
                                          std::shared_ptr<ExpertStore> store);

}  // namespace vlm::models
