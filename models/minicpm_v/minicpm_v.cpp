#include "models/minicpm_v/minicpm_v.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "models/common/settings.h"
#include "models/common/siglip.h"
#include "models/common/siglip_vision.h"
#include "models/common/vocabulary.h"
#include "models/layers/resampler.h"
#include "models/minicpm_v/slicing.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

constexpr std::array<std::string_view, 1> kModelTypes{"minicpmv"};
constexpr std::array<std::string_view, 4> kMarkupTokens{"<image>", "</image>", "<slice>",
                                                        "</slice>"};

constexpr Index kResamplerHeadSize = 128;
constexpr float kResamplerEpsilon = 1e-6F;

struct Settings {
  SiglipConfig tower;
  MiniCpmSlicing slicing;
};

Settings read_gguf_settings(const Metadata& projector, const Metadata& decoder) {
  // Other versions have the same tensors and another prompt. A file without the key is of 2.5.
  const auto version = projector.find<std::int64_t>("clip.minicpmv_version").value_or(2);
  if (version != 3) {
    fail_unsupported(
        projector, fmt::format("a MiniCPM-V other than 2.6 (clip.minicpmv_version = {})", version));
  }
  MiniCpmSlicing slicing;
  slicing.scale = read_count(projector, "clip.vision.image_size", slicing.scale);
  slicing.max_slices =
      read_count(projector, "clip.vision.max_slice_nums", slicing.max_slices, kMaxSlices);
  // Any special token that a prompt does not otherwise hold will do: its embedding is replaced.
  if (!has_special_token(decoder, slicing.placeholder)) slicing.placeholder = "<|endoftext|>";
  return {read_gguf_siglip_config(projector), slicing};
}

Settings read_safetensors_settings(const loaders::Checkpoint& checkpoint) {
  const Metadata& config = checkpoint.metadata();
  const Metadata processor = read_image_processor(checkpoint);

  SiglipConfig tower = read_siglip_config(config.get<Metadata>("vision_config"), "vpm", 12);
  if (config.find<bool>("drop_vision_last_layer").value_or(true)) {
    tower.least_blocks = std::max<Index>(tower.least_blocks - 1, 1);
  }
  tower.pixel_mean = read_channels(processor, "norm_mean");
  tower.pixel_deviation = read_channels(processor, "norm_std");

  require_setting(processor, "slice_mode", true);
  MiniCpmSlicing slicing;
  slicing.scale = read_count(processor, "scale_resolution", slicing.scale);
  slicing.max_slices = read_count(processor, "max_slice_nums", slicing.max_slices, kMaxSlices);
  slicing.numbers_images = processor.find<bool>("use_image_id").value_or(true);
  return {tower, slicing};
}

void bind_gguf_projections(Binder& tensors, Index tower_width, Index width,
                           ResamplerWeights& weights) {
  weights.input = tensors.matrix("resampler.kv.weight", {width, tower_width});
  weights.query = tensors.linear("resampler.attn.q", width, width, Bias::Required);
  weights.key = tensors.linear("resampler.attn.k", width, width, Bias::Required);
  weights.value = tensors.linear("resampler.attn.v", width, width, Bias::Required);
  weights.output = tensors.linear("resampler.attn.out", width, width, Bias::Required);
  weights.projection = tensors.matrix("resampler.proj.weight", {width, width});
  // The converter's table of sines stops at 70 patches a side, and a view may be longer.
  tensors.ignore("resampler.pos_embed_k");
}

void bind_safetensors_projections(Binder& tensors, Index tower_width, Index width,
                                  ResamplerWeights& weights) {
  weights.input = tensors.matrix("resampler.kv_proj.weight", {width, tower_width});
  const auto matrix = tensors.matrix("resampler.attn.in_proj_weight", {3 * width, width});
  const auto bias = tensors.vector("resampler.attn.in_proj_bias", 3 * width);
  const auto third = [&](Index index) -> LinearWeights {
    const auto first = bias.begin() + index * width;
    return {matrix.slice_rows(index * width, width), {first, first + width}};
  };
  weights.query = third(0);
  weights.key = third(1);
  weights.value = third(2);
  weights.output = tensors.linear("resampler.attn.out_proj", width, width, Bias::Required);
  weights.projection = tensors.matrix("resampler.proj", {width, width});
  weights.projection_is_transposed = true;
}

ResamplerWeights bind_resampler(Binder& tensors, Index tower_width, Index width) {
  if (width % kResamplerHeadSize != 0) {
    fail_impossible(tensors.checkpoint().metadata(),
                    fmt::format("the resampler's heads of {} do not fill a width of {}",
                                kResamplerHeadSize, width));
  }
  ResamplerWeights weights{
      .head_size = kResamplerHeadSize,
      .queries =
          tensors.matrix("resampler.query", {tensors.length("resampler.query", 2, 0), width}),
      .query_norm = tensors.layer_norm("resampler.ln_q", width, kResamplerEpsilon),
      .input_norm = tensors.layer_norm("resampler.ln_kv", width, kResamplerEpsilon),
      .final_norm = tensors.layer_norm("resampler.ln_post", width, kResamplerEpsilon),
  };
  if (tensors.is_gguf()) {
    bind_gguf_projections(tensors, tower_width, width, weights);
  } else {
    bind_safetensors_projections(tensors, tower_width, width, weights);
  }
  return weights;
}

std::unique_ptr<Vision> bind(const VisionSource& source) {
  Binder& tensors = source.tensors;
  Settings settings = tensors.is_gguf() ? read_gguf_settings(tensors.checkpoint().metadata(),
                                                             source.decoder.metadata())
                                        : read_safetensors_settings(tensors.checkpoint());
  SiglipWeights tower = bind_siglip(tensors, settings.tower, source.blocks);
  ResamplerWeights resampler = bind_resampler(tensors, tower.positions.cols, source.decoder_width);
  if (settings.slicing.scale > position_side(tower) * tower.patch_size) {
    fail_impossible(tensors.checkpoint().metadata(),
                    fmt::format("views {} pixels a side are more than the tower has positions for",
                                settings.slicing.scale));
  }
  settings.slicing.patch = tower.patch_size;
  settings.slicing.tokens = resampler.queries.rows;
  return std::make_unique<SiglipVision<MiniCpmSlicing, Resampler>>(
      settings.slicing, std::move(tower),
      [weights = std::move(resampler)](kernels::Compute& compute) {
        return std::make_unique<Resampler>(compute, weights);
      });
}

/// Those of the makers' chat(), which no file holds.
GenerationDefaults defaults(const DecoderLayout& /*decoder*/) {
  return {.temperature = 0.7F,
          .top_k = 100,
          .top_p = 0.8F,
          .repeat_penalty = 1.05F,
          .end_tokens = {"<|im_end|>", "<|endoftext|>"}};
}

DecoderLayout find_decoder(const Metadata& config) {
  if (config.find<double>("version") != 2.6) {
    fail_unsupported(config, "a MiniCPM-V whose version is not 2.6");
  }
  return {"qwen2", config, "llm.model", "llm.lm_head"};
}

Index projector_width(const Binder& projector) { return projector.length("resampler.query", 2, 1); }

constexpr std::array<std::string_view, 1> kProjectorTypes{"resampler"};

}  // namespace

constinit const VisionFamily kMiniCpmV{
    .name = "MiniCPM-V 2.6",
    .defaults = defaults,
    .bind = bind,
    .model_types = kModelTypes,
    .find_decoder = find_decoder,
    .markup_tokens = kMarkupTokens,
    .projector_types = kProjectorTypes,
    .projector_width = projector_width,
};

}  // namespace vlm::models
