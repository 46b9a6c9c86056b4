#include "models/generation_defaults.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "models/common/settings.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

struct SamplingKeys {
  std::string_view temperature, top_k, top_p, min_p, repeat_penalty;
};

constexpr SamplingKeys kGgufKeys{"general.sampling.temp", "general.sampling.top_k",
                                 "general.sampling.top_p", "general.sampling.min_p",
                                 "general.sampling.penalty_repeat"};
constexpr SamplingKeys kTransformersKeys{"temperature", "top_k", "top_p", "min_p",
                                         "repetition_penalty"};
constexpr SamplingKeys kOllamaKeys{"temperature", "top_k", "top_p", "min_p", "repeat_penalty"};

void read_number(const Metadata& source, std::string_view key, float most,
                 std::optional<float>& setting) {
  const std::optional<double> value = source.find<double>(key);
  if (!value) return;
  if (!(*value >= 0 && *value <= most))
    fail_impossible(source, fmt::format("{} cannot be {}", key, *value));
  setting = static_cast<float>(*value);
}

void read_sampling(const Metadata& source, const SamplingKeys& keys, GenerationDefaults& defaults) {
  read_number(source, keys.temperature, std::numeric_limits<float>::max(), defaults.temperature);
  read_number(source, keys.top_p, 1, defaults.top_p);
  read_number(source, keys.min_p, 1, defaults.min_p);
  if (source.contains(keys.repeat_penalty))
    defaults.repeat_penalty = read_positive(source, keys.repeat_penalty);
  // Files switch it off with 0 or -1.
  if (const auto top_k = source.find<std::int64_t>(keys.top_k)) {
    defaults.top_k = static_cast<int>(std::clamp<Index>(*top_k, 0, kMaxCount));
  }
}

void read_generation_config(const Metadata& config, GenerationDefaults& defaults) {
  const std::optional<float> family_temperature = defaults.temperature;
  const bool samples = config.find<bool>("do_sample").value_or(false);
  if (samples && !family_temperature) {  // What transformers then assumes.
    defaults.temperature = 1.0F;
    defaults.top_k = 50;
  }
  read_sampling(config, kTransformersKeys, defaults);
  if (!samples) defaults.temperature = family_temperature;
}

/// Ollama matches a stop as text, and its text includes control tokens, which ours does not.
void read_ollama_stops(const Metadata& parameters, GenerationDefaults& defaults) {
  const auto stops = parameters.find<Metadata::Strings>("stop").value_or(Metadata::Strings());
  for (const std::string_view stop : stops) {
    if (stop.empty()) continue;
    defaults.end_tokens.emplace_back(stop);
    defaults.stop_strings.emplace_back(stop);
  }
}

}  // namespace

GenerationDefaults read_generation_defaults(GenerationDefaults defaults,
                                            const loaders::Checkpoint& checkpoint,
                                            const loaders::ModelLocation& location) {
  if (checkpoint.container() == loaders::Container::Gguf) {
    read_sampling(checkpoint.metadata(), kGgufKeys, defaults);
  } else {
    read_generation_config(checkpoint.side_metadata("generation_config.json"), defaults);
  }
  read_sampling(location.parameters, kOllamaKeys, defaults);
  read_ollama_stops(location.parameters, defaults);
  defaults.system_prompt = location.system_prompt;
  return defaults;
}

}  // namespace vlm::models
