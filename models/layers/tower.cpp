#include "models/layers/tower.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "kernels/elementwise/kernels.h"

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

kernels::Linear pack_still_embedding(kernels::Compute& compute,
                                     std::span<const kernels::WeightMatrix> frames,
                                     Index patch_size, std::vector<float> bias) {
  const Index area = patch_size * patch_size;
  RowBuffer buffer;
  const Rows sum = buffer.shape(frames.front().rows, 3 * area);
  std::fill_n(sum.data, sum.rows * sum.cols, 0.0F);
  for (const kernels::WeightMatrix& kernel : frames) {
    const std::vector<float> values = kernels::to_floats(kernel);
    const Index count = kernel.cols / sum.cols;
    for (Index plane = 0; plane < std::ssize(values) / area; ++plane) {
      float* total = sum.data + plane / count * area;
      compute.table().elementwise.add_scaled(total, 1, &values[plane * area], area, total);
    }
  }
  return {compute, kernels::as_weights(sum), std::move(bias), kernels::Arithmetic::F32};
}

PatchTurns::PatchTurns(const PatchRope& rope, PatchGrid grid)
    : run_(2 * rope.pairs * (rope.axes_apart ? 1 : std::ssize(rope.axes))),
      turns_(buffer_.shape(grid.count(), 2 * rope.pairs * std::ssize(rope.axes))) {
  const Index pairs = rope.pairs;
  std::vector<float> cosines;
  std::vector<float> sines;
  for (Index position = 0; position < std::max(grid.rows, grid.columns); ++position) {
    for (Index pair = 0; pair < pairs; ++pair) {
      const float frequency =
          1 / std::pow(rope.base, static_cast<float>(pair) / static_cast<float>(pairs));
      cosines.push_back(std::cos(static_cast<float>(position) * frequency));
      sines.push_back(std::sin(static_cast<float>(position) * frequency));
    }
  }
  for (Index patch = 0; patch < turns_.rows; ++patch) {
    const std::array<Index, 3> position{0, patch / grid.columns, patch % grid.columns};
    float* next = turns_.row(patch);
    for (const PatchRope::Axis axis : rope.axes) {
      const Index first = position[static_cast<int>(axis)] * pairs;
      std::copy_n(&cosines[first], pairs, next);
      std::copy_n(&sines[first], pairs, next + run_ / 2);
      next += rope.axes_apart ? run_ : pairs;
    }
  }
}

void PatchTurns::turn(const kernels::Compute& compute, Index patch, float* head) const {
  for (Index first = 0; first < turns_.cols; first += run_) {
    compute.table().elementwise.turn_halves(head + first, run_, turns_.row(patch) + first);
  }
}

}  // namespace vlm::models
