#include "models/layers/tower.h"

#include "base/error.h"

namespace vlm::models {

Index count_blocks_to_run(std::optional<Index> asked, Index held, std::string_view file) {
  if (asked && (*asked < 1 || *asked > held)) {
    fail(ErrorCode::InvalidArgument, "cannot run {} vision blocks: {} has {}", *asked, file, held);
  }
  return asked.value_or(held);
}

PatchCutter::PatchCutter(Index patch_size, const std::array<float, 3>& mean,
                         const std::array<float, 3>& deviation)
    : patch_size_(patch_size) {
  for (int channel = 0; channel < 3; ++channel) {
    for (int level = 0; level < 256; ++level) {
      const auto scaled = static_cast<float>(level * (1.0 / 255));
      levels_[channel][level] = (scaled - mean[channel]) / deviation[channel];
    }
  }
}

Rows PatchCutter::cut(kernels::Compute& compute, MatrixView<const std::uint8_t> pixels,
                      PatchGrid grid, RowBuffer& buffer) const {
  const Rows patches = buffer.shape(grid.count(), 3 * patch_size_ * patch_size_);
  compute.for_each_row("patches", patches.rows, patches.cols, [&](Index patch, int /*worker*/) {
    const std::uint8_t* corner =
        pixels.row(patch / grid.columns * patch_size_) + patch % grid.columns * patch_size_ * 3;
    float* value = patches.row(patch);
    for (int channel = 0; channel < 3; ++channel) {
      for (Index y = 0; y < patch_size_; ++y) {
        const std::uint8_t* line = corner + y * pixels.stride + channel;
        for (Index x = 0; x < patch_size_; ++x) *value++ = levels_[channel][line[3 * x]];
      }
    }
  });
  return patches;
}

}  // namespace vlm::models
