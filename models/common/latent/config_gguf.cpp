// Several converters write these models, each with its own keys for some settings. Where keys are
// read as a list, llama.cpp's comes first.

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/error.h"
#include "models/common/decoder_ends.h"
#include "models/common/latent/config.h"
#include "models/common/settings.h"

namespace vlm::models::latent {
namespace {

using loaders::Metadata;

struct Reader {
  const Binder& tensors;
  const DecoderLayout& layout;
  const Metadata& keys = layout.config;

  /// The first of these keys that the file has, or else the first.
  std::string key(std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
      std::string whole = fmt::format("{}.{}", layout.architecture, name);
      if (keys.contains(whole)) return whole;
    }
    return fmt::format("{}.{}", layout.architecture, *names.begin());
  }

  Index count(std::initializer_list<std::string_view> names) const {
    return read_count(keys, key(names));
  }

  bool any_layer_has(const Config& config, std::string_view name) const {
    for (Index index = 0; index < std::ssize(config.stack); ++index) {
      if (tensors.has(layer_prefix(tensors, layout, index).append(name))) return true;
    }
    return false;
  }

  /// A number for each of `layers`, which a key gives as a list or as one for all. Empty if absent.
  std::vector<double> per_layer(const std::string& name, Index layers) const {
    if (!keys.contains(name)) return {};
    if (keys.holds<double>(name)) return std::vector<double>(layers, keys.get<double>(name));
    const auto list = keys.get<Metadata::Numbers>(name);
    check_layer_list(keys, name, list.size(), layers);
    return {list.begin(), list.begin() + layers};
  }

  void read_stack(Config& config) const {
    const Index blocks = read_count(keys, key({"block_count"}), {}, kMaxLayers);
    config.layers = blocks - read_size(keys, key({"nextn_predict_layers"}), 0, blocks - 1);
    config.dense_layers = read_size(keys, key({"leading_dense_block_count"}), 0);
    config.stack.resize(blocks);
    for (Index index = 0; index < blocks; ++index) {
      config.stack[index].is_dense = index < config.dense_layers;
    }
    if (layout.parts != DecoderLayout::Parts::Drafter && !tensors.has("blk.0.attn_norm.weight") &&
        !tensors.has("blk.0.ffn_norm.weight") && any_layer_has(config, "nextn.eh_proj.weight")) {
      fail(ErrorCode::InvalidArgument,
           "{} holds only an MTP layer; name it with --draft, and the main file with --model",
           keys.source());
    }
  }

  void read_attention(AttentionConfig& attention) const {
    require_setting(keys, key({"attention.temperature_scale"}), 0.0);
    attention.heads = count({"attention.head_count"});
    attention.query_rank = read_size(keys, key({"attention.q_lora_rank"}), 0);
    attention.latent_size = count({"attention.kv_lora_rank"});
    // Files that have the first key use the second for the latent.
    const Index key_size = count({"attention.key_length_mla", "attention.key_length"});
    attention.value_size = count({"attention.value_length_mla", "attention.value_length"});
    attention.shared_key_size =
        read_size(keys, key({"rope.dimension_count", "attention.rope_dimension_count"}),
                  attention.shared_key_size, key_size - 1);
    attention.own_key_size = key_size - attention.shared_key_size;
  }

  void read_indexer(Config& config, IndexerConfig& indexer) const {
    indexer.heads = count({"attention.indexer.head_count"});
    indexer.head_size = count({"attention.indexer.key_length"});
    indexer.chosen_positions = count({"attention.indexer.top_k"});
    for (Index index = 0;
         const double full : per_layer(key({"attention.indexer.types"}), config.layers)) {
      config.stack[index++].shares_selection = full == 0;
    }
    if (indexer.pool_size == 0) return;
    require_setting(keys, key({"attention.indexer.kpool_select_tail"}), true);
    // Early files have no key for it.
    for (Index index = 0; index < config.layers; ++index) {
      const std::string biases =
          layer_prefix(tensors, layout, index) + "indexer_compressor_ape.weight";
      if (tensors.has(biases)) indexer.pool_size = tensors.length(biases, 2, 0);
    }
    indexer.pool_size = read_count(keys,
                                   key({"attention.indexer.kpool", "attention.indexer.block_size",
                                        "attention.indexer.pool_size"}),
                                   indexer.pool_size);
  }

