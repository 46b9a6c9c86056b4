#include "models/dspark/tensors.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "models/common/feed_forward.h"
#include "models/common/settings.h"
#include "models/dspark/config.h"

namespace vlm::models::dspark {
namespace {

/// Finds a drafter's modules, each of which has one name in safetensors and another in a GGUF.
class Modules {
 public:
  Modules(const Binder& tensors, const Config& config, const Target& target)
      : tensors_(tensors), config_(config), target_(target) {
    for (const char* prefix : {"model.", "language_model.model.dspark."}) {
      if (tensors.has(std::string(prefix) + "fc.weight")) prefix_ = prefix;
    }
  }

  void check_fit() const {
    const Index width = target_.embeddings.cols;
    if (config_.width != width) {
      fail_misfit(
          fmt::format("its hidden size is {}, and the model's is {}", config_.width, width));
    }
    if (config_.target_layers.value_or(target_.layers) != target_.layers) {
      fail_misfit(fmt::format("it is for {} layers, and the model has {}",
                              config_.target_layers.value_or(0), target_.layers));
    }
    if (const Index last = std::ranges::max(config_.taps); last >= target_.layers) {
      fail_misfit(
          fmt::format("it reads layer {}, and the model's last is {}", last, target_.layers - 1));
    }
    if (config_.target_vocabulary) check_vocabulary(*config_.target_vocabulary);
    check_token(config_.block.mask_token);
  }

  BackboneWeights backbone() {
    const Index width = config_.width;
    const bool has_final_norm = tensors_.has(prefix_ + "final_norm.weight");
    BackboneWeights weights{
        .block = config_.block,
        .rope = config_.rope,
        .embeddings = embeddings(),
        .fusion = linear(prefix_ + "fc", width, std::ssize(config_.taps) * width),
        .fusion_norm = norm(name("hidden_norm", "enc.output_norm"), width),
        .final_norm = norm(name(has_final_norm ? "final_norm" : "norm", "output_norm"), width)};
    for (Index index = 0; index < std::ssize(config_.layers); ++index) {
      weights.layers.push_back(layer(index));
    }
    return weights;
  }

  ChainWeights chain() {
    ChainWeights weights{.head = lent(target_.head), .tokens = draft_tokens()};
    const Index rows = weights.tokens.empty() ? target_.head.rows : std::ssize(weights.tokens);
    const std::string head = tensors_.is_gguf() ? "output.weight" : outer("lm_head.weight");
    if (tensors_.has(head) || !weights.tokens.empty()) {
      weights.head = tensors_.matrix(head, {rows, config_.width});
    }
    if (config_.markov) weights.markov = markov(*config_.markov, rows);
    weights.confidence = confidence(weights.markov ? weights.markov->codes.cols : 0);
    // These serve training.
    tensors_.ignore(outer("t2d"));
    tensors_.ignore_all(prefix_ + "verifier_");
    return weights;
  }

 private:
  [[noreturn]] void fail_misfit(const std::string& reason) const {
    fail(ErrorCode::InvalidArgument,
         "the drafter {} does not fit {}: {}; use one that was trained for this model",
         tensors_.checkpoint().path().string(), target_.name, reason);
  }

  void check_vocabulary(Index tokens) const {
    if (tokens == target_.embeddings.rows) return;
    fail_misfit(
        fmt::format("it is for {} tokens, and the model has {}", tokens, target_.embeddings.rows));
  }

  void check_token(Index token) const {
    if (token >= 0 && token < target_.embeddings.rows) return;
    fail_misfit(
        fmt::format("it uses token {}, and the model has {}", token, target_.embeddings.rows));
  }

  std::string name(const std::string& safetensors, const std::string& gguf) const {
    return tensors_.is_gguf() ? gguf : prefix_ + safetensors;
  }
  /// For a tensor that may lie outside the module that has the others.
  std::string outer(const std::string& tensor) const {
    return tensors_.has(tensor) ? tensor : prefix_ + tensor;
  }

  /// The model goes on reading its own weights, so a copy must not release their pages.
  static kernels::WeightMatrix lent(kernels::WeightMatrix matrix) {
    matrix.mapped = false;
    return matrix;
  }

  LinearWeights linear(const std::string& module, Index outputs, Index inputs) {
    return tensors_.linear(module, outputs, inputs, Bias::IfPresent);
  }

  RmsNormWeights norm(const std::string& module, Index size) {
    return config_.centred_norms ? tensors_.centred_rms_norm(module, size, config_.epsilon)
                                 : tensors_.rms_norm(module, size, config_.epsilon);
  }

