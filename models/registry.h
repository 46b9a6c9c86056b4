#pragma once

#include "loaders/checkpoint.h"
#include "models/family.h"

namespace vlm::models {

/// Throws Unsupported, with the names that are known.
const DecoderFamily& find_decoder_family(const DecoderLayout& layout);

/// Null for a model of text alone.
const VisionFamily* find_vision_family(const loaders::Checkpoint& checkpoint);

}  // namespace vlm::models
