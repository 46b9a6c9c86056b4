#pragma once

#include "cli/options.h"
#include "vlm/vlm.hpp"

namespace vlm::cli {

/// Loads the model, downloading it first if it has a Hugging Face name and is not all here.
Engine load_model(const Options& options);

}  // namespace vlm::cli
