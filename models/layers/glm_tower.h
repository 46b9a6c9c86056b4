#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "models/layers/patch_grid.h"
#include "models/layers/swiglu.h"
#include "models/layers/weights.h"

namespace vlm::models {

struct GlmBlockWeights {
  RmsNormWeights attention_norm;
  LinearWeights query_key_value;
  RmsNormWeights query_norm, key_norm;  ///< Of one head, whose size is a multiple of 4.
  LinearWeights output;
  RmsNormWeights mlp_norm;
  SwigluWeights mlp;
};

/// mlp(gelu(norm(projection(downsample(square))))), for each square of patches.
struct GlmMergerWeights {
  Index side = 0;
  LinearWeights downsample;  ///< Columns in the order channel, y, x.
  LinearWeights projection;
  LayerNormWeights norm;
  SwigluWeights mlp;
};

struct GlmTowerWeights {
  Index patch_size = 0;
  std::array<float, 3> pixel_mean{}, pixel_deviation{};  ///< Of values scaled to [0, 1].
  std::vector<kernels::WeightMatrix> patch_kernels;      ///< See pack_still_embedding().
  std::vector<float> patch_bias;
  float rope_base = 0;
  std::vector<GlmBlockWeights> blocks;  ///< At least one.
  RmsNormWeights final_norm;
  GlmMergerWeights merger;
};

/// GLM's vision transformer and its merger, for a whole image of any shape. Patches know their
/// places only by rotary positions.
class GlmTower {
 public:
  /// Packs the weights, which takes a moment: construct it when the first image comes.
  GlmTower(kernels::Compute& compute, const GlmTowerWeights& weights);
  ~GlmTower();

  /// `pixels` has a row for each line of the image, of interleaved RGB bytes, and covers `grid`.
  /// Writes a token for each square of patches, row by row. Its buffers take 24 KB a patch at
  /// GLM's width, so it frees them before it returns.
  void encode(kernels::Compute& compute, MatrixView<const std::uint8_t> pixels, PatchGrid grid,
              Rows tokens) const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace vlm::models
