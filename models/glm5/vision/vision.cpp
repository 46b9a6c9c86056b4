#include "models/glm5/vision/vision.h"

#include <array>
#include <utility>

#include "models/glm5/glm5.h"
#include "models/glm5/vision/tensors.h"

namespace vlm::models {
namespace {

constexpr std::array<std::string_view, 1> kModelTypes{"glm5_next"};
constexpr std::array<std::string_view, 3> kMarkupTokens{
    "<|begin_of_image|>", GlmCanvas::kPlaceholder, "<|end_of_image|>"};
// llama.cpp's name, and then Unsloth's.
constexpr std::array<std::string_view, 2> kArchitectures{"glm5-next", "glm5next"};
constexpr std::array<std::string_view, 2> kProjectorTypes{"glm5v", "glm5next"};

class GlmVision final : public Vision {
 public:
  GlmVision(GlmCanvas canvas, GlmTowerWeights weights)
      : canvas_(canvas), weights_(std::move(weights)) {}

  std::string_view placeholder() const override { return GlmCanvas::kPlaceholder; }

  ImagePlan plan(Index width, Index height, const ImageOptions& options,
                 Index /*image_index*/) const override {
    return canvas_.plan({width, height}, options);
  }

  std::vector<loaders::Image> cut(const loaders::Image& image,
                                  const ImagePlan& plan) const override {
    std::vector<loaders::Image> views;
    views.push_back(GlmCanvas::paint(image, plan));
    return views;
  }

  void prepare(kernels::Compute& compute) override {
    if (!tower_) tower_ = std::make_unique<GlmTower>(compute, weights_);
  }

  void encode(kernels::Compute& compute, const loaders::Image& view, Rows tokens) override {
    prepare(compute);
    const PatchGrid grid{view.width() / weights_.patch_size, view.height() / weights_.patch_size};
    tower_->encode(compute, view.pixels(), grid, tokens);
  }

 private:
  GlmCanvas canvas_;
  GlmTowerWeights weights_;
  std::unique_ptr<GlmTower> tower_;
};

std::unique_ptr<Vision> bind(const VisionSource& source) {
  const GlmVisionConfig config = read_glm_vision_config(source.tensors.checkpoint());
  return std::make_unique<GlmVision>(config.canvas, bind_glm_tower(source, config));
}

GenerationDefaults defaults(const DecoderLayout& /*decoder*/) { return kGlm5Flash.defaults(); }

DecoderLayout find_decoder(const loaders::Metadata& config) {
  return {"glm5_next_text", config.find<loaders::Metadata>("text_config").value_or(config),
          "model.language_model"};
}

}  // namespace

constinit const VisionFamily kGlm5Vision{
    .name = "GLM-5.3-Flash",
    .image_marker = GlmCanvas::kPlaceholder,  // The template writes the tokens around it.
    .defaults = defaults,
    .bind = bind,
    .model_types = kModelTypes,
    .find_decoder = find_decoder,
    .markup_tokens = kMarkupTokens,
    .gguf_architectures = kArchitectures,
    .projector_types = kProjectorTypes,
    .projector_width = glm_projector_width,
};

}  // namespace vlm::models
