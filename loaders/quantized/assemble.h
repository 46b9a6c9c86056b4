#pragma once

#include <string>
#include <vector>

#include "loaders/quantized/config.h"
#include "loaders/safetensors/stored_tensor.h"
#include "loaders/tensor.h"

namespace vlm::loaders {

struct Assembled {
  std::vector<Tensor> modules;
  std::vector<std::string> warnings;
};

/// Makes each quantized module one tensor, and removes its parts from `stored`, along with the
/// scales of activations and caches, which only other engines' arithmetic needs. If it throws,
/// `stored` is as it was. `source` names the checkpoint in errors.
Assembled assemble_modules(std::vector<StoredTensor>& stored, const QuantizationConfig& config,
                           const std::string& source);

/// Folds each of a GGUF's `X.scale` into `X.weight`, and drops its `X.input_scale`. The tensors
/// must be in the order of their names.
void fold_gguf_scales(std::vector<Tensor>& tensors, const std::string& source);

}  // namespace vlm::loaders
