#pragma once

#include "models/family.h"

namespace vlm::models {

/// Llama, and the models that share its architecture, such as SmolLM2.
extern const DecoderFamily kLlama;

}  // namespace vlm::models
