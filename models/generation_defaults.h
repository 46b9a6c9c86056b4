#pragma once

#include "loaders/checkpoint.h"
#include "loaders/store/location.h"
#include "models/model.h"

namespace vlm::models {

/// Overrides a family's `defaults` with the checkpoint's settings, and those with its store's.
GenerationDefaults read_generation_defaults(GenerationDefaults defaults,
                                            const loaders::Checkpoint& checkpoint,
                                            const loaders::ModelLocation& location);

}  // namespace vlm::models
