#include "models/llama/llama.h"

#include <array>

#include "models/common/dense_decoder.h"

namespace vlm::models {
namespace {

constexpr std::array<std::string_view, 1> kArchitectures{"llama"};

BoundDecoder bind(Binder& tensors, const DecoderLayout& layout) {
  const Bias attention_bias = optional_bias(tensors, layout, "attention_bias");
  // The converter interleaves the halves of each head's query and key rows. They stay so.
  const auto pairing = tensors.is_gguf() ? Rope::Pairing::Neighbours : Rope::Pairing::Halves;
  const DenseVariant variant{
      .query_key_value_bias = attention_bias,
      .output_bias = attention_bias,
      .feed_forward_bias = optional_bias(tensors, layout, "mlp_bias"),
      .pairing = pairing,
      .default_context = 2048,
      .default_hidden_width = 11008,
  };
  return bind_dense_decoder(tensors, layout, variant);
}

}  // namespace

constinit const DecoderFamily kLlama{kArchitectures, bind};

}  // namespace vlm::models
