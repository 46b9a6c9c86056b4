#include "models/common/dense_decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "models/common/decoder_ends.h"
#include "models/common/feed_forward.h"
#include "models/common/rope.h"
#include "models/common/settings.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

constexpr Index kMaxHeadSize = 1024;

struct Shape {
  Index layers, width, hidden_width, heads, key_value_heads, head_size, context;
  float epsilon;
};

/// The names of a layer's modules in one container.
struct Names {
  std::string attention_norm, query, key, value, output, query_norm, key_norm;
  std::string feed_forward_norm, feed_forward;
};

Names gguf_names() {
  return {"attn_norm",   "attn_q",      "attn_k",   "attn_v", "attn_output",
          "attn_q_norm", "attn_k_norm", "ffn_norm", ""};
}

Names safetensors_names() {
  return {"input_layernorm",  "self_attn.q_proj",         "self_attn.k_proj",
          "self_attn.v_proj", "self_attn.o_proj",         "self_attn.q_norm",
          "self_attn.k_norm", "post_attention_layernorm", "mlp."};
}

/// A window no shorter than the context hides nothing.
void refuse_window(const Metadata& config, std::string_view key, Index window, Index context) {
  if (window <= 0 || window >= context) return;
  fail_unsupported(config, fmt::format("a sliding window ({} = {})", key, window));
}

Shape read_gguf_shape(const DecoderLayout& layout) {
  const Metadata& config = layout.config;
  const auto key = [&](std::string_view name) {
    return fmt::format("{}.{}", layout.architecture, name);
  };
  require_setting(config, key("expert_count"), 0.0);
  require_setting(config, key("attention.causal"), true);
  require_setting(config, key("pooling_type"), 0.0);
  require_setting(config, key("hidden_activation"), std::string_view("silu"));

  Shape shape{};
  shape.layers = read_count(config, key("block_count"));
  shape.width = read_count(config, key("embedding_length"));
  shape.hidden_width = read_count(config, key("feed_forward_length"));
  shape.heads = read_count(config, key("attention.head_count"));
  shape.key_value_heads = read_count(config, key("attention.head_count_kv"), shape.heads);
  shape.head_size =
      read_count(config, key("attention.key_length"), shape.width / shape.heads, kMaxHeadSize);
  shape.context = read_count(config, key("context_length"));
  shape.epsilon = read_positive(config, key("attention.layer_norm_rms_epsilon"));

  const std::string window = key("attention.sliding_window");
  refuse_window(config, window, config.find<std::int64_t>(window).value_or(0), shape.context);
  return shape;
}

bool has_sliding_layers(const Metadata& config, Index layers) {
  if (!config.find<bool>("use_sliding_window").value_or(false)) return false;
  if (const auto types = config.find<Metadata::Strings>("layer_types")) {
    return std::ranges::count(*types, "sliding_attention") > 0;
  }
  return config.find<std::int64_t>("max_window_layers").value_or(28) < layers;
}

/// transformers leaves out of a nested configuration what equals its class's defaults.
Shape read_config_json_shape(const Metadata& config, const DenseVariant& variant) {
  require_setting(config, "hidden_act", std::string_view("silu"));
  require_setting(config, "partial_rotary_factor", 1.0);
  require_setting(rope_parameters(config), "partial_rotary_factor", 1.0);

  Shape shape{};
  shape.layers = read_count(config, "num_hidden_layers", 32);
  shape.width = read_count(config, "hidden_size", 4096);
  shape.hidden_width = read_count(config, "intermediate_size", variant.default_hidden_width);
  shape.heads = read_count(config, "num_attention_heads", 32);
  shape.key_value_heads = read_count(config, "num_key_value_heads", shape.heads);
  const Index head_size = variant.default_head_size.value_or(shape.width / shape.heads);
  shape.head_size = read_count(config, "head_dim", head_size, kMaxHeadSize);
  shape.context = read_count(config, "max_position_embeddings", variant.default_context);
  shape.epsilon = read_positive(config, "rms_norm_eps", 1e-6F);

  if (has_sliding_layers(config, shape.layers)) {
    const Index window = config.find<std::int64_t>("sliding_window").value_or(4096);
    refuse_window(config, "sliding_window", window, shape.context);
  }
  return shape;
}

struct LayerBinder {
  Binder& tensors;
  const Names& names;
  const Shape& shape;
  const DenseVariant& variant;
  Rope rope;

  DecoderLayer layer(const std::string& prefix) const {
    Binder norms = tensors.as(TensorRole::LayerNorm);
    return {norms.rms_norm(prefix + names.attention_norm, shape.width, shape.epsilon),
            make_self_attention(attention(prefix)),
            norms.rms_norm(prefix + names.feed_forward_norm, shape.width, shape.epsilon),
            make_swiglu(feed_forward(prefix))};
  }

  SelfAttentionWeights attention(const std::string& prefix) const {
    const Index queries = shape.heads * shape.head_size;
    const Index keys = shape.key_value_heads * shape.head_size;
    const Bias bias = variant.query_key_value_bias;
    Binder projections = tensors.as(TensorRole::MlaProjection);
    projections.ignore(prefix + "self_attn.rotary_emb.inv_freq");  // Old files saved this buffer.
    SelfAttentionWeights weights{
        .head_size = shape.head_size,
        .query = projections.linear(prefix + names.query, queries, shape.width, bias),
        .key = projections.linear(prefix + names.key, keys, shape.width, bias),
        .value = projections.linear(prefix + names.value, keys, shape.width, bias),
        .output =
            projections.linear(prefix + names.output, shape.width, queries, variant.output_bias),
        .rope = rope};
    if (variant.head_norms) {
      Binder norms = tensors.as(TensorRole::MlaNorm);
      weights.query_norm =
          norms.rms_norm(prefix + names.query_norm, shape.head_size, shape.epsilon);
      weights.key_norm = norms.rms_norm(prefix + names.key_norm, shape.head_size, shape.epsilon);
    }
    return weights;
  }

  SwigluWeights feed_forward(const std::string& prefix) const {
    return bind_dense_swiglu(tensors, prefix + names.feed_forward,
                             {.width = shape.width,
                              .hidden_width = shape.hidden_width,
                              .bias = variant.feed_forward_bias});
  }
};

}  // namespace

Bias optional_bias(const Binder& tensors, const DecoderLayout& layout, std::string_view key) {
  if (tensors.is_gguf()) return Bias::IfPresent;
  return layout.config.find<bool>(key).value_or(false) ? Bias::Required : Bias::None;
}

BoundDecoder bind_dense_decoder(Binder& tensors, const DecoderLayout& layout,
                                const DenseVariant& variant) {
  const Names names = tensors.is_gguf() ? gguf_names() : safetensors_names();
  const Shape shape =
      tensors.is_gguf() ? read_gguf_shape(layout) : read_config_json_shape(layout.config, variant);
  check_head_groups(layout.config, shape.heads, shape.key_value_heads);
  const Rope rope =
      read_rope(tensors, layout, shape.head_size, variant.pairing, shape.context).rope;

  DecoderWeights weights = bind_decoder_ends(tensors, layout, shape.width, shape.epsilon);
  const LayerBinder binder{tensors, names, shape, variant, rope};
  for (Index index = 0; index < shape.layers; ++index)
    weights.layers.push_back(binder.layer(layer_prefix(tensors, layout, index)));
  return {std::move(weights), shape.context, std::vector<LayerSummary>(shape.layers)};
}

}  // namespace vlm::models
