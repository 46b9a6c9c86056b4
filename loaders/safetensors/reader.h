#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "loaders/safetensors/stored_tensor.h"

namespace vlm::loaders {

struct SafetensorsContents {
  std::vector<StoredTensor> tensors;
  std::string format;  ///< The framework that saved it, such as "pt" or "mlx", if it says.
};

bool is_safetensors(std::span<const std::byte> bytes);

/// One file's tensors, which point into `bytes`. `file` names the bytes in errors.
SafetensorsContents read_safetensors(std::span<const std::byte> bytes, const std::string& file);

}  // namespace vlm::loaders
