#pragma once

#include <vector>

#include "models/family.h"

namespace vlm::models {

/// The angle a position for each pair of a head, with the model's scaling applied.
std::vector<float> read_rope_frequencies(Binder& tensors, const DecoderLayout& layout,
                                         Index head_size);

}  // namespace vlm::models
