#pragma once

#include "models/dspark/dspark.h"
#include "models/dspark/weights.h"

namespace vlm::models::dspark {

/// Checks the drafter against its own configuration and against the model.
Weights bind_weights(const loaders::Checkpoint& drafter, const Target& target);

}  // namespace vlm::models::dspark
