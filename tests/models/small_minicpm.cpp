#include "tests/models/small_minicpm.h"

#include <cmath>
#include <functional>
#include <numeric>
#include <random>

namespace vlm::test {
namespace {

constexpr Index kWidth = SmallMiniCpm::kWidth;
constexpr Index kTowerWidth = SmallMiniCpm::kTowerWidth;

void add(GgufBuilder& file, const std::string& name, const std::vector<Index>& shape) {
  file.tensors[name] = SmallMiniCpm::random(shape);
}

void add_with_bias(GgufBuilder& file, const std::string& module, const std::vector<Index>& shape) {
  add(file, module + ".weight", shape);
  add(file, module + ".bias", {shape.front()});
}

GgufBuilder make_decoder() {
  const std::vector<std::string> tokens{"!", "<unk>", "<image>", "</image>", "<slice>", "</slice>"};
  GgufBuilder file;
  file.set("general.architecture", "qwen2").set("qwen2.context_length", 4096U);
  file.set("qwen2.block_count", 1U).set("qwen2.embedding_length", kWidth);
  file.set("qwen2.feed_forward_length", 64U).set("qwen2.attention.head_count", 2U);
  file.set("qwen2.attention.layer_norm_rms_epsilon", 1e-6F).set("tokenizer.ggml.tokens", tokens);
  file.set("tokenizer.ggml.token_type", std::vector(tokens.size(), 3));

  add(file, "token_embd.weight", {std::ssize(tokens), kWidth});
  for (const std::string norm : {"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"})
    add(file, norm + ".weight", {kWidth});
  for (const std::string part : {"q", "k", "v"})
    add_with_bias(file, "blk.0.attn_" + part, {kWidth, kWidth});
  add(file, "blk.0.attn_output.weight", {kWidth, kWidth});
  add(file, "blk.0.ffn_gate.weight", {64, kWidth});
  add(file, "blk.0.ffn_up.weight", {64, kWidth});
  add(file, "blk.0.ffn_down.weight", {kWidth, 64});
  return file;
}

GgufBuilder make_projector() {
  GgufBuilder file;
  file.set("general.architecture", "clip").set("clip.projector_type", "resampler");
  file.set("clip.minicpmv_version", 3).set("clip.use_gelu", true);
  file.set("clip.vision.block_count", SmallMiniCpm::kBlocks - 1)
      .set("clip.vision.image_size", 448U);
  file.set("clip.vision.attention.head_count", 2U).set("clip.vision.projection_dim", 0U);

  add_with_bias(file, "v.patch_embd", {kTowerWidth, 3, 14, 14});
  add(file, "v.position_embd.weight", {4900, kTowerWidth});
  add_with_bias(file, "v.post_ln", {kTowerWidth});
  for (Index index = 0; index < SmallMiniCpm::kBlocks; ++index) {
    const std::string block = "v.blk." + std::to_string(index) + ".";
    for (const char* norm : {"ln1", "ln2"}) add_with_bias(file, block + norm, {kTowerWidth});
    for (const char* part : {"attn_q", "attn_k", "attn_v", "attn_out"})
      add_with_bias(file, block + part, {kTowerWidth, kTowerWidth});
    add_with_bias(file, block + "ffn_down", {48, kTowerWidth});
    add_with_bias(file, block + "ffn_up", {kTowerWidth, 48});
  }
  add(file, "resampler.query", {64, kWidth});
  add(file, "resampler.pos_embed_k", {1, kWidth});
  add(file, "resampler.kv.weight", {kWidth, kTowerWidth});
  add(file, "resampler.proj.weight", {kWidth, kWidth});
  for (const std::string norm : {"q", "kv", "post"})
    add_with_bias(file, "resampler.ln_" + norm, {kWidth});
  for (const std::string part : {"q", "k", "v", "out"})
    add_with_bias(file, "resampler.attn." + part, {kWidth, kWidth});
  return file;
}

}  // namespace

SmallMiniCpm::SmallMiniCpm() : decoder(make_decoder()), projector(make_projector()) {}

GgufBuilder::Tensor SmallMiniCpm::random(const std::vector<Index>& shape) {
  static std::mt19937 generator(1);
  const Index cols = std::accumulate(shape.begin() + 1, shape.end(), Index{1}, std::multiplies());
  std::normal_distribution<float> normal(0, 1 / std::sqrt(static_cast<float>(cols)));
  GgufBuilder::Tensor tensor{shape};
  for (Index index = 0; index < shape.front() * cols; ++index)
    tensor.data += bytes_of(normal(generator));
  return tensor;
}

models::Model SmallMiniCpm::load(const models::LoadOptions& options) const {
  folder.write("mmproj.gguf", projector.bytes());
  return models::load_model(folder.write("model.gguf", decoder.bytes()).native(), options);
}

}  // namespace vlm::test
