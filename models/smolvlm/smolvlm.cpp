#include "models/smolvlm/smolvlm.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "models/common/settings.h"
#include "models/common/siglip.h"
#include "models/common/siglip_vision.h"
#include "models/layers/pixel_shuffle.h"
#include "models/smolvlm/tiling.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

constexpr std::array<std::string_view, 2> kModelTypes{"idefics3", "smolvlm"};
constexpr std::array<std::string_view, 2> kMarkupTokens{"<fake_token_around_image>",
                                                        SmolVlmTiling().placeholder};

constexpr Index kDefaultShuffle = 2;
constexpr Index kDefaultTilesASide = 4;
constexpr Index kMaxEdge = 4096;  // transformers would shrink the image again past this.

struct Settings {
  SiglipConfig tower;
  SmolVlmTiling tiling;
  Index shuffle = 0;
  std::string projection;
};

Index read_longest_edge(const Metadata& config, std::string_view key, Index tile) {
  const Index most = std::min(SmolVlmTiling::kMostTilesASide * tile, kMaxEdge);
  return read_count(config, key, kDefaultTilesASide * tile, most);
}

Settings read_gguf_settings(const Metadata& projector) {
  const Index tile = read_count(projector, "clip.vision.image_size", {}, kMaxEdge);
  return {
      .tower = read_gguf_siglip_config(projector),
      .tiling = {tile, read_longest_edge(projector, "clip.vision.preproc_image_size", tile)},
      .shuffle = read_count(projector, "clip.vision.projector.scale_factor", kDefaultShuffle),
      .projection = "mm.model.fc",
  };
}

Settings read_safetensors_settings(const loaders::Checkpoint& checkpoint) {
  const Metadata& config = checkpoint.metadata();
  const Metadata processor = read_image_processor(checkpoint);
  const std::string prefix = checkpoint.is_mlx() ? "" : "model.";

  SiglipConfig tower =
      read_siglip_config(config.get<Metadata>("vision_config"), prefix + "vision_model", 16);
  read_pixel_settings(processor, loaders::Filter::Lanczos, tower);
  const Index tile =
      read_count(processor.get<Metadata>("max_image_size"), "longest_edge", {}, kMaxEdge);
  return {
      .tower = tower,
      .tiling = {.tile = tile,
                 .longest_edge =
                     read_longest_edge(processor.get<Metadata>("size"), "longest_edge", tile),
                 .splits = processor.find<bool>("do_image_splitting").value_or(true)},
      .shuffle = read_count(config, "scale_factor", kDefaultShuffle),
      .projection = prefix + "connector.modality_projection.proj",
  };
}

std::unique_ptr<Vision> bind(const VisionSource& source) {
  Binder& tensors = source.tensors;
  const Metadata& config = tensors.checkpoint().metadata();
  auto [tower_config, tiling, shuffle, module] =
      tensors.is_gguf() ? read_gguf_settings(config)
                        : read_safetensors_settings(tensors.checkpoint());
  SiglipWeights tower = bind_siglip(tensors, tower_config, source.blocks);

  const Index side = tiling.tile / tower.patch_size;
  if (side != position_side(tower) || side % shuffle != 0) {
    fail_impossible(
        config,
        fmt::format(
            "a tile of {} patches a side does not suit {} positions a side and a shuffle of {}",
            side, position_side(tower), shuffle));
  }
  tiling.tokens = (side / shuffle) * (side / shuffle);
  const Index joined_width = tower.positions.cols * shuffle * shuffle;
  LinearWeights projection = tensors.linear(module, source.decoder_width, joined_width, Bias::None);
  return std::make_unique<SiglipVision<SmolVlmTiling, PixelShuffle>>(
      tiling, std::move(tower),
      [square = shuffle, weights = std::move(projection)](kernels::Compute& compute) {
        return std::make_unique<PixelShuffle>(compute, square, weights);
      });
}

/// A GGUF has room for one end token, and some name another than the template's.
GenerationDefaults defaults(const DecoderLayout& /*decoder*/) {
  return {.end_tokens = {"<end_of_utterance>"}};
}

DecoderLayout find_decoder(const Metadata& config) {
  const auto text = config.get<Metadata>("text_config");
  return {text.find<std::string_view>("model_type").value_or("llama"), text, "model.text_model"};
}

Index projector_width(const Binder& projector) {
  return projector.length("mm.model.fc.weight", 2, 0);
}

constexpr std::array<std::string_view, 1> kProjectorTypes{"idefics3"};

}  // namespace

constinit const VisionFamily kSmolVlm{
    .name = "SmolVLM",
    .image_marker = SmolVlmTiling().placeholder,
    .defaults = defaults,
    .bind = bind,
    .model_types = kModelTypes,
    .find_decoder = find_decoder,
    .markup_tokens = kMarkupTokens,
    .projector_types = kProjectorTypes,
    .projector_width = projector_width,
};

}  // namespace vlm::models
