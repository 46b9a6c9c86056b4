#include "models/common/tower_parts.h"

#include <algorithm>

#include "models/common/settings.h"

namespace vlm::models {

using loaders::Metadata;

void require_pixel_steps(const Metadata& processor, loaders::Filter filter) {
  constexpr double kPillowLanczos = 1;
  constexpr double kPillowBicubic = 3;
  for (const auto* step : {"do_resize", "do_rescale", "do_normalize"}) {
    require_setting(processor, step, true);
  }
  require_setting(processor, "resample",
                  filter == loaders::Filter::Lanczos ? kPillowLanczos : kPillowBicubic);
  require_setting(processor, "rescale_factor", 1.0 / 255);
}

void require_patch_sizes(const Metadata& processor, Index patch_size, Index merge_side) {
  if (read_count(processor, "patch_size", 14) != patch_size ||
      read_count(processor, "merge_size", 2) != merge_side) {
    fail_impossible(processor, "patch_size and merge_size are not those of config.json");
  }
}

PixelStatistics read_clip_statistics(const Metadata& source, const std::string& prefix) {
  const auto read = [&](const std::string& key, const std::array<float, 3>& fallback) {
    return source.find<Metadata::Numbers>(key) ? read_channels(source, key) : fallback;
  };
  const PixelStatistics statistics{
      read(prefix + "image_mean", {0.48145466F, 0.4578275F, 0.40821073F}),
      read(prefix + "image_std", {0.26862954F, 0.26130258F, 0.27577711F})};
  if (std::ranges::min(statistics.deviation) <= 0) {
    fail_impossible(source, prefix + "image_std is not above 0");
  }
  return statistics;
}

std::vector<kernels::WeightMatrix> bind_frame_kernels(Binder& tensors, const std::string& tensor,
                                                      Index width, Index patch_size) {
  std::vector<Index> shape{width, loaders::Image::kChannels, patch_size, patch_size};
  if (tensors.is_gguf())
    return {tensors.matrix(tensor, shape), tensors.matrix(tensor + ".1", shape)};
  shape.insert(shape.begin() + 2, tensors.length(tensor, 5, 2));
  return {tensors.matrix(tensor, shape)};
}

VitBlockNames VitBlockNames::of(const Binder& tensors) {
  if (tensors.is_gguf()) {
    return {"ln1", "attn_q", "attn_k", "attn_v", "attn_out", "ln2", "ffn_up", "ffn_down"};
  }
  return {"layer_norm1",        "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj",
          "self_attn.out_proj", "layer_norm2",      "mlp.fc1",          "mlp.fc2"};
}

VitBlockWeights bind_vit_block(Binder& tensors, const std::string& prefix,
                               const VitBlockNames& names, Index width, float epsilon) {
  const Index hidden = tensors.length(prefix + names.widen + ".weight", 2, 0);
  const auto linear = [&](const std::string& name, Index outputs, Index inputs) {
    return tensors.linear(prefix + name, outputs, inputs, Bias::Required);
  };
  return {
      .attention_norm = tensors.layer_norm(prefix + names.attention_norm, width, epsilon),
      .query = linear(names.query, width, width),
      .key = linear(names.key, width, width),
      .value = linear(names.value, width, width),
      .output = linear(names.output, width, width),
      .mlp_norm = tensors.layer_norm(prefix + names.mlp_norm, width, epsilon),
      .widen = linear(names.widen, hidden, width),
      .narrow = linear(names.narrow, width, hidden),
  };
}

}  // namespace vlm::models
