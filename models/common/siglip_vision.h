#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "models/layers/siglip_tower.h"
#include "models/vision.h"

namespace vlm::models {

/// A Vision in three steps: a Layout plans and cuts views, a SigLIP tower encodes each, and a
/// Projector turns its patches into tokens. The last two are packed when first needed.
template <class Layout, class Projector>
class SiglipVision final : public Vision {
 public:
  using PackProjector = std::function<std::unique_ptr<Projector>(kernels::Compute&)>;

  SiglipVision(Layout layout, SiglipWeights tower, PackProjector pack_projector)
      : layout_(layout),
        tower_weights_(std::move(tower)),
        pack_projector_(std::move(pack_projector)) {}

  std::string_view placeholder() const override { return layout_.placeholder; }

  ImagePlan plan(Index width, Index height, const ImageOptions& options,
                 Index image_index) const override {
    return layout_.plan({width, height}, options, image_index);
  }

  std::vector<loaders::Image> cut(const loaders::Image& image,
                                  const ImagePlan& plan) const override {
    return Layout::cut(image, plan);
  }

  void prepare(kernels::Compute& compute) override {
    if (!tower_) tower_ = std::make_unique<SiglipTower>(compute, tower_weights_);
    if (!projector_) projector_ = pack_projector_(compute);
  }

  void encode(kernels::Compute& compute, const loaders::Image& view, Rows tokens) override {
    prepare(compute);
    // As in a convolution, pixels that do not fill a patch are left out.
    const Index patch = tower_weights_.patch_size;
    const PatchGrid grid{view.width() / patch, view.height() / patch};
    projector_->encode(compute, tower_->encode(compute, view.pixels(), grid), grid, tokens);
  }

 private:
  Layout layout_;
  SiglipWeights tower_weights_;
  PackProjector pack_projector_;
  std::unique_ptr<SiglipTower> tower_;
  std::unique_ptr<Projector> projector_;
};

}  // namespace vlm::models
