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

/// The rows of a span from `first` up to `end`.
Span part_of(const Span& span, Index first, Index end) {
  const auto cut = [&](auto all) { return all.empty() ? all : all.subspan(first, end - first); };
  const Index first_logit_row = std::ssize(span.ids) - span.logit_rows;
  return {.sequence = span.sequence,
          .ids = cut(span.ids),
          .embeddings = cut(span.embeddings),
          .logit_rows = std::max<Index>(0, end - std::max(first, first_logit_row)),
          .positions = cut(span.positions),
          .earlier_rows = first};
}

std::unique_ptr<Residual> make_residual(const std::vector<DecoderLayer>& layers) {
  std::vector<HyperConnectionWeights> connections;
  for (const DecoderLayer& layer : layers) {
    if (layer.mixer_connection) connections.push_back(*layer.mixer_connection);
    if (layer.feed_forward_connection) connections.push_back(*layer.feed_forward_connection);
  }
  return connections.empty() ? make_plain_residual()
                             : make_hyper_connections(std::move(connections));
}

}  // namespace

Decoder::Decoder(DecoderWeights weights)
    : weights_(std::move(weights)),
      head_(weights_.head, {}),
      residual_(make_residual(weights_.layers)) {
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

Index Decoder::state_bytes(Index positions, kernels::CacheFormat format) const {
  Index bytes = 2 * recurrent_offsets_.back() * Index{sizeof(float)};
  for (const DecoderLayer& layer : weights_.layers) {
    bytes += layer.mixer->state_bytes(positions, format);
  }
  return bytes;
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

/// Mixers gain nothing from the long passes that experts want, so they take those in parts.
void Decoder::mix(const Pass& pass, Index layer, ConstRows input, Rows results) {
  const Mixer& mixer = *weights_.layers[layer].mixer;
  if (input.rows <= kMostRows) return mixer.forward(pass, layer, input, results);

  const Index part_rows = ceil_div(input.rows, ceil_div(input.rows, kMostRows));
  Index result_row = 0;
  for (Index first = 0; first < input.rows; first += part_rows) {
    const Index rows = std::min(part_rows, input.rows - first);
    part_spans_.clear();
    Index going_on = 0;
    Index start = -first;  // Of each span, from the part's first row.
    for (const Span& span : pass.spans) {
      const Index from = std::max<Index>(0, -start);
      const Index to = std::min(std::ssize(span.ids), rows - start);
      if (from < to)
        going_on += pass.rows_going_on(part_spans_.emplace_back(part_of(span, from, to)));
      start += std::ssize(span.ids);
    }
    const Pass part{.compute = pass.compute,
                    .workspace = pass.workspace,
                    .spans = part_spans_,
                    .mode = pass.mode,
                    .logit_rows_only = pass.logit_rows_only,
                    .recurrent_offset = pass.recurrent_offset,
                    .first_row = first,
                    .whole_rows = input.rows};
    mixer.forward(part, layer, input.slice_rows(first, rows),
                  results.slice_rows(result_row, going_on));
    result_row += going_on;
  }
}

Rows Decoder::forward(kernels::Compute& compute, std::span<const Span> spans,
                      kernels::RowMode mode) {
  return forward(compute, spans, mode, [](Index /*done*/, Index /*layers*/) {});
}

Rows Decoder::forward(kernels::Compute& compute, std::span<const Span> spans, kernels::RowMode mode,
                      FunctionRef<void(Index, Index)> on_layer) {
  for (const Span& span : spans) span.sequence->begin_pass();
  Pass pass{compute, workspace_, spans, mode};
  Rows normed = normed_.shape(pass.whole_rows, width());
  residual_->start(pass, width(), [&](Rows rows) { embed(compute, spans, rows); });

  const Index layers = std::ssize(weights_.layers);
  for (Index index = 0; index < layers; ++index) {
    const DecoderLayer& layer = weights_.layers[index];
    pass.logit_rows_only = index + 1 == layers;
    pass.recurrent_offset = recurrent_offsets_[index];

    residual_->read(pass, 2 * index, layer.mixer_norm, normed);
    if (pass.logit_rows_only) residual_->keep_going_on(pass);
    residual_->write(pass, 2 * index, [&](Rows results) {
      mix(pass, index, normed, results);
      normed = normed.slice_rows(0, results.rows);
    });
    residual_->read(pass, 2 * index + 1, layer.feed_forward_norm, normed);
    residual_->write(pass, 2 * index + 1,
                     [&](Rows results) { layer.feed_forward->forward(pass, normed, results); });
    on_layer(index + 1, layers);
  }

  normalize(compute, weights_.final_norm, residual_->finish(pass), normed);
  const Rows logits = logits_.shape(normed.rows, vocabulary());
  kernels::multiply(compute, normed, {{head_, logits}}, kernels::RowMode::Few);
  for (const Span& span : spans) span.sequence->end_pass(std::ssize(span.ids));
  return logits;
}

}  // namespace vlm::models
