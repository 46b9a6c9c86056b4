#pragma once

#include "loaders/safetensors/stored_tensor.h"
#include "loaders/tensor.h"

namespace vlm::loaders {

/// A stored tensor that is no part of a quantized one. If it is not of floats, it is refused only
/// when it is used, since checkpoints hold such things as lists of positions that no layer needs.
Tensor plain_tensor(StoredTensor stored);

/// The same for a file of MLX's, whose convolutions have their channels last.
Tensor plain_mlx_tensor(StoredTensor stored);

}  // namespace vlm::loaders
