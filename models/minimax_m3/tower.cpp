#include "models/minimax_m3/tower.h"

#include <fmt/core.h>

#include <string>

#include "models/common/settings.h"
#include "models/common/tower_parts.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

// As published, and what transformers assumes where a file is silent.
constexpr Index kPatchSize = 14;
constexpr Index kMergeSide = 2;
constexpr float kEpsilon = 1e-5F;
constexpr float kRopeBase = 10000;
constexpr Index kLeastArea = Index{56} * 56;
constexpr Index kMostArea = Index{672} * 672;

// Far above any model's.
constexpr Index kMaxSide = 64;
constexpr Index kMaxArea = Index{1} << 26;

/// What the tensors do not tell.
struct Config {
  Index blocks, heads, patch_size, merge_side;
  float epsilon, rope_base;
  PixelStatistics pixels;
  Index least_area, most_area;
};

Config read_gguf(const Metadata& keys) {
  require_setting(keys, "clip.use_gelu", true);
  return {.blocks = read_count(keys, "clip.vision.block_count"),
          .heads = read_count(keys, "clip.vision.attention.head_count"),
          .patch_size = read_count(keys, "clip.vision.patch_size", kPatchSize, kMaxSide),
          .merge_side = read_count(keys, "clip.vision.spatial_merge_size", kMergeSide, kMaxSide),
          .epsilon = read_positive(keys, "clip.vision.attention.layer_norm_epsilon", kEpsilon),
          .rope_base = kRopeBase,
          .pixels = read_clip_statistics(keys, "clip.vision."),
          .least_area = read_count(keys, "clip.vision.image_min_pixels", kLeastArea, kMaxArea),
          .most_area = read_count(keys, "clip.vision.image_max_pixels", kMostArea, kMaxArea)};
}

Config read_safetensors(const Metadata& vision, const Metadata& processor) {
  using namespace std::string_view_literals;
  const Metadata merging = vision.find<Metadata>("img_token_compression_config").value_or(vision);
  const Metadata rope = vision.find<Metadata>("rope_parameters").value_or(vision);
  require_setting(vision, "hidden_act", "gelu"sv);
  require_setting(vision, "rope_mode", "3d"sv);
  require_setting(rope, "rope_type", "axial"sv);
  require_pixel_steps(processor, loaders::Filter::TorchBicubic);

  // The makers' size is a list, which their processor does not read.
  const Metadata size =
      processor.holds<Metadata>("size") ? processor.get<Metadata>("size") : Metadata();
  const auto area = [&](std::string_view key, std::string_view in_size, Index fallback) {
    return read_count(processor, key, read_count(size, in_size, fallback, kMaxArea), kMaxArea);
  };
  const Config config{.blocks = read_count(vision, "num_hidden_layers", 32),
                      .heads = read_count(vision, "num_attention_heads", 16),
                      .patch_size = read_count(vision, "patch_size", kPatchSize, kMaxSide),
                      .merge_side = read_count(merging, "spatial_merge_size", kMergeSide, kMaxSide),
                      .epsilon = read_positive(vision, "layer_norm_eps", kEpsilon),
                      .rope_base = read_positive(rope, "rope_theta", kRopeBase),
                      .pixels = read_clip_statistics(processor, ""),
                      .least_area = area("min_pixels", "shortest_edge", kLeastArea),
                      .most_area = area("max_pixels", "longest_edge", kMostArea)};
  require_patch_sizes(processor, config.patch_size, config.merge_side);
  return config;
}

/// The modules' names in one container. A number follows each of the last three.
struct Names {
  const char *patches, *first_norm, *blocks, *projector, *merger;
};
constexpr Names kGguf{"v.patch_embd", "v.pre_ln", "v.blk.", "mm.", "mm.merger.fc"};
constexpr Names kMakers{"vision_tower.vision_model.embeddings.patch_embedding",
                        "vision_tower.vision_model.pre_layrnorm",
                        "vision_tower.vision_model.encoder.layers.",
                        "multi_modal_projector.linear_", "patch_merge_mlp.linear_"};
constexpr Names kTransformers{"model.vision_tower.embeddings.proj",
                              "model.vision_tower.pre_layrnorm", "model.vision_tower.layers.",
                              "model.multi_modal_projector.linear_",
                              "model.multi_modal_projector.merge_linear_"};

const Names& names_in(const Binder& tensors) {
  if (tensors.is_gguf()) return kGguf;
  return tensors.has_any(kTransformers.blocks) ? kTransformers : kMakers;
}

GeluMlpWeights bind_mlp(Binder& tensors, const std::string& stem, Index outputs, Index inputs) {
  const Index hidden = tensors.length(stem + "1.weight", 2, 0);
  return {tensors.linear(stem + "1", hidden, inputs, Bias::Required),
          tensors.linear(stem + "2", outputs, hidden, Bias::Required)};
}

/// Time, rows and columns have a third of a head each. llama.cpp's converter permutes the rows of
/// the queries and the keys, so that each axis lies together.
PatchRope make_rope(const Binder& tensors, const Config& config, Index width) {
  const Index pairs = width / config.heads / 6;
  if (width % config.heads != 0 || pairs == 0) {
    fail_impossible(tensors.checkpoint().metadata(),
                    fmt::format("a tower {} wide cannot have {} heads of at least 6 values", width,
                                config.heads));
  }
  using enum PatchRope::Axis;
  return {{Time, Row, Column}, pairs, config.rope_base, tensors.is_gguf()};
}

}  // namespace

BoundMiniMaxTower bind_minimax_tower(const VisionSource& source) {
  Binder& tensors = source.tensors;
  const loaders::Checkpoint& checkpoint = tensors.checkpoint();
  const Config config = tensors.is_gguf()
                            ? read_gguf(checkpoint.metadata())
                            : read_safetensors(checkpoint.metadata().get<Metadata>("vision_config"),
                                               read_image_processor(checkpoint));
  const Names& names = names_in(tensors);
  const Index width = tensors.length(std::string(names.first_norm) + ".weight", 1, 0);
  const Index token_width = source.decoder_width;
  const Index side = config.merge_side;

  MiniMaxTowerWeights tower{
      .patch_size = config.patch_size,
      .heads = config.heads,
      .pixel_mean = config.pixels.mean,
      .pixel_deviation = config.pixels.deviation,
      .patch_kernels = bind_frame_kernels(tensors, std::string(names.patches) + ".weight", width,
                                          config.patch_size),
      .first_norm = tensors.layer_norm(names.first_norm, width, config.epsilon),
      .rope = make_rope(tensors, config, width),
      .projector = bind_mlp(tensors, names.projector, token_width, width),
      .merge_side = side,
      .merger = bind_mlp(tensors, names.merger, token_width, side * side * token_width)};
  const VitBlockNames modules = VitBlockNames::of(tensors);
  for (Index index = 0; index < config.blocks; ++index) {
    tower.blocks.push_back(bind_vit_block(tensors, fmt::format("{}{}.", names.blocks, index),
                                          modules, width, config.epsilon));
  }
  tower.blocks.resize(
      count_blocks_to_run(source.blocks, config.blocks, checkpoint.path().string()));
  return {std::move(tower), {config.patch_size * side, config.least_area, config.most_area}};
}

Index minimax_projector_width(const Binder& projector) {
  return projector.length(std::string(kGguf.merger) + "2.weight", 2, 0);
}

}  // namespace vlm::models
