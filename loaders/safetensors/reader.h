#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "loaders/tensor.h"

namespace vlm::loaders {

bool is_safetensors(std::span<const std::byte> bytes);

/// One file's tensors, which point into `bytes`. `file` names the bytes in errors.
std::vector<Tensor> read_safetensors(std::span<const std::byte> bytes, const std::string& file);

}  // namespace vlm::loaders
