#pragma once

#include <vector>

#include "loaders/metadata.h"

namespace vlm::models {

/// llama.cpp's converter leaves LongRoPE's factors out of a Llama, which then gives other answers
/// than its makers'. For a GGUF of a model whose factors are known, this gives them. Else nothing.
std::vector<float> lost_rope_factors(const loaders::Metadata& gguf);

}  // namespace vlm::models
