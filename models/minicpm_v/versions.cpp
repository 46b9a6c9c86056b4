#include "models/minicpm_v/versions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "loaders/text.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

constexpr auto kVersions = std::to_array<MiniCpmVersion>({
    {"minicpmv", "2.5", 2, "llama"},
    {"minicpmv", "2.6", 3, "qwen2"},
    {"minicpmo", "2.6", 4, "qwen2"},
    {"minicpmv", "4.0", 5, "llama"},
    {"minicpmv", "4.5", 6, "qwen3"},
    {"minicpmo", "4.5", 100045, "qwen3"},
});

std::string describe(const MiniCpmVersion& version) {
  return fmt::format("MiniCPM-{} {}", version.model_type == "minicpmo" ? 'o' : 'V', version.number);
}

[[noreturn]] void fail_version(const Metadata& source, std::string_view setting) {
  fail(ErrorCode::Unsupported, "{}: the MiniCPM with {} is not supported; use one of {}",
       source.source(), setting, loaders::comma_list(kVersions, describe));
}

/// Some checkpoints quote it. Those of 2.0 and the first of 2.5 have none.
std::string read_number(const Metadata& config) {
  if (config.holds<std::string_view>("version")) {
    return std::string(config.get<std::string_view>("version"));
  }
  if (const auto number = config.find<double>("version")) return fmt::format("{:.1f}", *number);
  return config.contains("vision_config") ? "2.5" : "2.0";
}

}  // namespace

const MiniCpmVersion& read_version(const Metadata& config) {
  const auto model_type = config.get<std::string_view>("model_type");
  const std::string number = read_number(config);
  const auto* found = std::ranges::find_if(kVersions, [&](const MiniCpmVersion& version) {
    return version.model_type == model_type && version.number == number;
  });
  if (found == kVersions.end()) fail_version(config, "version " + loaders::quote(number));
  return *found;
}

const MiniCpmVersion& read_gguf_version(const Metadata& projector) {
  // The first files, of 2.5, have no such key.
  const auto number = projector.find<std::int64_t>("clip.minicpmv_version").value_or(2);
  const auto* found = std::ranges::find(kVersions, number, &MiniCpmVersion::gguf_number);
  if (found == kVersions.end()) {
    fail_version(projector, fmt::format("clip.minicpmv_version = {}", number));
  }
  return *found;
}

}  // namespace vlm::models
