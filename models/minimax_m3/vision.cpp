#include <array>
#include <memory>
#include <utility>

#include "loaders/image/resize.h"
#include "models/minimax_m3/minimax_m3.h"
#include "models/minimax_m3/tower.h"

namespace vlm::models {
namespace {

constexpr std::array<std::string_view, 1> kModelTypes{"minimax_m3_vl"};
constexpr std::array kMarkupTokens{MiniMaxSizing::kStart, MiniMaxSizing::kPlaceholder,
                                   MiniMaxSizing::kEnd};
constexpr std::array<std::string_view, 1> kArchitectures{"minimax-m3"};
constexpr std::array<std::string_view, 1> kProjectorTypes{"minimax_m3"};

class MiniMaxVision final : public Vision {
 public:
  explicit MiniMaxVision(BoundMiniMaxTower bound) : bound_(std::move(bound)) {}

  std::string_view placeholder() const override { return MiniMaxSizing::kPlaceholder; }

  ImagePlan plan(Index width, Index height, const ImageOptions& options,
                 Index /*image_index*/) const override {
    return bound_.sizing.plan({width, height}, options);
  }

  std::vector<loaders::Image> cut(const loaders::Image& image,
                                  const ImagePlan& plan) const override {
    std::vector<loaders::Image> views;
    views.push_back(loaders::resize(image, plan.scaled.width, plan.scaled.height,
                                    loaders::Filter::TorchBicubic));
    return views;
  }

  void prepare(kernels::Compute& compute) override {
    if (!tower_) tower_ = std::make_unique<MiniMaxTower>(compute, bound_.weights);
  }

  void encode(kernels::Compute& compute, const loaders::Image& view, Rows tokens) override {
    prepare(compute);
    const Index patch = bound_.weights.patch_size;
    tower_->encode(compute, view.pixels(), {view.width() / patch, view.height() / patch}, tokens);
  }

 private:
  BoundMiniMaxTower bound_;
  std::unique_ptr<MiniMaxTower> tower_;
};

std::unique_ptr<Vision> bind(const VisionSource& source) {
  return std::make_unique<MiniMaxVision>(bind_minimax_tower(source));
}

GenerationDefaults defaults(const DecoderLayout& /*decoder*/) { return kMiniMaxM3.defaults(); }

DecoderLayout find_decoder(const loaders::Metadata& config) {
  return {"minimax_m3_vl_text", config.find<loaders::Metadata>("text_config").value_or(config),
          "language_model.model"};
}

}  // namespace

constinit const VisionFamily kMiniMaxM3Vision{
    .name = "MiniMax-M3",
    .image_marker = MiniMaxSizing::kPlaceholder,
    .defaults = defaults,
    .bind = bind,
    .model_types = kModelTypes,
    .find_decoder = find_decoder,
    .markup_tokens = kMarkupTokens,
    .gguf_architectures = kArchitectures,
    .projector_types = kProjectorTypes,
    .projector_width = minimax_projector_width,
};

}  // namespace vlm::models
