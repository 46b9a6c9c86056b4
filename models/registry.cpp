#include "models/registry.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "loaders/text.h"
#include "models/common/vocabulary.h"
#include "models/deepseek/deepseek.h"
#include "models/glm5/glm5.h"
#include "models/glm5/vision/vision.h"
#include "models/kimi_linear/kimi_linear.h"
#include "models/llama/llama.h"
#include "models/minicpm_v/minicpm_v.h"
#include "models/minimax_m3/minimax_m3.h"
#include "models/qwen2/qwen2.h"
#include "models/qwen3/qwen3.h"
#include "models/qwen35/qwen35.h"
#include "models/smolvlm/smolvlm.h"

namespace vlm::models {
namespace {

constexpr std::array kVisionFamilies{&kGlm5Vision, &kResamplingMiniCpmV, &kMergingMiniCpmV,
                                     &kMiniMaxM3Vision, &kSmolVlm};
constexpr std::array kDecoderFamilies{&kDeepSeekV3, &kDeepSeekV32, &kGlm5,      &kGlm5Flash,
                                      &kKimiLinear, &kLlama,       &kMiniMaxM3, &kQwen2,
                                      &kQwen3,      &kQwen35};

bool belongs_to(const VisionFamily& family, const loaders::Checkpoint& checkpoint) {
  if (checkpoint.container() == loaders::Container::Gguf) {
    const auto architecture = checkpoint.metadata().get<std::string_view>("general.architecture");
    const auto& own = family.gguf_architectures;
    if (!own.empty() && std::ranges::count(own, architecture) == 0) return false;
    return std::ranges::all_of(family.markup_tokens, [&](std::string_view token) {
      return has_special_token(checkpoint.metadata(), token);
    });
  }
  const auto model_type = checkpoint.metadata().get<std::string_view>("model_type");
  return std::ranges::count(family.model_types, model_type) > 0;
}

}  // namespace

const DecoderFamily& find_decoder_family(const DecoderLayout& layout) {
  for (const DecoderFamily* family : kDecoderFamilies) {
    if (std::ranges::count(family->architectures, layout.architecture) > 0) return *family;
  }
  fail(ErrorCode::Unsupported, "{}: the architecture {} is not supported; use one of {}, {}",
       layout.config.source(), loaders::quote(layout.architecture),
       loaders::comma_list(kVisionFamilies, [](const auto* family) { return family->name; }),
       loaders::comma_list(kDecoderFamilies,
                           [](const auto* family) { return family->architectures.front(); }));
}

const VisionFamily* find_vision_family(const loaders::Checkpoint& checkpoint) {
  for (const VisionFamily* family : kVisionFamilies) {
    if (belongs_to(*family, checkpoint)) return family;
  }
  return nullptr;
}

}  // namespace vlm::models
