#include "models/qwen35/qwen35.h"

#include <algorithm>
#include <array>

#include "models/common/decoder_ends.h"
#include "models/common/dense_decoder.h"
#include "models/common/feed_forward.h"
#include "models/common/rope.h"
#include "models/layers/experts/mixture.h"
#include "models/qwen35/mixers.h"

namespace vlm::models {
namespace {

constexpr std::array<std::string_view, 4> kArchitectures{"qwen35", "qwen35moe", "qwen3_5_text",
                                                         "qwen3_5_moe_text"};

/// The pairs take the time, the row and the column in turn. Once the row or the column has had its
/// share, its turns go to the time.
Rope read_interleaved_rope(const Binder& tensors, const DecoderLayout& layout,
                           const Qwen35Shape& shape) {
  Rope rope =
      read_rope(tensors, layout, shape.attention.turned, Rope::Pairing::Halves, shape.context).rope;
  for (Index pair = 0; pair < std::ssize(rope.frequencies); ++pair) {
    const auto axis = static_cast<std::uint8_t>(pair % 3);
    rope.axes.push_back(pair / 3 < shape.attention.sections[axis] ? axis : 0);
  }
  return rope;
}

MixtureWeights bind_mixture(const Binder& tensors, const std::string& block,
                            const Qwen35Shape& shape) {
  const auto& [count, per_token, shared_width] = shape.experts;
  const bool is_gguf = tensors.is_gguf();
  Binder routers = tensors.as(TensorRole::MoeRouter);
  const std::string router = block + (is_gguf ? "ffn_gate_inp.weight" : "gate.weight");
  const std::string gate = block + (is_gguf ? "ffn_gate_inp_shexp" : "shared_expert_gate");
  return {.router = RouterWeights{.matrix = routers.matrix(router, {count, shape.width}),
                                  .scoring = RouterWeights::Scoring::Softmax,
                                  .experts_per_row = per_token},
          .experts = bind_routed_experts(tensors, block, count, {shape.width, shape.hidden_width}),
          .shared = bind_shared_experts(tensors, block, {shape.width, shared_width}),
          .shared_gate = routers.row(gate + ".weight", shape.width)};
}

struct LayerBinder {
  const Binder& tensors;
  const DecoderLayout& layout;
  const Qwen35Shape& shape;
  Rope rope;
  std::shared_ptr<ExpertStore> experts;

  DecoderLayer layer(Index index) const {
    const std::string prefix = layer_prefix(tensors, layout, index);
    const bool is_gguf = tensors.is_gguf();
    return {norm(prefix + (is_gguf ? "attn_norm" : "input_layernorm")), mixer(prefix, index),
            norm(prefix + (is_gguf ? "post_attention_norm" : "post_attention_layernorm")),
            feed_forward(is_gguf ? prefix : prefix + "mlp.")};
  }

  RmsNormWeights norm(const std::string& module) const {
    return tensors.as(TensorRole::LayerNorm).centred_rms_norm(module, shape.width, shape.epsilon);
  }

  std::unique_ptr<Mixer> mixer(const std::string& prefix, Index index) const {
    if (!shape.attends(index))
      return make_delta_rule(bind_gated_delta_rule(tensors, prefix, shape));
    const Bias bias = optional_bias(tensors, layout, "attention_bias");
    return make_self_attention(bind_gated_attention(tensors, prefix, shape, bias, rope));
  }

  std::unique_ptr<FeedForward> feed_forward(const std::string& block) const {
    if (experts) return make_mixture(bind_mixture(tensors, block, shape), experts);
    return make_swiglu(bind_dense_swiglu(tensors, block, {shape.width, shape.hidden_width}));
  }
};

void pass_over_mtp(const Binder& tensors, const DecoderLayout& layout, const Qwen35Shape& shape) {
  Binder mtp = tensors.as(TensorRole::MtpProjection);
  for (const auto* prefix : {"mtp.", "model.mtp.", "language_model.mtp."}) mtp.ignore_all(prefix);
  // A file cannot hold more layers than tensors, whatever it claims.
  const Index count = std::min(shape.mtp_layers, std::ssize(tensors.checkpoint().tensors()));
  for (Index index = 0; index < count; ++index) {
    mtp.ignore_all(layer_prefix(tensors, layout, shape.layers + index));
  }
}

BoundDecoder bind(Binder& tensors, const DecoderLayout& layout) {
  const Qwen35Shape shape = read_qwen35_shape(layout, tensors.is_gguf());
  BoundDecoder decoder{
      bind_decoder_ends(tensors, layout, shape.width, shape.epsilon, Gain::Centred), shape.context};
  if (shape.experts.count > 0) {
    decoder.experts = std::make_shared<ExpertStore>(tensors.checkpoint().files());
  }

  const LayerBinder binder{tensors, layout, shape, read_interleaved_rope(tensors, layout, shape),
                           decoder.experts};
  for (Index index = 0; index < shape.layers; ++index) {
    decoder.weights.layers.push_back(binder.layer(index));
    decoder.layers.push_back({shape.attends(index) ? MixerKind::Attention : MixerKind::DeltaRule,
                              shape.experts.count, shape.experts.per_token});
  }
  pass_over_mtp(tensors, layout, shape);
  return decoder;
}

}  // namespace

constinit const DecoderFamily kQwen35{kArchitectures, bind};

}  // namespace vlm::models
