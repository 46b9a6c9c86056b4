#include "models/common/rope.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "loaders/text.h"
#include "models/common/settings.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

constexpr float kDefaultBase = 10000;

/// In float, as transformers has them: far along a prompt, the last bit moves the angle.
std::vector<float> unscaled(float base, Index head_size) {
  std::vector<float> frequencies;
  for (Index value = 0; value < head_size; value += 2) {
    frequencies.push_back(
        1 / std::pow(base, static_cast<float>(value) / static_cast<float>(head_size)));
  }
  return frequencies;
}

void slow_down(std::vector<float>& frequencies, float factor) {
  for (float& frequency : frequencies) frequency /= factor;
}

/// Llama 3.1 slows the long waves, keeps the short ones and blends those between.
void scale_as_llama3(std::vector<float>& frequencies, const Metadata& rope) {
  const float factor = read_positive(rope, "factor");
  const float low = read_positive(rope, "low_freq_factor");
  const float high = read_positive(rope, "high_freq_factor");
  const auto context = static_cast<float>(read_count(rope, "original_max_position_embeddings"));
  for (float& frequency : frequencies) {
    const float turns = context * frequency / (2 * std::numbers::pi_v<float>);
    const float kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    frequency = (1 - kept) * frequency / factor + kept * frequency;
  }
}

[[noreturn]] void fail_scaling(const Metadata& config, std::string_view type) {
  fail_unsupported(config, "RoPE scaling of type " + loaders::quote(type));
}

std::vector<float> from_config_json(const Metadata& config, Index head_size) {
  // transformers 5 renamed the object, and moved the base into it.
  const auto rope = config.find<Metadata>("rope_scaling")
                        .value_or(config.find<Metadata>("rope_parameters").value_or(Metadata()));
  require_setting(config, "partial_rotary_factor", 1.0);
  require_setting(rope, "partial_rotary_factor", 1.0);
  const auto parameters = config.find<Metadata>("rope_parameters").value_or(rope);
  const float base =
      read_positive(parameters, "rope_theta", read_positive(config, "rope_theta", kDefaultBase));
  std::vector<float> frequencies = unscaled(base, head_size);

  const auto old_type = rope.find<std::string_view>("type").value_or("default");
  const auto type = rope.find<std::string_view>("rope_type").value_or(old_type);
  if (type == "linear") {
    slow_down(frequencies, read_positive(rope, "factor"));
  } else if (type == "llama3") {
    scale_as_llama3(frequencies, rope);
  } else if (type != "default") {
    fail_scaling(config, type);
  }
  return frequencies;
}

std::vector<float> from_gguf(Binder& tensors, const DecoderLayout& layout, Index head_size) {
  const Metadata& config = layout.config;
  const auto key = [&](std::string_view name) {
    return fmt::format("{}.rope.{}", layout.architecture, name);
  };
  const auto type = config.find<std::string_view>(key("scaling.type")).value_or("linear");
  if (type != "linear" && type != "none") fail_scaling(config, type);
  require_setting(config, key("dimension_count"), static_cast<double>(head_size));
  require_setting(config, key("scaling.attn_factor"), 1.0);

  std::vector<float> frequencies =
      unscaled(read_positive(config, key("freq_base"), kDefaultBase), head_size);
  if (type == "linear") {
    const float old_factor = read_positive(config, key("scale_linear"), 1);
    slow_down(frequencies, read_positive(config, key("scaling.factor"), old_factor));
  }
  // The converter turns Llama 3's rule into a divisor for each pair.
  if (tensors.has("rope_freqs.weight")) {
    const std::vector<float> divisors =
        tensors.as(TensorRole::MlaProjection).vector("rope_freqs.weight", head_size / 2);
    if (!std::ranges::all_of(divisors, [](float divisor) { return divisor > 0; })) {
      fail_impossible(config, "rope_freqs.weight has a value that is not above 0");
    }
    std::ranges::transform(frequencies, divisors, frequencies.begin(), std::divides());
  }
  return frequencies;
}

}  // namespace

std::vector<float> read_rope_frequencies(Binder& tensors, const DecoderLayout& layout,
                                         Index head_size) {
  return tensors.is_gguf() ? from_gguf(tensors, layout, head_size)
                           : from_config_json(layout.config, head_size);
}

}  // namespace vlm::models
