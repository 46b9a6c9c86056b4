#include "models/minicpm_v/merging_vision.h"

#include <utility>

#include "base/error.h"
#include "models/minicpm_v/canvas.h"

namespace vlm::models {
namespace {

class MergingVision final : public Vision {
 public:
  explicit MergingVision(MergingVisionParts parts) : parts_(std::move(parts)) {}

  std::string_view placeholder() const override { return parts_.slicing.placeholder; }

  ImagePlan plan(Index width, Index height, const ImageOptions& options,
                 Index image_index) const override {
    MiniCpmSlicing slicing = parts_.slicing;
    slicing.step = token_side(options.downsample.value_or(parts_.downsample));
    slicing.tokens.reset();
    ImagePlan plan = slicing.plan({width, height}, {.max_slices = options.max_slices}, image_index);
    if (parts_.has_canvas) plan.positions = lay_on_canvas(plan, slicing.step);
    return plan;
  }

  std::vector<loaders::Image> cut(const loaders::Image& image,
                                  const ImagePlan& plan) const override {
    return MiniCpmSlicing::cut(image, plan);
  }

  void prepare(kernels::Compute& compute) override {
    if (!tower_) tower_ = std::make_unique<SiglipTower>(compute, parts_.tower);
    if (!final_merger_) final_merger_ = std::make_unique<FinalMerger>(compute, parts_.final_merger);
    if (parts_.downsample == kMergedTwice) window_merger(compute);
  }

  void encode(kernels::Compute& compute, const loaders::Image& view, Rows tokens) override {
    prepare(compute);
    const Index patch = parts_.tower.patch_size;
    PatchGrid grid{view.width() / patch, view.height() / patch};
    Rows x = tower_->begin(compute, view.pixels(), grid, parts_.blocks_before_merger);
    if (grid.count() == tokens.rows * kMergedTwice) {
      x = window_merger(compute).merge(compute, x, grid);
      grid = {grid.columns / kCellSide, grid.rows / kCellSide};
    }
    tower_->finish(compute, x, parts_.blocks_before_merger);
    final_merger_->encode(compute, x, grid, tokens);
  }

 private:
  /// In pixels.
  Index token_side(Index downsample) const {
    const Index cell = kCellSide * parts_.tower.patch_size;
    if (downsample == kMergedOnce) return cell;
    if (downsample != kMergedTwice) {
      fail(ErrorCode::InvalidArgument, "the downsampling must be {} or {}, not {}", kMergedOnce,
           kMergedTwice, downsample);
    }
    if (!parts_.window_merger) {
      fail(ErrorCode::InvalidArgument,
           "the projector was converted for 4x downsampling only; ask for 4, or use one that was "
           "converted for 16x");
    }
    return kCellSide * cell;
  }

  WindowMerger& window_merger(kernels::Compute& compute) {
    if (!window_merger_) {
      window_merger_ = std::make_unique<WindowMerger>(compute, parts_.window_merger.value());
    }
    return *window_merger_;
  }

  const MergingVisionParts parts_;
  std::unique_ptr<SiglipTower> tower_;
  std::unique_ptr<WindowMerger> window_merger_;
  std::unique_ptr<FinalMerger> final_merger_;
};

}  // namespace

std::unique_ptr<Vision> make_merging_vision(MergingVisionParts parts) {
  return std::make_unique<MergingVision>(std::move(parts));
}

}  // namespace vlm::models
