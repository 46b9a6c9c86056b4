#include "models/layers/latent_attention.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/layers/common.h"
#include "models/layers/indexer.h"
#include "models/layers/latent_heads.h"

namespace vlm::models {
namespace {

struct LatentState final : MixerState {
  LatentState(kernels::KeyValuePages pages, Index pool_size)
      : latents(std::move(pages)), pool(pool_size) {}

  std::unique_ptr<MixerState> fork(Index length) const override {
    auto copy = std::make_unique<LatentState>(latents.prefix(length), pool);
    if (index_keys) copy->index_keys = index_keys->prefix(length / pool);
    return copy;
  }
  void visit_blocks(BlockVisitor visit) const override {
    latents.visit_pages(visit);
    if (index_keys) index_keys->visit_pages(visit);
  }

  kernels::KeyValuePages latents;
  Index pool;  ///< The positions for each of the index_keys.
  std::optional<kernels::KeyValuePages> index_keys;
};

LatentState& state_of(const Span& span, Index layer) {
  return static_cast<LatentState&>(span.sequence->state(layer));
}

class LatentAttention final : public Mixer {
 public:
  explicit LatentAttention(LatentAttentionWeights weights)
      : weights_(std::move(weights)),
        query_(in_place(weights_.query)),
        latent_(in_place(weights_.latent)),
        output_(in_place(weights_.output)),
        latent_size_(std::ssize(weights_.latent_norm.gain)),
        shared_size_(latent_.outputs() - latent_size_),
        query_size_(query_.outputs() / weights_.heads),
        heads_(weights_, query_size_ - shared_size_) {
    if (weights_.low_rank_query) query_down_ = in_place(weights_.low_rank_query->down);
    if (auto* indexer = std::get_if<IndexerWeights>(&weights_.selection)) {
      indexer_ = std::make_unique<Indexer>(std::move(*indexer));
    }
  }

  std::unique_ptr<MixerState> new_state(kernels::CacheFormat format) const override {
    auto state =
        std::make_unique<LatentState>(empty_latents(format), indexer_ ? indexer_->pool() : 1);
    if (indexer_) state->index_keys = indexer_->empty_keys(format);
    return state;
  }
  Index state_bytes(Index positions, kernels::CacheFormat format) const override {
    return empty_latents(format).bytes_for(positions) +
           (indexer_ ? indexer_->empty_keys(format).bytes_for(positions / indexer_->pool()) : 0);
  }
  Index recurrent_size() const override { return indexer_ ? indexer_->recurrent_size() : 0; }
  Index trace_size() const override { return indexer_ ? indexer_->trace_size() : 0; }
  void replay(const Pass& pass) const override {
    if (indexer_) indexer_->replay(pass);
  }

  void forward(const Pass& pass, Index layer, ConstRows input, Rows residual) const override {
    const auto [latents, query_input] = compress(pass, input);
    if (indexer_) {
      indexer_->forward(pass, input, query_input, [&](const Span& span) -> kernels::KeyValuePages& {
        return *state_of(span, layer).index_keys;
      });
    }
    const Rows queries = pass.workspace.second.shape(input.rows, query_.outputs());
    kernels::multiply(pass.compute, query_input, {{query_, queries}}, pass.mode);
    if (weights_.rope) {
      pass.turns.prepare(pass.compute, *weights_.rope, pass.spans);
      pass.turns.turn_heads(pass.compute, latents, latents.cols, latent_size_);
      pass.turns.turn_heads(pass.compute, queries, query_size_, query_size_ - shared_size_);
    }

    const Rows absorbed = absorb(pass, pass.keep_going_on(queries));
    attend(pass, layer, latents, absorbed);
    const Rows values = pass.workspace.second.shape(absorbed.rows, output_.weights().cols);
    heads_.expand_results(pass, absorbed, values);
    kernels::multiply(pass.compute, values,
                      {{.linear = output_, .output = residual, .accumulate = true}},
                      pass.mode_going_on());
  }

 private:
  kernels::KeyValuePages empty_latents(kernels::CacheFormat format) const {
    return {kernels::make_latent_layout(latent_size_, shared_size_, format), 1};
  }

  /// Returns the latents with their shared keys, and what the queries are made from.
  std::pair<Rows, ConstRows> compress(const Pass& pass, ConstRows input) const {
    const auto [latents, low_rank] =
        side_by_side(pass.workspace.first, input.rows, latent_.outputs(),
                     query_down_ ? query_down_->outputs() : 0);
    const kernels::Product to_latents{.linear = latent_, .output = latents, .sensitive = true};
    if (query_down_) {
      kernels::multiply(pass.compute, input, {to_latents, {*query_down_, low_rank}}, pass.mode);
      normalize(pass.compute, weights_.low_rank_query->norm, low_rank, low_rank);
    } else {
      kernels::multiply(pass.compute, input, {to_latents}, pass.mode);
    }
    const Rows normed = latents.slice_cols(0, latent_size_);
    normalize(pass.compute, weights_.latent_norm, normed, normed);
    return {latents, query_down_ ? ConstRows(low_rank) : input};
  }

  /// Turns queries of the heads' keys into queries of the latent and the shared key.
  Rows absorb(const Pass& pass, ConstRows queries) const {
    const Index size = latent_.outputs();
    const Rows absorbed = pass.workspace.third.shape(queries.rows, weights_.heads * size);
    heads_.absorb_queries(pass, queries, absorbed);
    if (shared_size_ == 0) return absorbed;
    pass.compute.for_each_row("shared queries", queries.rows, weights_.heads * shared_size_,
                              [&](Index row, int /*worker*/) {
                                for (Index head = 0; head < weights_.heads; ++head) {
                                  std::copy_n(
                                      queries.row(row) + (head + 1) * query_size_ - shared_size_,
                                      shared_size_, absorbed.row(row) + head * size + latent_size_);
                                }
                              });
    return absorbed;
  }

  /// Stores the latents, and replaces each query with its weighted sum of them.
  void attend(const Pass& pass, Index layer, ConstRows latents, Rows queries) const {
    const bool selects = !std::holds_alternative<NoSelection>(weights_.selection);
    std::vector<kernels::AttentionSpan>& spans = pass.workspace.attention_spans;
    spans.clear();
    Index row = 0;
    Index query_row = 0;
    for (const Span& span : pass.spans) {
      const Rows own = queries.slice_rows(query_row, pass.rows_going_on(span));
      spans.push_back(
          {.pages = &state_of(span, layer).latents,
           .first_position = span.start(),
           .keys = latents.slice_rows(row, std::ssize(span.ids)),
           .queries = own,
           .output = own,
           .selection = selects ? selection_of(pass, span, row) : kernels::Selection{}});
      row += std::ssize(span.ids);
      query_row += own.rows;
    }
    const float scale = weights_.score_factor / std::sqrt(static_cast<float>(query_size_));
    kernels::attend_to_latents(pass.compute, spans, scale, pass.mode_going_on());
  }

  LatentAttentionWeights weights_;
  kernels::Linear query_, latent_, output_;
  std::optional<kernels::Linear> query_down_;
  Index latent_size_, shared_size_, query_size_;
  mutable LatentHeads heads_;
  std::unique_ptr<Indexer> indexer_;
};

}  // namespace

std::unique_ptr<Mixer> make_latent_attention(LatentAttentionWeights weights) {
  return std::make_unique<LatentAttention>(std::move(weights));
}

}  // namespace vlm::models
