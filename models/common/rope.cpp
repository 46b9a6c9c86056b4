#include "models/common/rope.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <optional>
#include <vector>

#include "loaders/text.h"
#include "models/common/lost_rope.h"
#include "models/common/settings.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

constexpr float kDefaultBase = 10000;

/// In float, as transformers has them: far along a prompt, the last bit moves the angle.
std::vector<float> unscaled(float base, Index turned) {
  std::vector<float> frequencies;
  for (Index value = 0; value < turned; value += 2) {
    frequencies.push_back(1 /
                          std::pow(base, static_cast<float>(value) / static_cast<float>(turned)));
  }
  return frequencies;
}

void slow_down(Rope& rope, float factor) {
  for (float& frequency : rope.frequencies) frequency /= factor;
}

void slow_down(Rope& rope, const std::vector<float>& divisors, const Metadata& config,
               std::string_view name) {
  if (divisors.size() != rope.frequencies.size() ||
      !std::ranges::all_of(divisors, [](float divisor) { return divisor > 0; })) {
    fail_impossible(config,
                    fmt::format("{} is not {} numbers above 0", name, rope.frequencies.size()));
  }
  std::ranges::transform(rope.frequencies, divisors, rope.frequencies.begin(), std::divides());
}

/// Keeps a share of a frequency, and slows the rest.
float blend(float frequency, float kept, float factor) {
  return (1 - kept) * frequency / factor + kept * frequency;
}

/// Llama 3.1 slows the long waves, keeps the short ones and blends those between.
void scale_as_llama3(Rope& rope, const Metadata& scaling) {
  const float factor = read_positive(scaling, "factor");
  const float low = read_positive(scaling, "low_freq_factor");
  const float high = read_positive(scaling, "high_freq_factor");
  const auto context = static_cast<float>(read_count(scaling, "original_max_position_embeddings"));
  for (float& frequency : rope.frequencies) {
    const float turns = context * frequency / (2 * std::numbers::pi_v<float>);
    const float kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    frequency = blend(frequency, kept, factor);
  }
}

/// YaRN does likewise, but blends by the pair's index, and sharpens attention.
struct Yarn {
  float factor;
  Index trained_context;
  float fast_turns, slow_turns;  ///< In that context, of the pairs where the blend starts and ends.
  bool whole_pairs;

  float sharpening(float weight) const {
    return factor <= 1 ? 1 : 0.1F * weight * std::log(factor) + 1;
  }

  void scale(Rope& rope, float base, const Metadata& config) const {
    if (base <= 1) fail_impossible(config, "YaRN needs a RoPE base above 1");
    const auto pairs = static_cast<double>(rope.frequencies.size());
    const auto pair_that_makes = [&](double turns) {
      const double wavelength = static_cast<double>(trained_context) / turns;
      return pairs * std::log(wavelength / (2 * std::numbers::pi)) / std::log(double{base});
    };
    const double fast = pair_that_makes(fast_turns);
    const double slow = pair_that_makes(slow_turns);
    const double first = std::max(whole_pairs ? std::floor(fast) : fast, 0.0);
    const double last = std::min(whole_pairs ? std::ceil(slow) : slow, 2 * pairs - 1);
    const double span = last == first ? 0.001 : last - first;
    for (double pair = 0; float& frequency : rope.frequencies) {
      const double slowed = std::clamp((pair++ - first) / span, 0.0, 1.0);
      frequency = blend(frequency, static_cast<float>(1 - slowed), factor);
    }
  }
};

/// transformers takes 0 for a weight that is not given.
std::optional<float> find_weight(const Metadata& config, std::string_view key) {
  if (config.find<double>(key).value_or(0) == 0) return std::nullopt;
  return read_positive(config, key);
}

void scale_as_yarn(ScaledRope& scaled, const Metadata& scaling, float base, Index context) {
  const Index trained = read_count(scaling, "original_max_position_embeddings", context);
  const float stretch = static_cast<float>(context) / static_cast<float>(trained);
  const Yarn yarn{read_positive(scaling, "factor", stretch), trained,
                  find_weight(scaling, "beta_fast").value_or(32),
                  find_weight(scaling, "beta_slow").value_or(1),
                  scaling.find<bool>("truncate").value_or(true)};
  yarn.scale(scaled.rope, base, scaling);
  const std::optional<float> turned = find_weight(scaling, "mscale");
  const std::optional<float> all = find_weight(scaling, "mscale_all_dim");
  scaled.rope.attention_factor = read_positive(
      scaling, "attention_factor",
      turned && all ? yarn.sharpening(*turned) / yarn.sharpening(*all) : yarn.sharpening(1));
  if (all) scaled.latent_score_factor = yarn.sharpening(*all) * yarn.sharpening(*all);
}

/// LongRoPE changes its divisors once a sequence outgrows the trained context, which would void
/// the cached keys. So it runs only where that never matters.
void scale_as_longrope(Rope& rope, const std::vector<float>& divisors,
                       const std::vector<float>& long_divisors, bool outgrows,
                       const Metadata& config) {
  if (outgrows && divisors != long_divisors) {
    fail_unsupported(config, "longrope whose factors change within the context");
  }
  slow_down(rope, divisors, config, "longrope's list of factors");
}

