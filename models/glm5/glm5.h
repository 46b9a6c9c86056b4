#pragma once

#include "models/family.h"

namespace vlm::models {

/// GLM-5.3-Flash's decoder: KDA, sparse attention over pooled keys, and hyper-connections.
extern const DecoderFamily kGlm5Flash;

/// GLM-5 and its successors of that size: sparse attention in every layer.
extern const DecoderFamily kGlm5;

}  // namespace vlm::models
