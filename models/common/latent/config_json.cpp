#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "loaders/text.h"
#include "models/common/decoder_ends.h"
#include "models/common/latent/config.h"
#include "models/common/settings.h"

namespace vlm::models::latent {
namespace {

using loaders::Metadata;
using Words = std::initializer_list<std::string_view>;

/// Overrides a default. Kimi has its own names for several settings.
void update(const Metadata& json, Words keys, Index& count) {
  count = read_count(json, first_present(json, keys), count);
}

void update(const Metadata& json, std::string_view key, float& value) {
  value = read_positive(json, key, value);
}

void refuse_variations(const Metadata& json) {
  require_setting(json, "hidden_act", std::string_view("silu"));
  require_setting(json, "scoring_func", std::string_view("sigmoid"));
  require_setting(json, "moe_router_activation_func", std::string_view("sigmoid"));
  require_setting(json, "topk_method", std::string_view("noaux_tc"));
  require_setting(json, "moe_layer_freq", 1.0);
  require_setting(json, "attention_bias", false);
  require_setting(json, "mlp_bias", false);
}

void read_attention(const Metadata& json, AttentionConfig& attention, bool needs_query_rank) {
  update(json, {"num_attention_heads"}, attention.heads);
  // A null, which is the same as no key to us, asks for one projection.
  attention.query_rank =
      read_size(json, "q_lora_rank", needs_query_rank ? attention.query_rank : 0);
  update(json, {"kv_lora_rank"}, attention.latent_size);
  update(json, {"qk_nope_head_dim"}, attention.own_key_size);
  attention.shared_key_size = read_size(json, "qk_rope_head_dim", attention.shared_key_size);
  update(json, {"v_head_dim"}, attention.value_size);
  require_setting(json, "num_key_value_heads", static_cast<double>(attention.heads));
  require_setting(json, "mla_use_nope", !attention.pairing);
  if (attention.pairing && !json.find<bool>("rope_interleave").value_or(true)) {
    attention.pairing = Rope::Pairing::Halves;
  }
}

void read_indexer(const Metadata& json, IndexerConfig& indexer) {
  update(json, {"index_n_heads"}, indexer.heads);
  update(json, {"index_head_dim"}, indexer.head_size);
  update(json, {"index_topk"}, indexer.chosen_positions);
  if (indexer.pool_size == 0) return;
  update(json, {"index_kpool"}, indexer.pool_size);
  require_setting(json, "index_kpool_always_select_tail", true);
}

/// The makers nest KDA's settings. transformers saves its own names, and lets theirs override them.
void read_kda(const Metadata& json, const Metadata& nested, KdaConfig& kda) {
  update(json, {"linear_num_heads"}, kda.heads);
  update(nested, {"num_heads"}, kda.heads);
  update(json, {"linear_head_dim"}, kda.head_size);
  update(nested, {"head_dim"}, kda.head_size);
  update(json, {"linear_conv_kernel_dim"}, kda.taps);
  update(nested, {"short_conv_kernel_size"}, kda.taps);
  if (!kda.lower_bound) return;
  const bool bounded = nested.find<bool>("safe_gate").value_or(true) ||
                       nested.contains("gate_lower_bound") || json.contains("linear_lower_bound");
  kda.lower_bound = read_negative(nested, "gate_lower_bound",
                                  read_negative(json, "linear_lower_bound", *kda.lower_bound));
  if (!bounded) kda.lower_bound.reset();
}

void read_experts(const Metadata& json, ExpertsConfig& experts) {
  update(json, {"num_experts", "n_routed_experts", "num_local_experts"}, experts.count);
  update(json, {"num_experts_per_token", "num_experts_per_tok"}, experts.per_token);
  experts.shared = read_size(json, first_present(json, {"num_shared_experts", "n_shared_experts"}),
                             experts.shared);
  update(json, {"moe_intermediate_size"}, experts.hidden_width);
  update(json, {"num_expert_group", "n_group"}, experts.groups);
  update(json, {"topk_group"}, experts.groups_per_token);
  experts.renormalize =
      json.find<bool>(first_present(json, {"moe_renormalize", "norm_topk_prob"})).value_or(true);
  update(json, "routed_scaling_factor", experts.scale);
}

void read_streams(const Metadata& json, StreamsConfig& streams) {
  require_setting(json, "mhc", true);
  streams.count = read_count(json, "hc_mult", streams.count, kMaxStreams);
  streams.sinkhorn_iterations =
      read_count(json, "hc_sinkhorn_iters", streams.sinkhorn_iterations, kMaxSinkhornIterations);
  update(json, "hc_eps", streams.epsilon);
}

/// A setting that has a word for each layer.
struct LayerList {
  std::string_view key;
  bool LayerConfig::*flag;
  Words set_by, cleared_by;

