#include "models/common/decoder_ends.h"

#include <fmt/core.h>

namespace vlm::models {
namespace {

/// Whether the embeddings also serve as a head that is not stored. A GGUF has no key for it.
bool may_tie_head(const Binder& tensors, const DecoderLayout& layout) {
  const auto ties = [](const loaders::Metadata& config) {
    return config.find<bool>("tie_word_embeddings").value_or(false);
  };
  return tensors.is_gguf() || ties(layout.config) || ties(tensors.checkpoint().metadata());
}

}  // namespace

std::string layer_prefix(const Binder& tensors, const DecoderLayout& layout, Index layer) {
  return fmt::format("{}.{}.", tensors.is_gguf() ? "blk" : layout.in_body("layers"), layer);
}

DecoderWeights bind_decoder_ends(const Binder& tensors, const DecoderLayout& layout, Index width,
                                 float epsilon, Gain gain) {
  const bool gguf = tensors.is_gguf();
  const std::string table = (gguf ? "token_embd" : layout.in_body("embed_tokens")) + ".weight";
  const std::string norm = gguf ? "output_norm" : layout.in_body("norm");
  const std::string head = (gguf ? "output" : layout.head) + ".weight";
  const Index vocabulary = tensors.length(table, 2, 0);

  DecoderWeights weights;
  weights.embeddings = tensors.as(TensorRole::Embedding).matrix(table, {vocabulary, width});
  Binder norms = tensors.as(TensorRole::FinalNorm);
  weights.final_norm = gain == Gain::Centred ? norms.centred_rms_norm(norm, width, epsilon)
                                             : norms.rms_norm(norm, width, epsilon);
  const bool tied = !tensors.has(head) && may_tie_head(tensors, layout);
  weights.head =
      tied ? weights.embeddings : tensors.as(TensorRole::LmHead).matrix(head, {vocabulary, width});
  return weights;
}

}  // namespace vlm::models
