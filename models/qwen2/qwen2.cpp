#include "models/qwen2/qwen2.h"

#include <array>

#include "models/common/dense_decoder.h"

namespace vlm::models {
namespace {

constexpr std::array<std::string_view, 1> kArchitectures{"qwen2"};

BoundDecoder bind(Binder& tensors, const DecoderLayout& layout) {
  const DenseVariant variant{
      .query_key_value_bias = Bias::Required,
      .default_context = 32768,
      .default_hidden_width = 22016,
  };
  return bind_dense_decoder(tensors, layout, variant);
}

}  // namespace

constinit const DecoderFamily kQwen2{kArchitectures, bind};

}  // namespace vlm::models
