#include "models/minicpm_v/slicing_settings.h"

#include <fmt/core.h>

#include "models/common/settings.h"
#include "models/common/siglip.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

MiniCpmSlicing read(const Metadata& source, std::string_view scale_key,
                    std::string_view max_slices_key, const SiglipWeights& tower) {
  MiniCpmSlicing slicing{.step = tower.patch_size};
  slicing.scale = read_count(source, scale_key, slicing.scale);
  slicing.max_slices = read_count(source, max_slices_key, slicing.max_slices, kMaxSlices);
  if (slicing.scale > position_side(tower) * tower.patch_size) {
    fail_impossible(source,
                    fmt::format("views {} pixels a side are more than the tower has positions for",
                                slicing.scale));
  }
  return slicing;
}

}  // namespace

MiniCpmSlicing read_gguf_slicing(const Metadata& projector, const SiglipWeights& tower) {
  return read(projector, "clip.vision.image_size", "clip.vision.max_slice_nums", tower);
}

MiniCpmSlicing read_slicing(const Metadata& image_processor, const SiglipWeights& tower) {
  require_setting(image_processor, "slice_mode", true);
  MiniCpmSlicing slicing = read(image_processor, "scale_resolution", "max_slice_nums", tower);
  slicing.numbers_images = image_processor.find<bool>("use_image_id").value_or(true);
  return slicing;
}

}  // namespace vlm::models
