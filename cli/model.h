#pragma once

#include "cli/options.h"
#include "vlm/vlm.hpp"

namespace vlm::cli {

/// Loads the model, downloading it first if it has a Hugging Face name and is not all here.
Engine load_model(const Options& options);

/// Refuses a model that cannot see. load_model() does so if the options hold any picture.
void require_vision(const Engine& engine);

}  // namespace vlm::cli
