#include "models/dspark/config.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "loaders/text.h"
#include "models/common/settings.h"

namespace vlm::models::dspark {
namespace {

using loaders::Metadata;

bool has_part(std::string_view name, std::string_view part) {
  return name.find(part) != std::string_view::npos;
}

/// A part of a tensor's name, in either container, and what it gives away. The first match counts.
constexpr auto kForeignTensors = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"mask_embd", "a Mistral Large 4 drafter"},
    {"mtp_dspark.", "a Mistral Large 4 drafter"},
    {"mtp.", "a DeepSeek-V4 drafter"},
    {"attn_q_a.", "a DeepSeek-V4 drafter"},
    {"selector", "a DFlash2 drafter"},
    {"post_feedforward_layernorm", "a Gemma 4 drafter"},
    {"post_ffw_norm", "a Gemma 4 drafter"},
    {"sink", "a drafter with attention sinks"},
});

/// The same for a part of an architecture's name.
constexpr auto kForeignArchitectures =
    std::to_array<std::pair<std::string_view, std::string_view>>({
        {"deepseek", "a DeepSeek-V4 drafter"},
        {"dflash2", "a DFlash2 drafter"},
        {"gemma", "a Gemma 4 drafter"},
        {"mistrallarge", "a Mistral Large 4 drafter"},
        {"dflash-draft", "a drafter in ik_llama.cpp's own layout"},
    });

constexpr auto kArchitectures = std::to_array<std::string_view>(
    {"dflash", "DFlashDraftModel", "DFlashSpeculator", "DSparkDraftModel", "DSparkSpeculator",
     "Lfm2DSparkDraftModel", "LingDSparkModel", "Qwen3DSparkModel", kMiniMaxArchitecture});

[[noreturn]] void fail_variant(const Binder& tensors, std::string_view variant) {
  fail(ErrorCode::Unsupported, "{} is {}, which is not supported; use --draft lookup",
       tensors.checkpoint().path().string(), variant);
}

std::string_view read_architecture(const Binder& tensors) {
  const Metadata& keys = tensors.checkpoint().metadata();
  if (tensors.is_gguf()) return keys.get<std::string_view>("general.architecture");
  const auto names = keys.find<Metadata::Strings>("architectures").value_or(Metadata::Strings());
  return names.empty() ? "" : names.front();
}

void check_variant(const Binder& tensors, std::string_view architecture) {
  const loaders::Checkpoint& checkpoint = tensors.checkpoint();
  const std::string lower = loaders::lower_case(architecture);
  if (!has_part(lower, "dspark") && !has_part(lower, "dflash")) {
    fail(ErrorCode::InvalidArgument,
         "{} is no drafter, as its architecture is {}; give --draft a DSpark or DFlash checkpoint",
         checkpoint.path().string(), loaders::quote(architecture));
  }
  for (const auto& [part, variant] : kForeignArchitectures) {
    if (has_part(lower, part)) fail_variant(tensors, variant);
  }
  for (const auto& [part, variant] : kForeignTensors) {
    for (const loaders::Tensor& tensor : checkpoint.tensors()) {
      if (has_part(tensor.name, part)) fail_variant(tensors, variant);
    }
  }
  if (checkpoint.side_file("mask_embedding.pt")) {
    fail_variant(tensors, "a drafter with a mask_embedding.pt");
  }
  if (std::ranges::count(kArchitectures, architecture) == 0) {
    fail_variant(tensors, "a drafter of the architecture " + loaders::quote(architecture));
  }
}

}  // namespace

Config read_config(const Binder& tensors) {
  const std::string_view architecture = read_architecture(tensors);
  check_variant(tensors, architecture);
  Config config =
      tensors.is_gguf() ? read_gguf_config(tensors) : read_config_json(tensors, architecture);
  const Metadata& keys = tensors.checkpoint().metadata();
  if (config.heads % config.key_value_heads != 0) {
    fail_impossible(keys, fmt::format("{} query heads cannot share {} key-value heads",
                                      config.heads, config.key_value_heads));
  }
  if (config.block.drafts() < 1) fail_impossible(keys, "its block has no room for a draft");
  return config;
}

std::vector<Index> read_taps(const Metadata& config, std::string_view key, Index first_layer) {
  std::vector<Index> taps;
  for (const Index number : config.get<Metadata::Integers>(key)) {
    if (number < first_layer - 1) fail_impossible(config, fmt::format("{} has {}", key, number));
    taps.push_back(number - first_layer);
  }
  if (taps.empty() || std::ssize(taps) > kMostLayers) {
    fail_impossible(config, fmt::format("{} must list from 1 to {} layers", key, kMostLayers));
  }
  return taps;
}

kernels::Gating read_gating(const Metadata& config, std::string_view activation) {
  if (activation == "silu") return {};
  if (activation != "swigluoai") {
    fail_unsupported(config, "the activation " + loaders::quote(activation));
  }
  return {.limit = read_positive(config, "swiglu_limit", 7),
          .slope = read_positive(config, "swiglu_alpha", 1.702F),
          .shift = 1};
}

}  // namespace vlm::models::dspark
