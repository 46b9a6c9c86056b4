#pragma once

#include "models/family.h"

namespace vlm::models {

/// KDA, and latent attention that turns nothing.
extern const DecoderFamily kKimiLinear;

}  // namespace vlm::models
