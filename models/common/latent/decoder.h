#pragma once

#include "models/common/latent/config.h"

namespace vlm::models::latent {

BoundDecoder bind_decoder(const Binder& tensors, const DecoderLayout& layout, const Config& config);

}  // namespace vlm::models::latent
