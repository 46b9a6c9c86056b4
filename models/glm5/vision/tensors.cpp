#include "models/glm5/vision/tensors.h"

#include <fmt/core.h>

#include <string>

#include "models/common/settings.h"
#include "models/layers/tower.h"

namespace vlm::models {
namespace {

constexpr float kMergerEpsilon = 1e-5F;  // PyTorch's default, whatever the configuration says.

/// A module's name in each container.
struct Name {
  const char* safetensors;
  const char* gguf;
};

struct MlpNames {
  Name gate, up, down;
};
constexpr MlpNames kBlockMlp{
    {"mlp.gate_proj", "ffn_gate"}, {"mlp.up_proj", "ffn_up"}, {"mlp.down_proj", "ffn_down"}};
constexpr MlpNames kMergerMlp{
    {"merger.gate_proj", "mm.gate"}, {"merger.up_proj", "mm.up"}, {"merger.down_proj", "mm.down"}};

class TowerBinder {
 public:
  TowerBinder(Binder& tensors, const GlmVisionConfig& config) : tensors_(tensors), config_(config) {
    if (tensors.is_gguf()) return;
    root_ = "model.visual.";
    // As transformers names it in a model without its head, and as MLX does.
    for (const char* root : {"visual.", "vision_tower."}) {
      if (tensors.has(std::string(root) + "post_layernorm.weight")) root_ = root;
    }
  }

  GlmTowerWeights tower(Index token_width) {
    const std::string final_norm = name(root_, {"post_layernorm", "v.post_ln"});
    const std::string patches = name(root_, {"patch_embed.proj", "v.patch_embd"});
    const Index width = tensors_.length(final_norm + ".weight", 1, 0);
    if (width % (4 * config_.heads) != 0) {
      fail_impossible(tensors_.checkpoint().metadata(),
                      fmt::format("a tower {} wide cannot have {} heads of a multiple of 4 values",
                                  width, config_.heads));
    }
    GlmTowerWeights tower{
        .patch_size = config_.patch_size,
        .pixel_mean = config_.pixels.mean,
        .pixel_deviation = config_.pixels.deviation,
        .patch_kernels =
            bind_frame_kernels(tensors_, patches + ".weight", width, config_.patch_size),
        .patch_bias = tensors_.vector(patches + ".bias", width),
        .rope_base = config_.rope_base,
        .final_norm = tensors_.rms_norm(final_norm, width, config_.epsilon),
        .merger = merger(width, token_width),
    };
    const Bias bias =
        tensors_.has(name(block_prefix(0), kQueryKeyValue) + ".bias") ? Bias::Required : Bias::None;
    for (Index index = 0; index < config_.blocks; ++index) {
      tower.blocks.push_back(block(block_prefix(index), width, bias));
    }
    return tower;
  }

 private:
  static constexpr Name kQueryKeyValue{"attn.qkv", "attn_qkv"};

  std::string name(const std::string& prefix, Name module) const {
    return prefix + (tensors_.is_gguf() ? module.gguf : module.safetensors);
  }
  std::string block_prefix(Index index) const {
    return fmt::format("{}.{}.", name(root_, {"blocks", "v.blk"}), index);
  }

  SwigluWeights mlp(const std::string& prefix, const MlpNames& names, Index width, Bias bias) {
    const Index hidden = tensors_.length(name(prefix, names.gate) + ".weight", 2, 0);
    return {tensors_.linear(name(prefix, names.gate), hidden, width, bias),
            tensors_.linear(name(prefix, names.up), hidden, width, bias),
            tensors_.linear(name(prefix, names.down), width, hidden, bias),
            {config_.swiglu_limit}};
  }

  GlmBlockWeights block(const std::string& prefix, Index width, Bias bias) {
    const auto norm = [&](Name module, Index size) {
      return tensors_.rms_norm(name(prefix, module), size, config_.epsilon);
    };
    return {
        .attention_norm = norm({"norm1", "ln1"}, width),
        .query_key_value = tensors_.linear(name(prefix, kQueryKeyValue), 3 * width, width, bias),
        .query_norm = norm({"attn.q_norm", "attn_q_norm"}, width / config_.heads),
        .key_norm = norm({"attn.k_norm", "attn_k_norm"}, width / config_.heads),
        .output = tensors_.linear(name(prefix, {"attn.proj", "attn_out"}), width, width, bias),
        .mlp_norm = norm({"norm2", "ln2"}, width),
        .mlp = mlp(prefix, kBlockMlp, width, bias),
    };
  }

  GlmMergerWeights merger(Index width, Index token_width) {
    const Index side = config_.merge_side;
    const std::string downsample = name(root_, {"downsample", "mm.patch_merger"});
    return {
        .side = side,
        .downsample =
            LinearWeights{tensors_.matrix(downsample + ".weight", {token_width, width, side, side}),
                          tensors_.vector(downsample + ".bias", token_width)},
        .projection = tensors_.linear(name(root_, {"merger.proj", "mm.model.fc"}), token_width,
                                      token_width, Bias::None),
        .norm = tensors_.layer_norm(name(root_, {"merger.post_projection_norm", "mm.post_norm"}),
                                    token_width, kMergerEpsilon),
        .mlp = mlp(root_, kMergerMlp, token_width, Bias::None),
    };
  }

  Binder& tensors_;
  const GlmVisionConfig& config_;
  std::string root_;
};

}  // namespace

GlmTowerWeights bind_glm_tower(const VisionSource& source, const GlmVisionConfig& config) {
  GlmTowerWeights tower = TowerBinder(source.tensors, config).tower(source.decoder_width);
  tower.blocks.resize(count_blocks_to_run(source.blocks, config.blocks,
                                          source.tensors.checkpoint().path().string()));
  return tower;
}

Index glm_projector_width(const Binder& projector) {
  return projector.length(std::string(kMergerMlp.down.gguf) + ".weight", 2, 0);
}

}  // namespace vlm::models
