#include <string>

#include "models/common/rope.h"
#include "models/common/settings.h"
#include "models/dspark/config.h"

namespace vlm::models::dspark {
namespace {

using loaders::Metadata;

void refuse_other_maths(const Metadata& keys) {
  require_setting(keys, "dflash.attention.value_scale", 1.0);
  require_setting(keys, "dflash.embedding_scale", 1.0);
  require_setting(keys, "dflash.logit_scale", 1.0);
  require_setting(keys, "dflash.final_logit_softcapping", 0.0);
  for (const char* key : {"dflash.attention.scale", "dflash.attention.rope_pattern"}) {
    if (keys.contains(key)) fail_unsupported(keys, key);
  }
}

std::vector<Reach> read_layers(const Metadata& keys) {
  std::vector<Reach> layers(read_count(keys, "dflash.block_count", {}, kMostLayers),
                            {.causal = keys.find<bool>("dflash.attention.causal").value_or(false)});
  const Index window = read_size(keys, "dflash.attention.sliding_window", 0);
  if (window == 0) return layers;
  constexpr std::string_view kPattern = "dflash.attention.sliding_window_pattern";
  const auto slides = keys.get<Metadata::Integers>(kPattern);
  check_layer_list(keys, kPattern, slides.size(), std::ssize(layers));
  for (std::size_t index = 0; index < layers.size(); ++index) {
    if (slides[index] != 0) layers[index].window = window;
  }
  return layers;
}

}  // namespace

Config read_gguf_config(const Binder& tensors) {
  const Metadata& keys = tensors.checkpoint().metadata();
  refuse_other_maths(keys);

  Config config;
  config.width = read_count(keys, "dflash.embedding_length");
  config.hidden_width = read_count(keys, "dflash.feed_forward_length");
  config.heads = read_count(keys, "dflash.attention.head_count");
  config.key_value_heads = read_count(keys, "dflash.attention.head_count_kv", config.heads);
  config.head_size = read_count(keys, "dflash.attention.key_length", config.width / config.heads,
                                kernels::kLargestHead);
  config.epsilon = read_positive(keys, "dflash.attention.layer_norm_rms_epsilon");
  const auto activation = keys.find<std::string_view>("dflash.hidden_activation").value_or("silu");
  config.gating = read_gating(keys, activation);
  // Only MiniMax has this activation. It turns half a head, which the converter leaves unsaid if
  // config.json has it only as rotary_dim.
  const Index usual = activation == "swigluoai" ? config.head_size / 2 : config.head_size;
  const Index turned = read_count(keys, "dflash.rope.dimension_count", usual, config.head_size);
  config.rope = read_rope(tensors, {"dflash", keys}, turned, Rope::Pairing::Halves,
                          read_count(keys, "dflash.context_length", kMaxCount))
                    .rope;
  config.layers = read_layers(keys);

  if (tensors.has("markov_w1.weight")) {
    config.markov = tensors.has("joint_proj.weight") ? MarkovKind::Recurrent : MarkovKind::Vanilla;
  }
  config.block = {
      .rows = read_count(keys, "dflash.block_size", {}, kLargestBlock),
      .mask_token = keys.get<std::int64_t>("tokenizer.ggml.mask_token_id"),
      .drafts_from_anchor =
          keys.find<bool>("dflash.sample_from_anchor").value_or(config.markov.has_value())};
  config.taps = read_taps(keys, "dflash.target_layers", 1);
  config.has_confidence = keys.find<bool>("dflash.has_confidence_head").value_or(true);
  if (const auto tokens = keys.find<Metadata::Strings>("tokenizer.ggml.tokens")) {
    config.target_vocabulary = std::ssize(*tokens);
  }
  return config;
}

}  // namespace vlm::models::dspark
