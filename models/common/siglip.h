#pragma once

#include <array>
#include <optional>
#include <string>

#include "loaders/image/resize.h"
#include "models/common/binder.h"
#include "models/common/settings.h"
#include "models/layers/siglip_tower.h"

namespace vlm::models {

/// What a tower's tensors do not tell.
struct SiglipConfig {
  std::string module;  ///< Its name in safetensors.
  Index heads = 0;
  Index least_blocks = 1;  ///< Files understate the count, so the tensors have the last word.
  float epsilon = 0;
  std::array<float, 3> pixel_mean = kHalves, pixel_deviation = kHalves;
};

SiglipConfig read_gguf_siglip_config(const loaders::Metadata& projector);

/// From config.json's vision_config. Pixels are mapped to [-1, 1].
SiglipConfig read_siglip_config(const loaders::Metadata& vision, std::string module,
                                Index default_heads);

/// Takes the pixels' mean and deviation from one of transformers' image processors, and refuses
/// one that does not resize with `filter`, rescale and normalize.
void read_pixel_settings(const loaders::Metadata& processor, loaders::Filter filter,
                         SiglipConfig& config);

/// `blocks` keeps only that many.
SiglipWeights bind_siglip(Binder& tensors, const SiglipConfig& config, std::optional<Index> blocks);

/// The number of positions along each side of the tower's table.
Index position_side(const SiglipWeights& tower);

}  // namespace vlm::models
