#include "models/layers/decoder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "kernels/formats/gather.h"
#include "models/layers/common.h"

namespace vlm::models {
namespace {

/// Moves the rows that need logits to the front, and returns them.
Rows keep_logit_rows(std::span<const Span> spans, Rows residual) {
  Index kept = 0;
  Index end = 0;
  for (const Span& span : spans) {
    end += std::ssize(span.ids);
    for (Index row = end - span.logit_rows; row < end; ++row, ++kept) {
      if (row != kept) std::copy_n(residual.row(row), residual.cols, residual.row(kept));
    }
  }
  return residual.slice_rows(0, kept);
}

const float* replacement(const Span& span, Index row) {
  return span.embeddings.empty() ? nullptr : span.embeddings[row];
}

}  // namespace

Decoder::Decoder(DecoderWeights weights) : weights_(std::move(weights)), head_(weights_.head, {}) {}

Sequence Decoder::new_sequence(kernels::CacheFormat format) const {
  Sequence sequence;
  for (const DecoderLayer& layer : weights_.layers) {
    sequence.states_.push_back(layer.mixer->new_state(format));
  }
  return sequence;
}

void Decoder::embed(kernels::Compute& compute, std::span<const Span> spans, Rows residual) const {
  const auto rows = rows_of(spans);
  for (Index row = 0; row < residual.rows; ++row) {
    const auto [span, index] = rows[row];
    if (const float* given = replacement(span, index)) {
      std::copy_n(given, residual.cols, residual.row(row));
    } else if (span.ids[index] < 0 || span.ids[index] >= weights_.embeddings.rows) {
      fail(ErrorCode::BadModel, "the tokenizer made token {}, but the model has only {} embeddings",
           span.ids[index], weights_.embeddings.rows);
    }
  }
  const auto token_of = [&](Index row) -> Index {
    const auto [span, index] = rows[row];
    return replacement(span, index) != nullptr ? -1 : span.ids[index];
  };
  kernels::gather_rows(compute, weights_.embeddings, token_of, residual);
}

Rows Decoder::forward(kernels::Compute& compute, std::span<const Span> spans,
                      kernels::RowMode mode) {
  Pass pass{compute, workspace_, spans, mode};
  workspace_.turns.forget();
  Rows residual = residual_.shape(rows_of(spans).size(), width());
  Rows normed = normed_.shape(residual.rows, width());
  embed(compute, spans, residual);

  for (Index index = 0; index < std::ssize(weights_.layers); ++index) {
    const DecoderLayer& layer = weights_.layers[index];
    normalize(compute, layer.mixer_norm, residual, normed);
    if (&layer == &weights_.layers.back()) {
      pass.logit_rows_only = true;
      residual = keep_logit_rows(spans, residual);
    }
    layer.mixer->forward(pass, index, normed, residual);
    normed = normed.slice_rows(0, residual.rows);
    normalize(compute, layer.feed_forward_norm, residual, normed);
    layer.feed_forward->forward(pass, normed, residual);
  }

  normalize(compute, weights_.final_norm, residual, normed);
  const Rows logits = logits_.shape(residual.rows, vocabulary());
  kernels::multiply(compute, normed, {{head_, logits}}, kernels::RowMode::Few);
  for (const Span& span : spans) span.sequence->length_ += std::ssize(span.ids);
  return logits;
}

}  // namespace vlm::models