void scale_as_longrope(Rope& rope, const Metadata& scaling, const Metadata& config, Index context) {
  constexpr std::string_view kTrained = "original_max_position_embeddings";
  const Index trained = read_count(config, kTrained, read_count(scaling, kTrained, context));
  const auto list = [&](std::string_view key) {
    const auto numbers = scaling.get<Metadata::Numbers>(key);
    return std::vector<float>(numbers.begin(), numbers.end());
  };
  scale_as_longrope(rope, list("short_factor"), list("long_factor"), context > trained, scaling);
  const auto length = static_cast<float>(trained);
  const float factor = read_positive(scaling, "factor", static_cast<float>(context) / length);
  rope.attention_factor =
      read_positive(scaling, "attention_factor",
                    factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(length)));
}

[[noreturn]] void fail_scaling(const Metadata& config, std::string_view type) {
  fail_unsupported(config, "RoPE scaling of type " + loaders::quote(type));
}

ScaledRope from_config_json(const Metadata& config, Index turned, Index context) {
  const Metadata scaling = rope_parameters(config);
  // transformers 5 moved the base into that object.
  const float base = read_positive(config.find<Metadata>("rope_parameters").value_or(scaling),
                                   "rope_theta", read_positive(config, "rope_theta", kDefaultBase));
  ScaledRope scaled{{unscaled(base, turned)}};

  const auto old_type = scaling.find<std::string_view>("type").value_or("default");
  const auto type = scaling.find<std::string_view>("rope_type").value_or(old_type);
  if (type == "linear") {
    slow_down(scaled.rope, read_positive(scaling, "factor"));
  } else if (type == "llama3") {
    scale_as_llama3(scaled.rope, scaling);
  } else if (type == "yarn") {
    scale_as_yarn(scaled, scaling, base, context);
  } else if (type == "longrope") {
    scale_as_longrope(scaled.rope, scaling, config, context);
  } else if (type != "default") {
    fail_scaling(config, type);
  }
  return scaled;
}

ScaledRope from_gguf(Binder tensors, const DecoderLayout& layout, Index turned, Index context) {
  const Metadata& config = layout.config;
  const auto key = [&](std::string_view name) {
    return fmt::format("{}.rope.{}", layout.architecture, name);
  };
  const auto divisors = [&](const std::string& name) { return tensors.vector(name, turned / 2); };
  require_setting(config, key("dimension_count"), static_cast<double>(turned));
  const float base = read_positive(config, key("freq_base"), kDefaultBase);
  const auto trained = [&] {
    return read_count(config, key("scaling.original_context_length"), context);
  };
  ScaledRope scaled{{unscaled(base, turned)}};
  Rope& rope = scaled.rope;

  const auto type = config.find<std::string_view>(key("scaling.type")).value_or("linear");
  if (type == "linear") {
    const float old_factor = read_positive(config, key("scale_linear"), 1);
    slow_down(rope, read_positive(config, key("scaling.factor"), old_factor));
  } else if (type == "yarn") {
    require_setting(config, key("scaling.yarn_ext_factor"), 1.0);
    const Yarn yarn{read_positive(config, key("scaling.factor")), trained(),
                    read_positive(config, key("scaling.yarn_beta_fast"), 32),
                    read_positive(config, key("scaling.yarn_beta_slow"), 1),
                    config.find<bool>(key("scaling.yarn_truncate")).value_or(true)};
    yarn.scale(rope, base, config);
    // This is a tenth of mscale_all_dim. mscale is not stored, and published models have them
    // equal.
    const std::optional<float> all = find_weight(config, key("scaling.yarn_log_multiplier"));
    rope.attention_factor =
        read_positive(config, key("scaling.yarn_attn_factor"), all ? 1 : yarn.sharpening(1));
    if (all) scaled.latent_score_factor = yarn.sharpening(10 * *all) * yarn.sharpening(10 * *all);
  } else if (type != "none" && type != "longrope") {
    fail_scaling(config, type);
  }
  rope.attention_factor *= read_positive(config, key("scaling.attn_factor"), 1);

  // The converter turns Llama 3's rule into a divisor for each pair.
  if (const std::string llama3 = "rope_freqs.weight"; tensors.has(llama3)) {
    slow_down(rope, divisors(llama3), config, llama3);
  }
  const std::string name = "rope_factors_short.weight";
  if (const auto lost = lost_rope_factors(config); !lost.empty() && !tensors.has(name)) {
    slow_down(rope, lost, config, name);
  } else if (type == "longrope" || tensors.has(name)) {
    const std::vector<float> short_divisors = divisors(name);
    scale_as_longrope(rope, short_divisors, divisors("rope_factors_long.weight"),
                      context > trained(), config);
  }
  return scaled;
}

}  // namespace

ScaledRope read_rope(const Binder& tensors, const DecoderLayout& layout, Index turned,
                     Rope::Pairing pairing, Index context) {
  if (turned % 2 != 0) {
    fail_impossible(layout.config,
                    fmt::format("{} values of a head cannot be turned in pairs", turned));
  }
  ScaledRope scaled =
      tensors.is_gguf() ? from_gguf(tensors.as(TensorRole::MlaProjection), layout, turned, context)
                        : from_config_json(layout.config, turned, context);
  scaled.rope.pairing = pairing;
  return scaled;
}

Metadata rope_parameters(const Metadata& config) {
  return config.find<Metadata>("rope_scaling")
      .value_or(config.find<Metadata>("rope_parameters").value_or(Metadata()));
}

}  // namespace vlm::models
