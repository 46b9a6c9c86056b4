#include <algorithm>
#include <cmath>
#include <string>

#include "loaders/text.h"
#include "models/common/rope.h"
#include "models/common/settings.h"
#include "models/dspark/config.h"

namespace vlm::models::dspark {
namespace {

using loaders::Metadata;

/// Publishers keep the same setting in different objects of config.json, and MiniMax prefixes it.
class Settings {
 public:
  struct Place {
    const Metadata& object;
    std::string key;
  };

  explicit Settings(const Metadata& top)
      : layer_(top.find<Metadata>(first_present(top, {"transformer_layer_config", "text_config"}))
                   .value_or(top)) {
    for (const Metadata& outer : {top, layer_}) {
      for (const char* name : {"dflash_config", "dspark_config"}) {
        if (const auto nested = outer.find<Metadata>(name)) objects_.push_back(*nested);
      }
      objects_.push_back(outer);
    }
  }

  /// The object that describes the layers, as it would a decoder's.
  const Metadata& layer() const { return layer_; }

  /// Where the first of `names` is that is anywhere, or else a place that is empty.
  Place locate(std::initializer_list<std::string> names) const {
    for (const std::string& name : names) {
      for (const std::string& key : {"dspark_" + name, name}) {
        for (const Metadata& object : objects_) {
          if (object.contains(key)) return {object, key};
        }
      }
    }
    return {layer_, *names.begin()};
  }

  template <class T>
  std::optional<T> find(std::initializer_list<std::string> names) const {
    const Place place = locate(names);
    return place.object.find<T>(place.key);
  }

  Index count(std::initializer_list<std::string> names, Index most = kMaxCount) const {
    const Place place = locate(names);
    return read_count(place.object, place.key, {}, most);
  }

  template <class T>
  void require(const std::string& name, T supported) const {
    const Place place = locate({name});
    require_setting(place.object, place.key, supported);
  }

 private:
  Metadata layer_;
  std::vector<Metadata> objects_;
};

void refuse_other_maths(const Settings& settings) {
  settings.require("use_dense_ffn", true);
  settings.require("hybrid_context_fusion", false);
  settings.require("attention_value_scale", 1.0);
  settings.require("input_embedding_scale", 1.0);
  settings.require("output_multiplier", 1.0);
  settings.require("final_logit_softcapping", 0.0);
}

/// Qwen3's layers turn a whole head, even where their file has the target's partial_rotary_factor.
Rope read_rope(const Binder& tensors, const Settings& settings, Index head_size, bool minimax) {
  const Metadata& layer = settings.layer();
  constexpr std::string_view kShare = "partial_rotary_factor";
  Index turned = head_size;
  if (minimax) {
    const float share =
        read_positive(rope_parameters(layer), kShare, read_positive(layer, kShare, 0.5F));
    turned =
        read_count(layer, "rotary_dim",
                   std::lround(std::min(share, 1.0F) * static_cast<float>(head_size)), head_size);
  }
  const bool halves = settings.find<bool>({"rope_is_neox_style"}).value_or(true);
  return models::read_rope(tensors, {.config = layer}, turned,
                           halves ? Rope::Pairing::Halves : Rope::Pairing::Neighbours,
                           read_count(layer, "max_position_embeddings", kMaxCount))
      .rope;
}

std::vector<Reach> read_layers(const Settings& settings, bool minimax) {
  const Metadata& layer = settings.layer();
  std::vector<Reach> layers(read_count(layer, "num_hidden_layers", {}, kMostLayers));
  const auto types = layer.find<Metadata::Strings>("layer_types");
  if (types) check_layer_list(layer, "layer_types", types->size(), std::ssize(layers));
  const bool all_slide = settings.find<bool>({"use_swa"}).value_or(false);
  const bool windows_are_causal =
      !settings.find<bool>({"sliding_window_non_causal"}).value_or(minimax);
  const auto causal = settings.find<bool>({"is_causal", "causal"});

  for (std::size_t index = 0; index < layers.size(); ++index) {
    const std::string_view type = types ? (*types)[index] : "full_attention";
    if (type != "full_attention" && type != "sliding_attention") {
      fail_unsupported(layer, "a drafter's layer of type " + loaders::quote(type));
    }
    const bool slides = all_slide || type == "sliding_attention";
    layers[index] = {.window = slides ? settings.count({"swa_window_size", "sliding_window"}) : 0,
                     .causal = causal.value_or(slides && windows_are_causal)};
  }
  return layers;
}

std::optional<MarkovKind> read_markov(const Settings& settings, bool is_dflash) {
  if (settings.find<std::int64_t>({"markov_rank"}).value_or(is_dflash ? 0 : 1) == 0) return {};
  const auto type = settings.find<std::string_view>({"markov_head_type"}).value_or("vanilla");
  if (type == "vanilla") return MarkovKind::Vanilla;
  if (type == "gated") return MarkovKind::Gated;
  if (type == "rnn") return MarkovKind::Recurrent;
  fail_unsupported(settings.layer(), "a Markov head of type " + loaders::quote(type));
}

}  // namespace

Config read_config_json(const Binder& tensors, std::string_view architecture) {
  const Metadata& top = tensors.checkpoint().metadata();
  const Settings settings(top);
  const Metadata& layer = settings.layer();
  const bool minimax = architecture == kMiniMaxArchitecture;
  const bool is_dflash = architecture.starts_with("DFlash");
  // The `speculators` package counts hidden states, of which the embeddings are the first.
  constexpr std::string_view kStates = "aux_hidden_state_layer_ids";
  const bool speculators = top.contains(kStates);
  refuse_other_maths(settings);

  Config config;
  config.width = read_count(layer, "hidden_size");
  config.hidden_width = settings.count({"ffn_hidden_size", "intermediate_size"});
  config.heads = read_count(layer, "num_attention_heads");
  config.key_value_heads = read_count(layer, "num_key_value_heads", config.heads);
  config.head_size =
      read_count(layer, "head_dim", config.width / config.heads, kernels::kLargestHead);
  config.epsilon = read_positive(layer, "rms_norm_eps", 1e-6F);
  config.centred_norms = layer.find<bool>("use_gemma_norm").value_or(minimax);
  // transformers saves MiniMax's activation as "silu".
  config.gating = read_gating(
      layer, minimax ? "swigluoai" : layer.find<std::string_view>("hidden_act").value_or("silu"));
  config.rope = read_rope(tensors, settings, config.head_size, minimax);
  config.layers = read_layers(settings, minimax);

  const auto mask = settings.locate({"mask_token_id", "noise_token_id"});
  config.block = {
      .rows = settings.count({"block_size"}, kLargestBlock),
      .mask_token = mask.object.get<std::int64_t>(mask.key),
      .drafts_from_anchor =
          settings.find<bool>({"sample_from_anchor"}).value_or(!is_dflash && !speculators)};
  const auto taps = settings.locate({"target_layer_ids"});
  config.taps = speculators ? read_taps(top, kStates, 1) : read_taps(taps.object, taps.key, 0);
  config.markov = read_markov(settings, is_dflash);
  config.has_confidence = settings.find<bool>({"enable_confidence_head"}).value_or(true);
  config.has_embeddings = settings.find<bool>({"has_embed_tokens"}).value_or(true);
  config.target_layers = settings.find<std::int64_t>({"num_target_layers"});
  config.target_vocabulary = layer.find<std::int64_t>("vocab_size");
  return config;
}

}  // namespace vlm::models::dspark
