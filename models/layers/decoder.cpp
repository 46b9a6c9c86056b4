#include "models/layers/decoder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "kernels/formats/gather.h"
#include "models/layers/common.h"

namespace vlm::models {
namespace {

const float* replacement(const Span& span, Index row) {
  return span.embeddings.empty() ? nullptr : span.embeddings[row];
}

}  // namespace

Decoder::Decoder(DecoderWeights weights) : weights_(std::move(weights)), head_(weights_.head, {}) {
  recurrent_offsets_.push_back(0);
  for (const DecoderLayer& layer : weights_.layers) {
    recurrent_offsets_.push_back(recurrent_offsets_.back() +
                                 round_up(layer.mixer->recurrent_size(), kCacheLine / 4));
  }
}

Index Decoder::most_rows() const {
  Index rows = kMostRows;
  for (const DecoderLayer& layer : weights_.layers) {
    rows = std::max(rows, layer.feed_forward->wanted_rows());
  }
  return rows;
}

Sequence Decoder::new_sequence(kernels::CacheFormat format) const {
  Sequence sequence;
  for (const DecoderLayer& layer : weights_.layers) {
    sequence.states_.push_back(layer.mixer->new_state(format));
  }
  if (is_recurrent()) {
    sequence.recurrent_ = std::make_shared<Buffer<float>>(recurrent_offsets_.back());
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
  for (const Span& span : spans) span.sequence->begin_pass();
  Rows residual = residual_.shape(rows_of(spans).size(), width());
  Rows normed = normed_.shape(residual.rows, width());
  embed(compute, spans, residual);

  for (Index index = 0; index < std::ssize(weights_.layers); ++index) {
    const DecoderLayer& layer = weights_.layers[index];
    normalize(compute, layer.mixer_norm, residual, normed);
    pass.logit_rows_only = &layer == &weights_.layers.back();
    pass.next_feed_forward =
        pass.logit_rows_only ? nullptr : weights_.layers[index + 1].feed_forward.get();
    pass.recurrent_offset = recurrent_offsets_[index];
    residual = pass.keep_going_on(residual);
    layer.mixer->forward(pass, index, normed, residual);
    normed = normed.slice_rows(0, residual.rows);
    normalize(compute, layer.feed_forward_norm, residual, normed);
    layer.feed_forward->forward(pass, normed, residual);
  }

  normalize(compute, weights_.final_norm, residual, normed);
  const Rows logits = logits_.shape(residual.rows, vocabulary());
  kernels::multiply(compute, normed, {{head_, logits}}, kernels::RowMode::Few);
  for (const Span& span : spans) span.sequence->end_pass(std::ssize(span.ids));
  return logits;
}

}  // namespace vlm::models