  /// Returns whether the configuration has it.
  bool read(const Metadata& json, Config& config) const {
    const auto words = find_words(json);
    if (!words) return false;
    check_layer_list(json, key, words->size(), config.layers);
    for (Index index = 0; index < config.layers; ++index) {
      const std::string_view word = (*words)[index];
      const bool set = std::ranges::count(set_by, word) > 0;
      if (!set && std::ranges::count(cleared_by, word) == 0) {
        fail_unsupported(json, fmt::format("{} in {}", loaders::quote(word), key));
      }
      config.stack[index].*flag = set;
    }
    return true;
  }

 private:
  /// A string stands for its letters.
  std::optional<std::vector<std::string_view>> find_words(const Metadata& json) const {
    if (!json.contains(key)) return std::nullopt;
    if (!json.holds<std::string_view>(key)) {
      const auto words = json.get<Metadata::Strings>(key);
      return std::vector(words.begin(), words.end());
    }
    std::vector<std::string_view> letters;
    for (const char& letter : json.get<std::string_view>(key)) letters.emplace_back(&letter, 1);
    return letters;
  }
};

void place_kda_layers(const Metadata& json, const Metadata& nested, const KdaConfig& kda,
                      Config& config) {
  if (LayerList{"layer_types",
                &LayerConfig::is_kda,
                {"linear_attention"},
                {"full_attention", "indexed_attention", "deepseek_sparse_attention"}}
          .read(json, config)) {
    return;
  }
  const auto listed = nested.find<Metadata::Integers>("kda_layers");
  for (Index index = 0; index < config.layers; ++index) {
    const Index past_first = index - kda.first_attention_layer;
    config.stack[index].is_kda =
        listed ? std::ranges::count(*listed, index + kda.first_listed_layer) > 0
               : past_first < 0 || past_first % 4 != 0;
  }
}

void place_indexers(const Metadata& json, Config& config) {
  for (const std::string_view key : {"indexer_types", "index_topk_pattern"}) {
    if (LayerList{key, &LayerConfig::shares_selection, {"shared", "S"}, {"full", "F"}}.read(
            json, config)) {
      return;
    }
  }
  share_selections(config, read_size(json, "index_skip_topk_offset", 2),
                   std::max<Index>(read_size(json, "index_topk_freq", 1), 1));
}

}  // namespace

Config read_config_json(const Binder& tensors, const DecoderLayout& layout, const Shape& family) {
  const Metadata& json = layout.config;
  refuse_variations(json);
  Config config{family};
  config.layers = read_count(json, "num_hidden_layers", config.layers, kMaxLayers);
  config.dense_layers = read_size(json, "first_k_dense_replace", config.dense_layers);
  update(json, {"hidden_size"}, config.width);
  update(json, {"intermediate_size"}, config.hidden_width);
  update(json, {"model_max_length", "max_position_embeddings"}, config.context);
  update(json, "rms_norm_eps", config.epsilon);
  if (config.swiglu_limit) update(json, "swiglu_limit", *config.swiglu_limit);
  read_attention(json, config.attention, config.indexer.has_value());
  read_experts(json, config.experts);
  if (config.streams) read_streams(json, *config.streams);

  const bool has_mtp = tensors.has(layer_prefix(tensors, layout, config.layers) + "eh_proj.weight");
  const Index mtp_layers = read_size(json, "num_nextn_predict_layers", has_mtp ? 1 : 0, kMaxLayers);
  const float limit = config.swiglu_limit.value_or(kNoLimit);
  for (Index index = 0; index < config.layers + mtp_layers; ++index) {
    config.stack.push_back({.is_dense = index < std::min(config.dense_layers, config.layers),
                            .routed_limit = limit,
                            .unrouted_limit = limit});
  }
  LayerList{"mlp_layer_types", &LayerConfig::is_dense, {"dense"}, {"sparse"}}.read(json, config);
  if (config.kda) {
    const Metadata nested = json.find<Metadata>("linear_attn_config").value_or(Metadata());
    read_kda(json, nested, *config.kda);
    place_kda_layers(json, nested, *config.kda, config);
  }
  if (config.indexer) {
    read_indexer(json, *config.indexer);
    place_indexers(json, config);
  }
  return config;
}

}  // namespace vlm::models::latent
