#pragma once

#include <optional>
#include <string_view>

#include "models/family.h"
#include "models/layers/self_attention.h"

namespace vlm::models {

/// How a family departs from Llama's decoder: self-attention and SwiGLU, each after an RMSNorm.
struct DenseVariant {
  Bias query_key_value_bias = Bias::None;
  Bias output_bias = Bias::None;
  Bias feed_forward_bias = Bias::None;
  bool head_norms = false;
  Rope::Pairing pairing = Rope::Pairing::Halves;

  // What transformers assumes where config.json is silent.
  Index default_context = 0;
  Index default_hidden_width = 0;
  std::optional<Index> default_head_size;  ///< Unset: the heads share the width.
};

/// A bias that config.json switches on with `key`. A GGUF has only the tensor to show for it.
Bias optional_bias(const Binder& tensors, const DecoderLayout& layout, std::string_view key);

BoundDecoder bind_dense_decoder(Binder& tensors, const DecoderLayout& layout,
                                const DenseVariant& variant);

}  // namespace vlm::models
