#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "models/common/settings.h"
#include "models/common/siglip.h"
#include "models/minicpm_v/merging_vision.h"
#include "models/minicpm_v/minicpm_v.h"
#include "models/minicpm_v/slicing_settings.h"

namespace vlm::models {
namespace {

using loaders::Metadata;

constexpr std::string_view kPlaceholder = "<|image_pad|>";
constexpr std::string_view kCanvasType = "minicpmv4_7";
/// Of config.json and of a GGUF's projector alike.
constexpr std::array<std::string_view, 2> kTypes{"minicpmv4_6", kCanvasType};
constexpr std::array<std::string_view, 2> kGgufArchitectures{"qwen35", "qwen35moe"};
constexpr std::array<std::string_view, 5> kMarkupTokens{"<image>", "</image>", "<slice>",
                                                        "</slice>", kPlaceholder};

constexpr Index kDefaultInsertLayer = 6;
constexpr float kFinalMergerEpsilon = 1e-6F;

struct MlpNames {
  std::string norm, widen, narrow;
};

/// The mergers' modules in one container.
struct Names {
  std::string attention_norm, query, key, value, output;
  MlpNames window_mlp, final_mlp;
};

Names gguf_names() {
  const std::string window = "v.vit_merger.";
  return {window + "ln1",
          window + "attn_q",
          window + "attn_k",
          window + "attn_v",
          window + "attn_out",
          MlpNames{window + "ds_ln", window + "ds_ffn_up", window + "ds_ffn_down"},
          MlpNames{"mm.input_norm", "mm.up", "mm.down"}};
}

Names safetensors_names(bool is_mlx) {
  const std::string window = is_mlx ? "vit_merger." : "model.vision_tower.vit_merger.";
  const auto mlp = [](const std::string& prefix) {
    return MlpNames{prefix + "pre_norm", prefix + "linear_1", prefix + "linear_2"};
  };
  return {window + "layer_norm1",
          window + "self_attn.q_proj",
          window + "self_attn.k_proj",
          window + "self_attn.v_proj",
          window + "self_attn.out_proj",
          mlp(window),
          mlp(is_mlx ? "merger.mlp.0." : "model.merger.mlp.0.")};
}

CellMlpWeights bind_mlp(Binder& tensors, const MlpNames& names, Index patch_width, Index outputs,
                        float epsilon) {
  const Index inputs = kCellPatches * patch_width;
  const Index hidden = tensors.length(names.widen + ".weight", 2, 0);
  return {tensors.layer_norm(names.norm, inputs, epsilon),
          tensors.linear(names.widen, hidden, inputs, Bias::Required),
          tensors.linear(names.narrow, outputs, hidden, Bias::Required)};
}

WindowMergerWeights bind_window_merger(Binder& tensors, const Names& names,
                                       const SiglipWeights& tower) {
  const Index width = tower.positions.cols;
  const float epsilon = tower.final_norm.epsilon;
  const auto square = [&](const std::string& name) {
    return tensors.linear(name, width, width, Bias::Required);
  };
  return {.heads = tower.heads,
          .attention_norm = tensors.layer_norm(names.attention_norm, width, epsilon),
          .query = square(names.query),
          .key = square(names.key),
          .value = square(names.value),
          .output = square(names.output),
          .mlp = bind_mlp(tensors, names.window_mlp, width, width, epsilon)};
}

Index count_blocks_before(const Metadata& config, Index insert_layer, const SiglipConfig& tower) {
  if (insert_layer < 0 || insert_layer >= tower.least_blocks) {
    fail_impossible(config, fmt::format("the window merger cannot follow block {} of {}",
                                        insert_layer, tower.least_blocks));
  }
  return insert_layer + 1;
}

MergingVisionParts bind_gguf_tower(const VisionSource& source) {
  const Metadata& keys = source.tensors.checkpoint().metadata();
  const SiglipConfig config = read_gguf_siglip_config(keys);
  const Index side = read_count(keys, "clip.vision.projector.scale_factor", kCellPatches);
  if (side * side != kMergedOnce && side * side != kMergedTwice) {
    fail_unsupported(keys, fmt::format("clip.vision.projector.scale_factor = {}", side));
  }
  const auto layers = keys.find<Metadata::Integers>("clip.vision.wa_layer_indexes");
  const Index insert_layer = layers && !layers->empty() ? layers->front() : kDefaultInsertLayer;
  // llama.cpp keeps copies of the markers' embeddings here.
  source.tensors.ignore("v.tok_embd_sep");

  SiglipWeights tower = bind_siglip(source.tensors, config, source.blocks);
  const MiniCpmSlicing slicing = read_gguf_slicing(keys, tower);
  return {.slicing = slicing,
          .downsample = side * side,
          .has_canvas = keys.find<std::string_view>("clip.projector_type") == kCanvasType,
          .tower = std::move(tower),
          .blocks_before_merger = count_blocks_before(keys, insert_layer, config)};
}

void require_cells(const Metadata& config, std::string_view key) {
  const auto sides = config.find<Metadata::Integers>(key);
  if (sides && !std::ranges::equal(*sides, std::array{kCellSide, kCellSide})) {
    fail_unsupported(config, fmt::format("a {} other than 2 by 2", key));
  }
}

Index read_downsample(const Metadata& processor, const Metadata& config) {
  constexpr std::string_view kKey = "downsample_mode";
  const Metadata& source = processor.contains(kKey) ? processor : config;
  if (source.find<std::string_view>(kKey) == "4x") return kMergedOnce;
  require_setting(source, kKey, std::string_view("16x"));
  return kMergedTwice;
}

MergingVisionParts bind_safetensors_tower(const VisionSource& source) {
  const loaders::Checkpoint& checkpoint = source.tensors.checkpoint();
  const Metadata& config = checkpoint.metadata();
  const auto vision = config.get<Metadata>("vision_config");
  const Metadata processor = read_image_processor(checkpoint);
  require_setting(config, "merger_times", 1.0);
  require_cells(config, "merge_kernel_size");
  require_cells(vision, "window_kernel_size");

  SiglipConfig tower_config =
      read_siglip_config(vision, checkpoint.is_mlx() ? "vision_tower" : "model.vision_tower", 12);
  read_pixel_settings(processor, loaders::Filter::Bicubic, tower_config);
  const Index insert_layer =
      config.find<std::int64_t>("insert_layer_id").value_or(kDefaultInsertLayer);

  SiglipWeights tower = bind_siglip(source.tensors, tower_config, source.blocks);
  const MiniCpmSlicing slicing = read_slicing(processor, tower);
  return {.slicing = slicing,
          .downsample = read_downsample(processor, config),
          .has_canvas = config.get<std::string_view>("model_type") == kCanvasType,
          .tower = std::move(tower),
          .blocks_before_merger = count_blocks_before(config, insert_layer, tower_config)};
}

std::unique_ptr<Vision> bind(const VisionSource& source) {
  Binder& tensors = source.tensors;
  MergingVisionParts parts =
      tensors.is_gguf() ? bind_gguf_tower(source) : bind_safetensors_tower(source);
  parts.slicing.placeholder = kPlaceholder;
  parts.blocks_before_merger = std::min(parts.blocks_before_merger, std::ssize(parts.tower.blocks));

  const Names names =
      tensors.is_gguf() ? gguf_names() : safetensors_names(tensors.checkpoint().is_mlx());
  if (parts.downsample == kMergedTwice || tensors.has(names.query + ".weight")) {
    parts.window_merger = bind_window_merger(tensors, names, parts.tower);
  }
  parts.final_merger = bind_mlp(tensors, names.final_mlp, parts.tower.positions.cols,
                                source.decoder_width, kFinalMergerEpsilon);
  return make_merging_vision(std::move(parts));
}

GenerationDefaults defaults(const DecoderLayout& /*decoder*/) {
  return {.temperature = 0.7F, .end_tokens = {"<|im_end|>", "<|endoftext|>"}};
}

DecoderLayout find_decoder(const Metadata& config) {
  const auto text = config.get<Metadata>("text_config");
  const auto architecture = text.find<std::string_view>("model_type").value_or("qwen3_5_text");
  return {architecture, text, "model.language_model"};
}

Index projector_width(const Binder& projector) { return projector.length("mm.down.weight", 2, 0); }

}  // namespace

constinit const VisionFamily kMergingMiniCpmV{
    .name = "MiniCPM-V 4.6 and 4.7",
    .image_marker = kPlaceholder,
    .defaults = defaults,
    .bind = bind,
    .model_types = kTypes,
    .find_decoder = find_decoder,
    .markup_tokens = kMarkupTokens,
    .gguf_architectures = kGgufArchitectures,
    .projector_types = kTypes,
    .projector_width = projector_width,
};

}  // namespace vlm::models
