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
          .earlier_rows = span.earlier_rows + first};
}

Index logit_rows(std::span<const Span> spans) {
  Index rows = 0;
  for (const Span& span : spans) rows += span.logit_rows;
  return rows;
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
  for (const DecoderLayer& layer : weights_.layers) {
    recurrent_offsets_.push_back(recurrent_offsets_.back() +
                                 round_up(layer.mixer->recurrent_size(), kCacheLine / 4));
    trace_offsets_.push_back(trace_offsets_.back() +
                             round_up(layer.mixer->trace_size(), kCacheLine / 4));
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
                    .whole_rows = input.rows,
                    .trace = pass.trace};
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
  const bool tentative = std::ranges::any_of(spans, &Span::tentative);
  traces_ = trace_buffer_.shape(tentative ? pass.whole_rows : 0, trace_offsets_.back());
  taps_ = tap_buffer_.shape(pass.whole_rows, std::ssize(tap_points_) * width());
  residual_->start(pass, width(), [&](Rows rows) { embed(compute, spans, rows); });

  const Index last = layers() - 1;
  for (Index index = 0; index < last; ++index) {
    record_taps(pass, index - 1);
    run_layer(pass, index);
    on_layer(index + 1, layers());
  }
  record_taps(pass, last - 1);

  // Only logit rows go on in the last layer, and as few. If its taps need more it runs twice, so
  // that logits do not depend on whether there is a drafter.
  const bool all_go_on = mode == kernels::RowMode::Few && logit_rows(spans) == pass.whole_rows;
  if (!all_go_on && std::ranges::any_of(tap_points_, [&](Index point) { return point >= last; })) {
    const Rows carried = residual_->carried();
    const Rows saved = saved_.shape(carried.rows, carried.cols);
    copy_rows(compute, carried, saved);
    run_layer(pass, last);
    record_last_taps(pass);
    copy_rows(compute, saved, carried);
  }
  pass.logit_rows_only = true;
  run_layer(pass, last);
  if (all_go_on) record_last_taps(pass);
  on_layer(layers(), layers());

  const Rows normed = normed_.shape(logit_rows(spans), width());
  residual_->merge(pass, normed);
  normalize(compute, weights_.final_norm, normed, normed);
  const Rows logits = logits_.shape(normed.rows, vocabulary());
  kernels::multiply(compute, normed, {{head_, logits}}, kernels::RowMode::Few);
  for (const Span& span : spans) {
    if (!span.tentative) span.sequence->end_pass(std::ssize(span.ids));
  }
  return logits;
}

void Decoder::run_layer(Pass& pass, Index index) {
  const DecoderLayer& layer = weights_.layers[index];
  pass.recurrent_offset = recurrent_offsets_[index];
  pass.trace = trace_of(index);
  Rows normed = normed_.shape(pass.whole_rows, width());

  residual_->read(pass, 2 * index, layer.mixer_norm, normed);
  if (pass.logit_rows_only) residual_->keep_going_on(pass);
  residual_->write(pass, 2 * index, [&](Rows results) {
    mix(pass, index, normed, results);
    normed = normed.slice_rows(0, results.rows);
  });
  residual_->read(pass, 2 * index + 1, layer.feed_forward_norm, normed);
  residual_->write(pass, 2 * index + 1,
                   [&](Rows results) { layer.feed_forward->forward(pass, normed, results); });
}

void Decoder::record_taps(const Pass& pass, Index point) {
  for (Index tap = 0; tap < std::ssize(tap_points_); ++tap) {
    if (tap_points_[tap] != point) continue;
    const Rows rows = taps_.slice_cols(tap * width(), width());
    residual_->merge(pass, rows);
    if (point == layers()) normalize(pass.compute, weights_.final_norm, rows, rows);
  }
}

void Decoder::record_last_taps(const Pass& pass) {
  record_taps(pass, layers() - 1);
  record_taps(pass, layers());
}

void Decoder::commit(kernels::Compute& compute, std::span<const Span> spans,
                     std::span<const Index> kept) {
  Index row = 0;
  Index kept_row = 0;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    const Span& span = spans[i];
    if (is_recurrent() && kept[i] > 0 && kept[i] < std::ssize(span.ids)) {
      replay(compute, part_of(span, 0, kept[i]), row);
    }
    if (span.tentative) span.sequence->end_pass(kept[i]);
    if (kept_row != row) std::copy(taps_.row(row), taps_.row(row + kept[i]), taps_.row(kept_row));
    row += std::ssize(span.ids);
    kept_row += kept[i];
  }
  taps_.rows = kept_row;
}

void Decoder::replay(kernels::Compute& compute, const Span& span, Index first_row) {
  Pass pass{compute, workspace_, {&span, 1}, kernels::RowMode::Few};
  for (Index index = 0; index < layers(); ++index) {
    pass.recurrent_offset = recurrent_offsets_[index];
    pass.trace = trace_of(index).slice_rows(first_row, pass.whole_rows);
    weights_.layers[index].mixer->replay(pass);
  }
}

Rows Decoder::trace_of(Index layer) const {
  if (traces_.rows == 0) return {};
  return traces_.slice_cols(trace_offsets_[layer],
                            trace_offsets_[layer + 1] - trace_offsets_[layer]);
}

}  // namespace vlm::models
