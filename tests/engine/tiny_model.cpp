#include "tests/engine/tiny_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace vlm::test {
namespace {

constexpr Index kWidth = 64;
constexpr Index kTowerWidth = 32;
constexpr Index kHidden = 96;

constexpr const char* kConfig = R"({
  "architectures": ["Idefics3ForConditionalGeneration"], "model_type": "idefics3",
  "image_token_id": 258, "scale_factor": 2, "tie_word_embeddings": false,
  "text_config": {"model_type": "llama", "hidden_size": 64, "intermediate_size": 96,
    "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16,
    "vocab_size": 300, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "rope_theta": 10000},
  "vision_config": {"hidden_size": 32, "intermediate_size": 96, "num_hidden_layers": 2,
    "num_attention_heads": 2, "image_size": 64, "patch_size": 4}})";

constexpr const char* kPreprocessor = R"({
  "size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 64}, "resample": 1,
  "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]})";

std::string tokenizer_json() {
  std::string vocabulary;
  int unprintable = 0;
  for (int byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173);
    vocabulary += fmt::format(R"({}"\u{:04x}": {})", byte == 0 ? "" : ",",
                              printable ? byte : 256 + unprintable++, byte);
  }
  std::string added;
  int id = TinyModel::kEndToken;
  for (const char* name : {"end_of_utterance", "start", "image", "fake_token_around_image",
                           "global-img", "row_1_col_1", "row_1_col_2", "row_2_col_1", "row_2_col_2",
                           "think", "/think", "tool_call", "/tool_call"}) {
    added +=
        fmt::format(R"({}{{"id": {}, "content": "<{}>", "special": true, "normalized": false}})",
                    added.empty() ? "" : ",", id++, name);
  }
  return fmt::format(R"({{"added_tokens": [{}], "decoder": {{"type": "ByteLevel"}},
    "pre_tokenizer": {{"type": "ByteLevel", "add_prefix_space": false, "use_regex": true}},
    "model": {{"type": "BPE", "vocab": {{{}}}, "merges": []}}}})",
                     added, vocabulary);
}

class RandomSafetensors {
 public:
  explicit RandomSafetensors(std::string spoiled) : spoiled_(std::move(spoiled)) {}

  std::span<float> add(const std::string& name, const std::vector<Index>& shape, float mean,
                       float deviation) {
    std::string sizes;
    Index count = 1;
    for (const Index size : shape) {
      sizes += fmt::format("{}{}", sizes.empty() ? "" : ",", size);
      count *= size;
    }
    const std::size_t start = values_.size();
    std::normal_distribution<float> normal(mean, deviation);
    std::generate_n(std::back_inserter(values_), count,
                    [&] { return name == spoiled_ ? std::nanf("") : normal(random_); });
    header_ += fmt::format(R"({}"{}": {{"dtype": "F32", "shape": [{}], "data_offsets": [{},{}]}})",
                           header_.empty() ? "" : ",", name, sizes, 4 * start, 4 * values_.size());
    return std::span(values_).subspan(start);
  }

  std::span<float> matrix(const std::string& name, Index rows, Index cols) {
    return add(name + ".weight", {rows, cols}, 0, 1.5F / std::sqrt(static_cast<float>(cols)));
  }
  void gain(const std::string& name, Index size) { add(name + ".weight", {size}, 1, 0.1F); }
  void bias(const std::string& name, Index size) { add(name + ".bias", {size}, 0, 0.1F); }

  std::string bytes() const {
    std::string header = "{" + header_ + "}";
    header.resize(round_up(std::ssize(header), 8), ' ');
    const std::uint64_t size = header.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header +
           std::string(reinterpret_cast<const char*>(values_.data()), 4 * values_.size());
  }

 private:
  std::string spoiled_;
  std::mt19937 random_{1};
  std::string header_;
  std::vector<float> values_;
};

void add_decoder(RandomSafetensors& file) {
  file.add("model.text_model.embed_tokens.weight", {TinyModel::kVocabulary, kWidth}, 0, 1);
  for (Index index = 0; index < TinyModel::kLayers; ++index) {
    const std::string layer = fmt::format("model.text_model.layers.{}.", index);
    file.gain(layer + "input_layernorm", kWidth);
    file.gain(layer + "post_attention_layernorm", kWidth);
    for (const char* name : {"q_proj", "o_proj"})
      file.matrix(layer + "self_attn." + name, kWidth, kWidth);
    for (const char* name : {"k_proj", "v_proj"})
      file.matrix(layer + "self_attn." + name, kWidth / 2, kWidth);
    for (const char* name : {"gate_proj", "up_proj"})
      file.matrix(layer + "mlp." + name, kHidden, kWidth);
    file.matrix(layer + "mlp.down_proj", kWidth, kHidden);
  }
  file.gain("model.text_model.norm", kWidth);
  const std::span<float> head = file.matrix("lm_head", TinyModel::kVocabulary, kWidth);
  std::ranges::fill(head.first('a' * kWidth), 0.0F);
  std::ranges::fill(head.subspan(('z' + 1) * kWidth), 0.0F);
}

void add_vision(RandomSafetensors& file) {
  const auto linear = [&](const std::string& name, Index rows, Index cols) {
    file.matrix(name, rows, cols);
    file.bias(name, rows);
  };
  const auto norm = [&](const std::string& name) {
    file.gain(name, kTowerWidth);
    file.bias(name, kTowerWidth);
  };
  const std::string tower = "model.vision_model.";
  file.add(tower + "embeddings.patch_embedding.weight", {kTowerWidth, 3, 4, 4}, 0, 0.3F);
  file.bias(tower + "embeddings.patch_embedding", kTowerWidth);
  file.matrix(tower + "embeddings.position_embedding", 256, kTowerWidth);
  for (Index index = 0; index < TinyModel::kLayers; ++index) {
    const std::string layer = fmt::format("{}encoder.layers.{}.", tower, index);
    norm(layer + "layer_norm1");
    norm(layer + "layer_norm2");
    for (const char* name : {"q_proj", "k_proj", "v_proj", "out_proj"}) {
      linear(layer + "self_attn." + name, kTowerWidth, kTowerWidth);
    }
    linear(layer + "mlp.fc1", kHidden, kTowerWidth);
    linear(layer + "mlp.fc2", kTowerWidth, kHidden);
  }
  norm(tower + "post_layernorm");
  file.matrix("model.connector.modality_projection.proj", kWidth, 4 * kTowerWidth);
}

}  // namespace

TinyModel::TinyModel(const TinyModelOptions& options) {
  RandomSafetensors weights(options.spoiled_tensor);
  add_decoder(weights);
  add_vision(weights);
  write("model.safetensors", weights.bytes());
  write("config.json", kConfig);
  write("generation_config.json", options.generation_config);
  write("preprocessor_config.json", kPreprocessor);
  write("processor_config.json", R"({"image_seq_len": 64})");
  write("tokenizer.json", tokenizer_json());
  write("tokenizer_config.json", R"({"eos_token": "<end_of_utterance>"})");
  write("chat_template.jinja", options.chat_template);
}

const TinyModel& TinyModel::shared() {
  static const TinyModel kModel;
  return kModel;
}

}  // namespace vlm::test
