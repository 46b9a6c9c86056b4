#include "models/dspark/backbone.h"

#include <algorithm>
#include <utility>

#include "kernels/formats/gather.h"
#include "models/layers/common.h"

namespace vlm::models::dspark {
namespace {

using kernels::RowMode;

Context& context_of(const auto& request) { return static_cast<Context&>(*request.context); }

}  // namespace

Backbone::Backbone(BackboneWeights weights)
    : weights_(std::move(weights)),
      head_size_(std::ssize(weights_.layers.front().key_norm.gain)),
      fusion_(in_place(weights_.fusion)) {
  for (const LayerWeights& layer : weights_.layers) {
    layers_.push_back({in_place(layer.query), in_place(layer.key), in_place(layer.value),
                       in_place(layer.output), in_place(layer.feed_forward)});
  }
}

void Backbone::compact(kernels::Compute& compute, CompactCopies& copies) {
  const auto copy = [&](LinearWeights& linear) {
    linear.matrix = copies.of(compute, linear.matrix);
    return in_place(linear);
  };
  for (std::size_t index = 0; index < layers_.size(); ++index) {
    LayerWeights& weights = weights_.layers[index];
    Layer& layer = layers_[index];
    layer.query = copy(weights.query);
    layer.output = copy(weights.output);
    layer.feed_forward.gate = copy(weights.feed_forward.gate);
    layer.feed_forward.up = copy(weights.feed_forward.up);
    layer.feed_forward.down = copy(weights.feed_forward.down);
  }
}

std::unique_ptr<Context> Backbone::new_context(kernels::CacheFormat format) const {
  const kernels::KeyValuePages pages(kernels::make_page_layout(head_size_, format),
                                     layers_.front().key.outputs() / head_size_);
  return std::make_unique<Context>(std::vector(layers_.size(), pages), fusion_.weights().cols);
}

/// Stores the rows that wait in the batch's contexts.
template <class Request>
void Backbone::catch_up(kernels::Compute& compute, std::span<const Request> batch) {
  shares_.clear();
  Index rows = 0;
  for (const Request& request : batch) {
    Context& context = context_of(request);
    if (context.waiting().rows > 0) shares_.push_back({&context, context.waiting().rows});
    rows += context.waiting().rows;
  }
  if (rows == 0) return;
  const Rows taps = taps_.shape(rows, fusion_.weights().cols);
  float* next = taps.data;
  for (const Share& share : shares_) {
    next = std::copy_n(share.context->waiting().data, share.rows * taps.cols, next);
  }
  store(compute, taps, RowMode::Few);
}

void Backbone::observe(kernels::Compute& compute, std::span<const KeptRows> batch, ConstRows taps,
                       RowMode mode) {
  const auto can_wait = [](const KeptRows& kept) {
    return context_of(kept).waiting().rows + std::ssize(kept.ids) <= Context::kMostWaiting;
  };
  if (mode == RowMode::Few && std::ranges::all_of(batch, can_wait)) {
    for (Index row = 0; const KeptRows& kept : batch) {
      context_of(kept).add_waiting(taps.slice_rows(row, std::ssize(kept.ids)));
      row += std::ssize(kept.ids);
    }
    return;
  }
  catch_up(compute, batch);
  shares_.clear();
  for (const KeptRows& kept : batch) {
    if (!kept.ids.empty()) shares_.push_back({&context_of(kept), std::ssize(kept.ids)});
  }
  if (!shares_.empty()) store(compute, taps, mode);
}

/// Turns the taps of the shares' rows into every layer's keys and values.
void Backbone::store(kernels::Compute& compute, ConstRows taps, RowMode mode) {
  const Rows fused = normed_.shape(taps.rows, fusion_.outputs());
  kernels::multiply(compute, taps, {{.linear = fusion_, .output = fused, .sensitive = true}}, mode);
  normalize(compute, weights_.fusion_norm, fused, fused);

  const RopeTurns turns = prepare_turns(compute);
  for (Index index = 0; index < std::ssize(layers_); ++index) {
    const Layer& layer = layers_[index];
    const Rows keys = keys_.shape(taps.rows, layer.key.outputs());
    const Rows values = values_.shape(taps.rows, layer.value.outputs());
    kernels::multiply(compute, fused, {{layer.key, keys}, {layer.value, values}}, mode);
    place(compute, turns, weights_.layers[index].key_norm, keys);
    kernels::store(compute, spans_of(index, keys, values, {}));
  }
  for (const Share& share : shares_)
    share.context->set_stored(share.context->stored() + share.rows);
}

ConstRows Backbone::run(kernels::Compute& compute, std::span<const DraftRequest> batch) {
  catch_up(compute, batch);
  const Index size = block().rows;
  shares_.clear();
  for (const DraftRequest& request : batch) shares_.push_back({&context_of(request), size});

  const Rows residual = residual_.shape(std::ssize(batch) * size, fusion_.outputs());
  const auto token_of = [&](Index row) -> Index {
    return row % size == 0 ? batch[row / size].ids.back() : block().mask_token;
  };
  kernels::gather_rows(compute, weights_.embeddings, token_of, residual);

  const RopeTurns turns = prepare_turns(compute);
  const Rows normed = normed_.shape(residual.rows, residual.cols);
  for (Index index = 0; index < std::ssize(layers_); ++index) {
    const Layer& layer = layers_[index];
    const LayerWeights& weights = weights_.layers[index];
    const Rows queries = queries_.shape(residual.rows, layer.query.outputs());
    const Rows keys = keys_.shape(residual.rows, layer.key.outputs());
    const Rows values = values_.shape(residual.rows, layer.value.outputs());

    normalize(compute, weights.attention_norm, residual, normed);
    kernels::multiply(compute, normed,
                      {{layer.query, queries}, {layer.key, keys}, {layer.value, values}},
                      RowMode::Few);
    place(compute, turns, weights.query_norm, queries);
    place(compute, turns, weights.key_norm, keys);
    kernels::attend(compute, spans_of(index, keys, values, queries),
                    weights.reach.causal ? kernels::Mask::Causal : kernels::Mask::None);
    kernels::multiply(compute, queries,
                      {{.linear = layer.output, .output = residual, .accumulate = true}},
                      RowMode::Few);
    normalize(compute, weights.feed_forward_norm, residual, normed);
    layer.feed_forward.add_to(compute, normed, residual, hidden_, RowMode::Few);
  }

  const Index drafts = block().drafts();
  for (Index request = 0; request < std::ssize(batch); ++request) {
    normalize(compute, weights_.final_norm,
              residual.slice_rows((request + 1) * size - drafts, drafts),
              normed.slice_rows(request * drafts, drafts));
  }
  return normed.slice_rows(0, std::ssize(batch) * drafts);
}

/// A row is placed by its number, even where the model places images' rows on three axes.
RopeTurns Backbone::prepare_turns(kernels::Compute& compute) {
  positions_.clear();
  for (const Share& share : shares_) {
    for (Index row = 0; row < share.rows; ++row) {
      positions_.push_back({static_cast<std::int32_t>(share.context->stored() + row)});
    }
  }
  ids_.resize(positions_.size());
  const Span rows{.ids = ids_, .positions = positions_};
  RopeTurns turns(turns_);
  turns.prepare(compute, weights_.rope, {&rows, 1});
  return turns;
}

/// Normalizes and turns each head of some rows, which have no gaps between them.
void Backbone::place(kernels::Compute& compute, const RopeTurns& turns, const RmsNormWeights& norm,
                     Rows heads) const {
  const Rows each{heads.data, heads.rows * heads.cols / head_size_, head_size_};
  normalize(compute, norm, each, each);
  turns.turn_heads(compute, heads, head_size_);
}

/// The results take the place of the queries, if there are any.
std::span<const kernels::AttentionSpan> Backbone::spans_of(Index layer, ConstRows keys,
                                                           ConstRows values, Rows queries) {
  spans_.clear();
  for (Index row = 0; const auto& [context, rows] : shares_) {
    const Rows asking = queries.rows > 0 ? queries.slice_rows(row, rows) : queries;
    spans_.push_back({.pages = &context->pages(layer),
                      .first_position = context->stored(),
                      .keys = keys.slice_rows(row, rows),
                      .values = values.slice_rows(row, rows),
                      .queries = asking,
                      .output = asking,
                      .window = weights_.layers[layer].reach.window});
    row += rows;
  }
  return spans_;
}

}  // namespace vlm::models::dspark
