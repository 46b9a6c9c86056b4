#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "models/layers/siglip_tower.h"
#include "models/vision.h"

namespace vlm::models {

/// The encoding half of a Vision: a SigLIP tower and a projector, packed when first needed.
template <class Projector>
class SiglipVision : public Vision {
 public:
  using PackProjector = std::function<std::unique_ptr<Projector>(kernels::Compute&)>;

  SiglipVision(SiglipWeights tower, PackProjector pack_projector)
      : tower_weights_(std::move(tower)), pack_projector_(std::move(pack_projector)) {}

  void prepare(kernels::Compute& compute) final {
    if (!tower_) tower_ = std::make_unique<SiglipTower>(compute, tower_weights_);
    if (!projector_) projector_ = pack_projector_(compute);
  }

  void encode(kernels::Compute& compute, const loaders::Image& view, Rows tokens) final {
    prepare(compute);
    // As in a convolution, pixels that do not fill a patch are left out.
    const Index patch = tower_weights_.patch_size;
    const PatchGrid grid{view.width() / patch, view.height() / patch};
    projector_->encode(compute, tower_->encode(compute, view.pixels(), grid), grid, tokens);
  }

 private:
  SiglipWeights tower_weights_;
  PackProjector pack_projector_;
  std::unique_ptr<SiglipTower> tower_;
  std::unique_ptr<Projector> projector_;
};

}  // namespace vlm::models
