#include "models/glm5/vision/config.h"

#include "models/common/settings.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

// What transformers assumes where a file is silent.
constexpr Index kBlocks = 24;
constexpr Index kHeads = 16;
constexpr Index kPatchSize = 14;
constexpr Index kMergeSide = 2;
constexpr float kEpsilon = 1e-5F;
constexpr float kSwigluLimit = 10;
constexpr float kRopeBase = 10000;
constexpr Index kLeastTokens = 16;
constexpr Index kMostTokens = 8000;

// Far above any model's, so that a canvas's area cannot overflow.
constexpr Index kMaxSide = 64;
constexpr Index kMaxTokens = 1 << 16;

GlmVisionConfig read_gguf(const Metadata& keys) {
  require_setting(keys, "clip.use_gelu", false);
  GlmVisionConfig config{
      .blocks = read_count(keys, "clip.vision.block_count"),
      .heads = read_count(keys, "clip.vision.attention.head_count"),
      .patch_size = read_count(keys, "clip.vision.patch_size", kPatchSize, kMaxSide),
      .merge_side = read_count(keys, "clip.vision.spatial_merge_size", kMergeSide, kMaxSide),
      .epsilon = read_positive(keys, "clip.vision.attention.layer_norm_epsilon", kEpsilon),
      // The second name is Unsloth's.
      .swiglu_limit = read_positive(keys, "clip.vision.swiglu_clamp",
                                    read_positive(keys, "clip.vision.swiglu_limit", kSwigluLimit)),
      .rope_base = kRopeBase,
  };
  config.pixels = read_clip_statistics(keys, "clip.vision.");
  const Index side = config.patch_size * config.merge_side;
  const auto read_tokens = [&](std::string_view key, Index fallback) {
    const Index area = side * side;
    return ceil_div(read_count(keys, key, fallback * area, kMaxTokens * area), area);
  };
  config.canvas = {side, read_tokens("clip.vision.image_min_pixels", kLeastTokens),
                   read_tokens("clip.vision.image_max_pixels", kMostTokens)};
  return config;
}

float read_rope_base(const Metadata& vision) {
  const auto rope = vision.find<Metadata>("rope_parameters");
  if (rope) require_setting(*rope, "rope_type", std::string_view("axial"));
  return read_positive(rope.value_or(vision), "rope_theta", kRopeBase);
}

GlmVisionConfig read_safetensors(const Metadata& vision, const Metadata& processor) {
  require_setting(vision, "hidden_act", std::string_view("silu"));
  GlmVisionConfig config{
      .blocks = read_count(vision, "depth", kBlocks),
      .heads = read_count(vision, "num_heads", kHeads),
      .patch_size = read_count(vision, "patch_size", kPatchSize, kMaxSide),
      .merge_side = read_count(vision, "spatial_merge_size", kMergeSide, kMaxSide),
      .epsilon = read_positive(vision, "rms_norm_eps", kEpsilon),
      .swiglu_limit = read_positive(vision, "swiglu_limit", kSwigluLimit),
      .rope_base = read_rope_base(vision),
  };

  require_pixel_steps(processor, loaders::Filter::Bicubic);
  require_setting(processor, "patch_expand_factor", 1.0);
  require_patch_sizes(processor, config.patch_size, config.merge_side);
  config.pixels = read_clip_statistics(processor, "");
  config.canvas = {config.patch_size * config.merge_side,
                   read_count(processor, "min_image_tokens", kLeastTokens, kMaxTokens),
                   read_count(processor, "max_image_tokens", kMostTokens, kMaxTokens)};
  return config;
}

}  // namespace

GlmVisionConfig read_glm_vision_config(const loaders::Checkpoint& checkpoint) {
  const Metadata& metadata = checkpoint.metadata();
  if (checkpoint.container() == loaders::Container::Gguf) return read_gguf(metadata);
  return read_safetensors(metadata.get<Metadata>("vision_config"),
                          read_image_processor(checkpoint));
}

}  // namespace vlm::models
