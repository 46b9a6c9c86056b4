#include "models/qwen35/shape.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>

#include "loaders/text.h"
#include "models/common/rope.h"
#include "models/common/settings.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

constexpr Index kMaxHeadSize = 1024;
constexpr Index kMaxHeads = 1 << 16;
constexpr Index kDefaultInterval = 4;

std::array<Index, 3> read_sections(const Metadata& config, std::string_view key) {
  const auto sections = config.find<Metadata::Integers>(key);
  if (!sections) return {11, 11, 10};
  if (sections->size() < 3 || std::ranges::min(*sections) < 0) {
    fail_impossible(config, fmt::format("{} is not three counts", key));
  }
  return {(*sections)[0], (*sections)[1], (*sections)[2]};
}

Qwen35Shape read_gguf(const DecoderLayout& layout) {
  const Metadata& config = layout.config;
  const auto key = [&](std::string_view name) {
    return fmt::format("{}.{}", layout.architecture, name);
  };
  const auto count = [&](std::string_view name, Index most = kMaxCount) {
    return read_count(config, key(name), {}, most);
  };
  require_setting(config, key("pooling_type"), 0.0);

  Qwen35Shape shape;
  const Index blocks = count("block_count");
  shape.mtp_layers = read_size(config, key("nextn_predict_layers"), 0, blocks - 1);
  shape.layers = blocks - shape.mtp_layers;
  if (const auto flags = config.find<Metadata::Integers>(key("attention.recurrent_layers"))) {
    for (const std::int64_t is_recurrent : *flags) shape.attending.push_back(is_recurrent == 0);
  }
  shape.attention_interval = read_count(config, key("full_attention_interval"), kDefaultInterval);
  shape.width = count("embedding_length");
  shape.context = count("context_length");
  shape.epsilon = read_positive(config, key("attention.layer_norm_rms_epsilon"));
  shape.attention = {.heads = count("attention.head_count", kMaxHeads),
                     .key_value_heads = count("attention.head_count_kv"),
                     .head_size = count("attention.key_length", kMaxHeadSize),
                     .turned = count("rope.dimension_count"),
                     .sections = read_sections(config, key("rope.dimension_sections"))};
  const Index value_heads = count("ssm.time_step_rank", kMaxHeads);
  shape.delta_rule = {
      .key_heads = count("ssm.group_count"),
      .value_heads = value_heads,
      .key_size = count("ssm.state_size", kMaxHeadSize),
      .value_size = ceil_div(count("ssm.inner_size", value_heads * kMaxHeadSize), value_heads),
      .taps = count("ssm.conv_kernel")};
  if (layout.architecture == "qwen35") {
    shape.hidden_width = count("feed_forward_length");
    return shape;
  }
  shape.hidden_width = count("expert_feed_forward_length");
  shape.experts = {count("expert_count"), count("expert_used_count"),
                   count("expert_shared_feed_forward_length")};
  return shape;
}

std::vector<bool> read_layer_types(const Metadata& config) {
  std::vector<bool> attending;
  for (const std::string_view type :
       config.find<Metadata::Strings>("layer_types").value_or(Metadata::Strings())) {
    if (type != "full_attention" && type != "linear_attention") {
      fail_unsupported(config, "a layer of type " + loaders::quote(type));
    }
    attending.push_back(type == "full_attention");
  }
  return attending;
}

/// The fallbacks are transformers', which leaves them out of a nested configuration.
Qwen35Shape read_config_json(const DecoderLayout& layout) {
  const Metadata& config = layout.config;
  const bool has_experts = layout.architecture == "qwen3_5_moe_text";
  require_setting(config, "hidden_act", std::string_view("silu"));
  require_setting(config, "attn_output_gate", true);

  Qwen35Shape shape;
  shape.layers = read_count(config, "num_hidden_layers", has_experts ? 40 : 32);
  shape.attending = read_layer_types(config);
  shape.attention_interval = read_count(config, "full_attention_interval", kDefaultInterval);
  shape.width = read_count(config, "hidden_size", has_experts ? 2048 : 4096);
  shape.context = read_count(config, "max_position_embeddings", 32768);
  shape.epsilon = read_positive(config, "rms_norm_eps", 1e-6F);

  const Metadata rope = rope_parameters(config);
  const Index head_size = read_count(config, "head_dim", 256, kMaxHeadSize);
  const double part = rope.find<double>("partial_rotary_factor")
                          .value_or(config.find<double>("partial_rotary_factor").value_or(0.25));
  shape.attention = {
      .heads = read_count(config, "num_attention_heads", 16, kMaxHeads),
      .key_value_heads = read_count(config, "num_key_value_heads", has_experts ? 2 : 4),
      .head_size = head_size,
      .turned = static_cast<Index>(static_cast<double>(head_size) * std::clamp(part, 0.0, 2.0)),
      .sections = read_sections(rope, "mrope_section")};
  shape.delta_rule = {.key_heads = read_count(config, "linear_num_key_heads", 16),
                      .value_heads = read_count(config, "linear_num_value_heads", 32, kMaxHeads),
                      .key_size = read_count(config, "linear_key_head_dim", 128, kMaxHeadSize),
                      .value_size = read_count(config, "linear_value_head_dim", 128, kMaxHeadSize),
                      .taps = read_count(config, "linear_conv_kernel_dim", 4)};
  if (!has_experts) {
    shape.hidden_width = read_count(config, "intermediate_size", 12288);
    return shape;
  }
  shape.hidden_width = read_count(config, "moe_intermediate_size", 512);
  shape.experts = {read_count(config, "num_experts", 256),
                   read_count(config, "num_experts_per_tok", 8),
                   read_count(config, "shared_expert_intermediate_size", 512)};
  return shape;
}

void check(const Metadata& config, const Qwen35Shape& shape) {
  const auto& [heads, key_value_heads, head_size, turned, sections] = shape.attention;
  check_head_groups(config, heads, key_value_heads);
  check_turned(config, turned, head_size);
  if (shape.delta_rule.value_heads % shape.delta_rule.key_heads != 0) {
    fail_impossible(config, fmt::format("a delta rule's {} value heads cannot share {} key heads",
                                        shape.delta_rule.value_heads, shape.delta_rule.key_heads));
  }
  if (!shape.attending.empty() && std::ssize(shape.attending) != shape.layers + shape.mtp_layers) {
    fail_impossible(config, fmt::format("{} layers have {} types", shape.layers + shape.mtp_layers,
                                        shape.attending.size()));
  }
}

}  // namespace

Qwen35Shape read_qwen35_shape(const DecoderLayout& layout, bool is_gguf) {
  Qwen35Shape shape = is_gguf ? read_gguf(layout) : read_config_json(layout);
  check(layout.config, shape);
  return shape;
}

}  // namespace vlm::models
