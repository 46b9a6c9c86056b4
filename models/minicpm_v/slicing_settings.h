#pragma once

#include "loaders/metadata.h"
#include "models/layers/siglip_tower.h"
#include "models/minicpm_v/slicing.h"

namespace vlm::models {

/// Both read what a file says of slicing, and check it against the tower.
MiniCpmSlicing read_gguf_slicing(const loaders::Metadata& projector, const SiglipWeights& tower);
MiniCpmSlicing read_slicing(const loaders::Metadata& image_processor, const SiglipWeights& tower);

}  // namespace vlm::models
