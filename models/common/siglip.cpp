#include "models/common/siglip.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/common/settings.h"
#include "models/common/tower_parts.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

constexpr float kDefaultEpsilon = 1e-6F;
constexpr Index kColours = 3;

/// The modules' names in one container.
struct Names {
  std::string patches, positions, blocks, final_norm;

  std::string block(Index index) const { return fmt::format("{}.{}.", blocks, index); }
};

Names gguf_names() { return {"v.patch_embd", "v.position_embd", "v.blk", "v.post_ln"}; }

Names safetensors_names(const std::string& module) {
  return {module + ".embeddings.patch_embedding", module + ".embeddings.position_embedding",
          module + ".encoder.layers", module + ".post_layernorm"};
}

/// Older converters swap the names of the MLP's two layers, so the shapes decide.
void settle_mlp_names(const Binder& tensors, const std::string& block, VitBlockNames& names,
                      Index width) {
  const std::string matrix = block + names.widen + ".weight";
  if (tensors.length(matrix, 2, 1) != width) {
    std::swap(names.widen, names.narrow);
  } else if (tensors.length(matrix, 2, 0) == width) {
    fail_unsupported(tensors.checkpoint().metadata(),
                     "a square MLP, whose order a GGUF leaves open,");
  }
}

void check(const Metadata& source, const SiglipWeights& tower) {
  const Index width = tower.positions.cols;
  if (width % tower.heads != 0) {
    fail_impossible(source,
                    fmt::format("{} heads cannot share a tower {} wide", tower.heads, width));
  }
  if (position_side(tower) * position_side(tower) != tower.positions.rows) {
    fail_impossible(source,
                    fmt::format("the tower's {} positions are not a square", tower.positions.rows));
  }
  if (std::ranges::min(tower.pixel_deviation) <= 0) {
    fail_impossible(source, "the pixels' standard deviation is not above 0");
  }
}

}  // namespace

SiglipConfig read_gguf_siglip_config(const Metadata& projector) {
  if (!projector.find<bool>("clip.use_gelu").value_or(false)) {
    fail_unsupported(projector, "an activation other than GELU (clip.use_gelu is not set)");
  }
  return {
      .heads = read_count(projector, "clip.vision.attention.head_count"),
      .least_blocks = read_count(projector, "clip.vision.block_count"),
      .epsilon =
          read_positive(projector, "clip.vision.attention.layer_norm_epsilon", kDefaultEpsilon),
      .pixel_mean = read_channels(projector, "clip.vision.image_mean"),
      .pixel_deviation = read_channels(projector, "clip.vision.image_std"),
  };
}

SiglipConfig read_siglip_config(const Metadata& vision, std::string module, Index default_heads) {
  require_setting(vision, "hidden_act", std::string_view("gelu_pytorch_tanh"));
  return {
      .module = std::move(module),
      .heads = read_count(vision, "num_attention_heads", default_heads),
      .least_blocks = read_count(vision, "num_hidden_layers", 1),
      .epsilon = read_positive(vision, "layer_norm_eps", kDefaultEpsilon),
  };
}

void read_pixel_settings(const Metadata& processor, loaders::Filter filter, SiglipConfig& config) {
  require_pixel_steps(processor, filter);
  config.pixel_mean = read_channels(processor, "image_mean");
  config.pixel_deviation = read_channels(processor, "image_std");
}

SiglipWeights bind_siglip(Binder& tensors, const SiglipConfig& config,
                          std::optional<Index> blocks) {
  const Names names = tensors.is_gguf() ? gguf_names() : safetensors_names(config.module);
  const std::string kernel = names.patches + ".weight";
  const std::string table = names.positions + ".weight";
  const Index width = tensors.length(kernel, 4, 0);
  const Index patch = tensors.length(kernel, 4, 3);
  VitBlockNames modules = VitBlockNames::of(tensors);
  if (tensors.is_gguf()) settle_mlp_names(tensors, names.block(0), modules, width);

  SiglipWeights tower{
      .patch_size = patch,
      .heads = config.heads,
      .pixel_mean = config.pixel_mean,
      .pixel_deviation = config.pixel_deviation,
      .patch_embedding = LinearWeights{tensors.matrix(kernel, {width, kColours, patch, patch}),
                                       tensors.vector(names.patches + ".bias", width)},
      .positions = tensors.matrix(table, {tensors.length(table, 2, 0), width}),
      .final_norm = tensors.layer_norm(names.final_norm, width, config.epsilon),
  };
  check(tensors.checkpoint().metadata(), tower);

  const auto has_block = [&](Index index) {
    return index < config.least_blocks ||
           tensors.has(names.block(index) + modules.query + ".weight");
  };
  for (Index index = 0; has_block(index); ++index) {
    tower.blocks.push_back(
        bind_vit_block(tensors, names.block(index), modules, width, config.epsilon));
  }
  tower.blocks.resize(
      count_blocks_to_run(blocks, std::ssize(tower.blocks), tensors.checkpoint().path().string()));
  return tower;
}

Index position_side(const SiglipWeights& tower) {
  return std::lround(std::sqrt(static_cast<double>(tower.positions.rows)));
}

}  // namespace vlm::models
