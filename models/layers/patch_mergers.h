#pragma once

// MiniCPM-V 4.6's two ways to make one row of each 2x2 cell of patches. Both pack their weights
// when constructed, and take grids whose sides are even.

#include <memory>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "models/layers/patch_grid.h"
#include "models/layers/weights.h"

namespace vlm::models {

inline constexpr Index kCellSide = 2;
inline constexpr Index kCellPatches = kCellSide * kCellSide;

/// narrow(gelu(widen(norm(x)))), where x is a cell's patches side by side.
struct CellMlpWeights {
  LayerNormWeights norm;
  LinearWeights widen, narrow;
};

struct WindowMergerWeights {
  Index heads = 0;
  LayerNormWeights attention_norm;
  LinearWeights query, key, value, output;
  CellMlpWeights mlp;
};

/// Goes between two blocks of the tower. A cell's patches attend to each other, and the MLP's
/// result is added to their mean.
class WindowMerger {
 public:
  WindowMerger(kernels::Compute& compute, const WindowMergerWeights& weights);
  ~WindowMerger();

  /// Returns a row for each cell, valid until the next call.
  Rows merge(kernels::Compute& compute, ConstRows patches, PatchGrid grid);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// Goes after the tower. It is the MLP alone, with the exact GELU.
class FinalMerger {
 public:
  FinalMerger(kernels::Compute& compute, const CellMlpWeights& weights);
  ~FinalMerger();

  /// Writes a row for each cell.
  void encode(kernels::Compute& compute, ConstRows patches, PatchGrid grid, Rows tokens);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace vlm::models