  void read_kda(Config& config, KdaConfig& kda) const {
    kda.heads = count({"ssm.group_count", "linear_attention.head_count", "attention.head_count"});
    kda.head_size = count({"kda.head_dim", "ssm.state_size", "linear_attention.head_dimension"});
    kda.taps = count({"ssm.conv_kernel", "linear_attention.conv_kernel"});
    if (kda.lower_bound) {
      kda.lower_bound =
          read_negative(keys, key({"kda.gate_lower_bound", "linear_attention.gate_lower_bound"}),
                        *kda.lower_bound);
    }
    const std::string kinds = key({"attention.head_count_kv", "layer_types"});
    const auto attends = keys.get<Metadata::Integers>(kinds);
    check_layer_list(keys, kinds, attends.size(), config.layers);
    for (Index index = 0; index < config.layers; ++index) {
      config.stack[index].is_kda = attends[index] == 0;
    }
  }

  void read_experts(Config& config, const Shape& family) const {
    constexpr std::int64_t kSigmoid = 2;
    // Without the key, only the bias tells V3's router from V2's softmax.
    const auto scoring = keys.find<std::int64_t>(key({"expert_gating_func"})).value_or(0);
    if (scoring != kSigmoid && (scoring != 0 || !any_layer_has(config, "exp_probs_b.bias"))) {
      fail_unsupported(keys, "a router that is not a sigmoid (expert_gating_func)");
    }
    ExpertsConfig& experts = config.experts;
    experts.count = count({"expert_count"});
    experts.per_token = count({"expert_used_count"});
    experts.shared = read_size(keys, key({"expert_shared_count"}), 0);
    experts.hidden_width = count({"expert_feed_forward_length"});
    experts.scale = read_positive(keys, key({"expert_weights_scale"}), 1);
    // DeepSeek's converter leaves out a false, and Kimi's a true.
    experts.renormalize =
        keys.find<bool>(key({"expert_weights_norm"})).value_or(family.kda.has_value());
    // Files of DeepSeek V3 and R1 were published before there were keys for their groups.
    if (experts.count != family.experts.count || config.width != family.width) {
      experts.groups = experts.groups_per_token = 1;
    }
    experts.groups = read_count(keys, key({"expert_group_count"}), experts.groups);
    experts.groups_per_token =
        read_count(keys, key({"expert_group_used_count"}), experts.groups_per_token);
  }

  void read_limits(Config& config, float LayerConfig::*limit, const std::string& name,
                   float fallback) const {
    const std::vector<double> limits = per_layer(name, config.layers);
    for (Index index = 0; index < std::ssize(config.stack); ++index) {
      const Index listed = std::min(index, config.layers - 1);  // Lists may leave out MTP layers.
      const auto value = limits.empty() ? fallback : static_cast<float>(limits[listed]);
      if (!(value >= 0)) fail_impossible(keys, fmt::format("{} cannot be {}", name, value));
      config.stack[index].*limit = value == 0 ? kNoLimit : value;
    }
  }

  void read_streams(StreamsConfig& streams) const {
    streams.count = read_count(keys, key({"hyper_connection.count"}), streams.count, kMaxStreams);
    streams.sinkhorn_iterations = read_count(keys, key({"hyper_connection.sinkhorn_iterations"}),
                                             streams.sinkhorn_iterations, kMaxSinkhornIterations);
    streams.epsilon = read_positive(keys, key({"hyper_connection.epsilon"}), streams.epsilon);
  }

  Config read(const Shape& family) const {
    Config config{family};
    read_stack(config);
    config.width = count({"embedding_length"});
    config.hidden_width = count({"feed_forward_length"});
    config.context = count({"context_length"});
    config.epsilon = read_positive(keys, key({"attention.layer_norm_rms_epsilon"}));
    read_attention(config.attention);
    if (config.indexer) read_indexer(config, *config.indexer);
    if (config.kda) read_kda(config, *config.kda);
    if (config.dense_layers < std::ssize(config.stack)) read_experts(config, family);
    if (config.streams) read_streams(*config.streams);
    if (const std::optional<float> limit = family.swiglu_limit) {
      read_limits(config, &LayerConfig::routed_limit, key({"swiglu_clamp_exp", "swiglu_limit"}),
                  *limit);
      read_limits(config, &LayerConfig::unrouted_limit,
                  key({"swiglu_clamp_shexp", "swiglu_clamp_exp", "swiglu_limit"}), *limit);
    }
    return config;
  }
};

}  // namespace

Config read_gguf_config(const Binder& tensors, const DecoderLayout& layout, const Shape& family) {
  return Reader{tensors, layout}.read(family);
}

}  // namespace vlm::models::latent
