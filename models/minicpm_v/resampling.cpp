#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "models/common/settings.h"
#include "models/common/siglip.h"
#include "models/common/siglip_vision.h"
#include "models/common/vocabulary.h"
#include "models/layers/resampler.h"
#include "models/minicpm_v/minicpm_v.h"
#include "models/minicpm_v/slicing_settings.h"
#include "models/minicpm_v/versions.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

constexpr std::array<std::string_view, 2> kModelTypes{"minicpmv", "minicpmo"};
constexpr std::array<std::string_view, 3> kGgufArchitectures{"llama", "qwen2", "qwen3"};
constexpr std::array<std::string_view, 1> kProjectorTypes{"resampler"};
constexpr std::array<std::string_view, 4> kMarkupTokens{"<image>", "</image>", "<slice>",
                                                        "</slice>"};

constexpr Index kResamplerHeadSize = 128;
constexpr float kResamplerEpsilon = 1e-6F;

struct Front {
  MiniCpmVersion version;
  SiglipWeights tower;
  MiniCpmSlicing slicing;
};

Front bind_gguf_front(const VisionSource& source) {
  const Metadata& keys = source.tensors.checkpoint().metadata();
  Front front{read_gguf_version(keys),
              bind_siglip(source.tensors, read_gguf_siglip_config(keys), source.blocks)};
  front.slicing = read_gguf_slicing(keys, front.tower);
  // 2.5 and 4.5 are equally wide, so the width does not keep their files apart.
  const Metadata& decoder = source.decoder.metadata();
  if (decoder.get<std::string_view>("general.architecture") != front.version.decoder) {
    fail(ErrorCode::BadModel,
         "{} does not fit {}: it is of version {}, whose decoder is {}; use the mmproj file that "
         "was published with the model",
         keys.source(), decoder.source(), front.version.number, front.version.decoder);
  }
  // Any special token that a prompt does not otherwise hold will do: its embedding is replaced.
  if (!has_special_token(decoder, front.slicing.placeholder)) {
    front.slicing.placeholder = "<|endoftext|>";
  }
  return front;
}

Front bind_safetensors_front(const VisionSource& source) {
  const loaders::Checkpoint& checkpoint = source.tensors.checkpoint();
  const Metadata& config = checkpoint.metadata();
  const Metadata processor = read_image_processor(checkpoint);

  SiglipConfig tower = read_siglip_config(config.get<Metadata>("vision_config"),
                                          checkpoint.is_mlx() ? "vision_tower" : "vpm", 12);
  if (config.find<bool>("drop_vision_last_layer").value_or(true)) {
    tower.least_blocks = std::max<Index>(tower.least_blocks - 1, 1);
  }
  tower.pixel_mean = read_channels(processor, "norm_mean");
  tower.pixel_deviation = read_channels(processor, "norm_std");

  Front front{read_version(config), bind_siglip(source.tensors, tower, source.blocks)};
  front.slicing = read_slicing(processor, front.tower);
  if (front.version.model_type == "minicpmo") {
    // Its hearing and its voice.
    for (const auto* prefix : {"apm.", "audio", "tts"}) source.tensors.ignore_all(prefix);
  }
  return front;
}

/// `suffix` follows the names q, k, v and out.
void bind_separate_attention(Binder& tensors, std::string_view suffix, Index width,
                             ResamplerWeights& weights) {
  const auto linear = [&](std::string_view name) {
    return tensors.linear(fmt::format("resampler.attn.{}{}", name, suffix), width, width,
                          Bias::Required);
  };
  weights.query = linear("q");
  weights.key = linear("k");
  weights.value = linear("v");
  weights.output = linear("out");
}

void bind_joined_attention(Binder& tensors, Index width, ResamplerWeights& weights) {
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
}

void bind_gguf_projections(Binder& tensors, Index tower_width, Index width,
                           ResamplerWeights& weights) {
  weights.input = tensors.matrix("resampler.kv.weight", {width, tower_width});
  bind_separate_attention(tensors, "", width, weights);
  weights.projection = tensors.matrix("resampler.proj.weight", {width, width});
  // The converter's table of sines stops at 70 patches a side, and a view may be longer.
  tensors.ignore("resampler.pos_embed_k");
}

void bind_safetensors_projections(Binder& tensors, Index tower_width, Index width,
                                  ResamplerWeights& weights) {
  weights.input = tensors.matrix("resampler.kv_proj.weight", {width, tower_width});
  if (tensors.checkpoint().is_mlx()) {
    bind_separate_attention(tensors, "_proj", width, weights);
  } else {
    bind_joined_attention(tensors, width, weights);
  }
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
  auto [version, tower, slicing] =
      source.tensors.is_gguf() ? bind_gguf_front(source) : bind_safetensors_front(source);
  if (version.is_2_5()) {
    tower.positions_as_strip = true;
    slicing.numbers_images = false;
    slicing.nests_slices = true;
  }
  ResamplerWeights resampler =
      bind_resampler(source.tensors, tower.positions.cols, source.decoder_width);
  slicing.tokens = resampler.queries.rows;
  return std::make_unique<SiglipVision<MiniCpmSlicing, Resampler>>(
      slicing, std::move(tower), [weights = std::move(resampler)](kernels::Compute& compute) {
        return std::make_unique<Resampler>(compute, weights);
      });
}

/// Those of the makers' chat(), which no file holds.
GenerationDefaults defaults(const DecoderLayout& decoder) {
  GenerationDefaults defaults{.temperature = 0.7F,
                              .top_k = 100,
                              .top_p = 0.8F,
                              .repeat_penalty = 1.05F,
                              .end_tokens = {"<|im_end|>", "<|endoftext|>"}};
  if (decoder.architecture == "llama") {
    defaults.end_tokens = {"<|eot_id|>", "<|end_of_text|>", "<|im_end|>", "</s>"};  // 2.5, then 4.0
    defaults.adds_bos = true;
  }
  if (decoder.architecture == "qwen3") defaults.thinking = false;
  return defaults;
}

DecoderLayout find_decoder(const Metadata& config) {
  return {read_version(config).decoder, config, "llm.model", "llm.lm_head"};
}

Index projector_width(const Binder& projector) { return projector.length("resampler.query", 2, 1); }

}  // namespace

constinit const VisionFamily kResamplingMiniCpmV{
    .name = "MiniCPM-V",
    .defaults = defaults,
    .bind = bind,
    .model_types = kModelTypes,
    .find_decoder = find_decoder,
    .markup_tokens = kMarkupTokens,
    .gguf_architectures = kGgufArchitectures,
    .projector_types = kProjectorTypes,
    .projector_width = projector_width,
};

}  // namespace vlm::models
