#pragma once

#include <memory>
#include <optional>

#include "models/layers/patch_mergers.h"
#include "models/layers/siglip_tower.h"
#include "models/minicpm_v/slicing.h"

namespace vlm::models {

/// How many patches make a token: after the final merger alone, and after both.
inline constexpr Index kMergedOnce = kCellPatches;
inline constexpr Index kMergedTwice = kCellPatches * kCellPatches;

struct MergingVisionParts {
  MiniCpmSlicing slicing;  ///< Its step and tokens are not used: they follow from the downsampling.
  Index downsample = kMergedTwice;  ///< For a request that does not say.
  bool has_canvas = false;          ///< See lay_on_canvas().
  SiglipWeights tower;
  Index blocks_before_merger = 0;
  std::optional<WindowMergerWeights> window_merger;  ///< A GGUF made for 4x lacks it.
  CellMlpWeights final_merger;
};

/// The sight of MiniCPM-V 4.6 and 4.7, which merge patches instead of resampling them.
std::unique_ptr<Vision> make_merging_vision(MergingVisionParts parts);

}  // namespace vlm::models
