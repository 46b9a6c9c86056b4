#pragma once

// What vision towers have in common.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "kernels/matmul/matmul.h"
#include "models/layers/patch_grid.h"

namespace vlm::models {

/// Errors made in the first blocks grow the most, so those stay in bf16. With only three, SmolVLM's
/// tower has 1.6 times the squared error, which takes a quantized decoder past its budget.
inline constexpr Index kFirstInt8Block = 6;

constexpr kernels::Arithmetic block_arithmetic(Index block) {
  return block < kFirstInt8Block ? kernels::Arithmetic::Bf16 : kernels::Arithmetic::Int8;
}

/// All the `held` blocks of the tower in `file`, or else `asked`, which must be within them.
Index count_blocks_to_run(std::optional<Index> asked, Index held, std::string_view file);

/// Cuts views into square patches of normalized pixels.
class PatchCutter {
 public:
  /// The mean and the deviation are of values scaled to [0, 1].
  PatchCutter(Index patch_size, const std::array<float, 3>& mean,
              const std::array<float, 3>& deviation);

  /// `pixels` has a row for each line of the view, of interleaved RGB bytes, and covers `grid`.
  /// Returns a row for each patch, in the order channel, y, x.
  Rows cut(kernels::Compute& compute, MatrixView<const std::uint8_t> pixels, PatchGrid grid,
           RowBuffer& buffer) const;

 private:
  Index patch_size_;
  std::array<std::array<float, 256>, 3> levels_{};
};

/// Packs a patch embedding that was made for video. Between them, `frames` have a kernel for each
/// frame, with columns in the order channel, frame, y, x. A still image fills every frame, so those
/// are summed.
kernels::Linear pack_still_embedding(kernels::Compute& compute,
                                     std::span<const kernels::WeightMatrix> frames,
                                     Index patch_size, std::vector<float> bias);

/// Rotary positions of patches. Each axis in turn takes `pairs` of a head's pairs.
struct PatchRope {
  enum class Axis { Time, Row, Column };

  std::vector<Axis> axes;
  Index pairs = 0;
  float base = 0;
  /// Whether each axis has both halves of its pairs together. If not, all first halves come first.
  bool axes_apart = false;
};

/// The cosines and sines of one view's patches.
class PatchTurns {
 public:
  PatchTurns(const PatchRope& rope, PatchGrid grid);

  void turn(const kernels::Compute& compute, Index patch, float* head) const;

 private:
  Index run_;  ///< The values whose two halves turn with each other.
  RowBuffer buffer_;
  Rows turns_;
};

}  // namespace vlm::models
