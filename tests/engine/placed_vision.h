#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "models/vision.h"
#include "tests/engine/tiny_model.h"

namespace vlm::test {

/// Places the markup of one view: a marker before the first placeholder, and a canvas two wide.
class PlacedVision : public models::Vision {
 public:
  explicit PlacedVision(std::unique_ptr<Vision> real) : real_(std::move(real)) {}

  std::string_view placeholder() const override { return real_->placeholder(); }
  models::ImagePlan plan(Index width, Index height, const models::ImageOptions& options,
                         Index image_index) const override {
    models::ImagePlan plan = real_->plan(width, height, {options.max_slices}, image_index);
    if (!options.downsample) return plan;
    plan.positions = {{{0, -1, -1}}, 1, true, *options.downsample};
    for (int token = 0; token <= TinyModel::kViewTokens; ++token) {
      plan.positions->offsets.push_back({0, token / 2, token % 2});
    }
    return plan;
  }
  std::vector<loaders::Image> cut(const loaders::Image& image,
                                  const models::ImagePlan& plan) const override {
    return real_->cut(image, plan);
  }
  void prepare(kernels::Compute& compute) override { real_->prepare(compute); }
  void encode(kernels::Compute& compute, const loaders::Image& view, Rows tokens) override {
    real_->encode(compute, view, tokens);
  }

 private:
  std::unique_ptr<Vision> real_;
};

}  // namespace vlm::test