  /// A matrix with a row for each of the model's tokens.
  kernels::WeightMatrix by_token(const std::string& tensor, Index cols) {
    check_vocabulary(tensors_.length(tensor, 2, 0));
    return tensors_.matrix(tensor, {target_.embeddings.rows, cols});
  }

  kernels::WeightMatrix embeddings() {
    const std::string own = name("embed_tokens.weight", "token_embd.weight");
    if (config_.has_embeddings && tensors_.has(own)) return by_token(own, config_.width);
    tensors_.ignore(own);
    return target_.embeddings;
  }

  LayerWeights layer(Index index) {
    std::string prefix = name("layers.", "blk.") + std::to_string(index) + ".";
    if (tensors_.has_any(prefix + "decoder_layer.")) prefix += "decoder_layer.";
    const auto part = [&](const char* safetensors, const char* gguf) {
      return prefix + (tensors_.is_gguf() ? gguf : safetensors);
    };
    const Index width = config_.width;
    const Index queries = config_.heads * config_.head_size;
    const Index keys = config_.key_value_heads * config_.head_size;
    return {.reach = config_.layers[index],
            .attention_norm = norm(part("input_layernorm", "attn_norm"), width),
            .query_norm = norm(part("self_attn.q_norm", "attn_q_norm"), config_.head_size),
            .key_norm = norm(part("self_attn.k_norm", "attn_k_norm"), config_.head_size),
            .feed_forward_norm = norm(part("post_attention_layernorm", "ffn_norm"), width),
            .query = linear(part("self_attn.q_proj", "attn_q"), queries, width),
            .key = linear(part("self_attn.k_proj", "attn_k"), keys, width),
            .value = linear(part("self_attn.v_proj", "attn_v"), keys, width),
            .output = linear(part("self_attn.o_proj", "attn_output"), width, queries),
            .feed_forward = bind_dense_swiglu(tensors_, part("mlp.", ""),
                                              {width, config_.hidden_width, config_.gating})};
  }

  /// A GGUF lists a small vocabulary's tokens, and safetensors how far each is from its row.
  std::vector<TokenId> draft_tokens() {
    const loaders::Tensor* table = tensors_.checkpoint().find_tensor(outer("d2t"));
    if (table == nullptr) return {};
    tensors_.ignore(table->name);
    std::vector<TokenId> tokens;
    for (const Index stored : table->integers()) {
      const Index token =
          std::min(stored, kMaxCount) + (tensors_.is_gguf() ? 0 : std::ssize(tokens));
      check_token(token);
      tokens.push_back(static_cast<TokenId>(token));
    }
    return tokens;
  }

  MarkovWeights markov(MarkovKind kind, Index head_rows) {
    const auto part = [&](const std::string& leaf) { return name("markov_head." + leaf, leaf); };
    const Index rank = tensors_.length(part("markov_w1.weight"), 2, 1);
    MarkovWeights weights{kind, by_token(part("markov_w1.weight"), rank),
                          tensors_.matrix(part("markov_w2.weight"), {head_rows, rank})};
    if (kind == MarkovKind::Gated) {
      weights.mixer = linear(part("gate_proj"), rank, config_.width + rank);
    } else if (kind == MarkovKind::Recurrent) {
      weights.mixer = linear(part("joint_proj"), 3 * rank, config_.width + 2 * rank);
    }
    return weights;
  }

  std::optional<ConfidenceWeights> confidence(Index rank) {
    const std::string module = name("confidence_head.proj.", "conf_proj.");
    const loaders::Tensor* stored = tensors_.checkpoint().find_tensor(module + "weight");
    if (stored == nullptr || !config_.has_confidence) {
      tensors_.ignore_all(module);
      return {};
    }
    const bool reads_code = loaders::count_elements(stored->shape) != config_.width;
    return {{tensors_.values(stored->name, {config_.width + (reads_code ? rank : 0)}),
             tensors_.has(module + "bias") ? tensors_.values(module + "bias", {1}).front() : 0}};
  }

  Binder tensors_;
  const Config& config_;
  const Target& target_;
  std::string prefix_;
};

}  // namespace

Weights bind_weights(const loaders::Checkpoint& drafter, const Target& target) {
  const Binder tensors = Binder(drafter).as(TensorRole::MtpProjection);
  const Config config = read_config(tensors);
  Modules modules(tensors, config, target);
  modules.check_fit();
  Weights weights{config.taps};
  weights.backbone = modules.backbone();
  weights.chain = modules.chain();
  tensors.finish();
  return weights;
}

}  // namespace vlm::models::dspark
