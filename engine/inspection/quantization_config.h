#pragma once

#include "loaders/checkpoint.h"
#include "vlm/checkpoint.h"

struct vlm_quantization_config {
  vlm_quantization_config() = default;
  explicit vlm_quantization_config(const vlm::loaders::Checkpoint& checkpoint);

  vlm::loaders::QuantizationConfig keys;
  vlm::loaders::Scheme main{.group_size = 0, .symmetric = false};
  bool head_is_quantized = false;
};
