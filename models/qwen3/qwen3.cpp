#include "models/qwen3/qwen3.h"

#include <array>

#include "models/common/dense_decoder.h"

namespace vlm::models {
namespace {

constexpr std::array<std::string_view, 1> kArchitectures{"qwen3"};

BoundDecoder bind(Binder& tensors, const DecoderLayout& layout) {
  const Bias attention_bias = optional_bias(tensors, layout, "attention_bias");
  const DenseVariant variant{
      .query_key_value_bias = attention_bias,
      .output_bias = attention_bias,
      .head_norms = true,
      .default_context = 32768,
      .default_hidden_width = 22016,
      .default_head_size = 128,
  };
  return bind_dense_decoder(tensors, layout, variant);
}

}  // namespace

constinit const DecoderFamily kQwen3{kArchitectures, bind};

}  // namespace vlm::models
