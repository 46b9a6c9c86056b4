#include "models/layers/self_attention.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/elementwise/kernels.h"
#include "models/layers/common.h"

namespace vlm::models {
namespace {

struct PagedState final : MixerState {
  explicit PagedState(kernels::KeyValuePages held) : pages(std::move(held)) {}

  std::unique_ptr<MixerState> fork(Index length) const override {
    auto copy = std::make_unique<PagedState>(pages.prefix(length));
    if (index_keys) copy->index_keys = index_keys->prefix(length);
    return copy;
  }
  void visit_blocks(BlockVisitor visit) const override {
    pages.visit_pages(visit);
    if (index_keys) index_keys->visit_pages(visit);
  }

  kernels::KeyValuePages pages;
  std::optional<kernels::KeyValuePages> index_keys;
};

PagedState& state_of(const Span& span, Index layer) {
  return static_cast<PagedState&>(span.sequence->state(layer));
}

/// Whether the bias, not the keys, would set the step of int8 codes. Rotation does not help, as it
/// keeps the norm. Qwen2 7B's heads have biases of norm near 11, but over 300 in two layers.
bool has_huge_bias(const LinearWeights& key, Index head_size) {
  constexpr float kLargestNorm = 24;
  for (auto head = key.bias.begin(); head != key.bias.end(); head += head_size) {
    if (std::inner_product(head, head + head_size, head, 0.0F) > kLargestNorm * kLargestNorm)
      return true;
  }
  return false;
}

class SelfAttention final : public Mixer {
 public:
  explicit SelfAttention(SelfAttentionWeights weights)
      : head_size_(weights.head_size),
        query_(in_place(weights.query)),
        key_(in_place(weights.key)),
        value_(in_place(weights.value)),
        output_(in_place(weights.output)),
        query_norm_(std::move(weights.query_norm)),
        key_norm_(std::move(weights.key_norm)),
        rope_(std::move(weights.rope)),
        gated_(weights.gated),
        keys_need_floats_(has_huge_bias(weights.key, head_size_)) {
    if (weights.indexer) indexer_.emplace(std::move(*weights.indexer));
  }

  std::unique_ptr<MixerState> new_state(kernels::CacheFormat format) const override {
    auto state = std::make_unique<PagedState>(empty_pages(format));
    if (indexer_) state->index_keys = indexer_->empty_keys(format);
    return state;
  }
  Index state_bytes(Index positions, kernels::CacheFormat format) const override {
    return empty_pages(format).bytes_for(positions) +
           (indexer_ ? indexer_->empty_keys(format).bytes_for(positions) : 0);
  }

  void forward(const Pass& pass, Index layer, ConstRows input, Rows residual) const override {
    pass.turns.prepare(pass.compute, rope_, pass.spans);
    if (indexer_) {
      indexer_->forward(pass, input, [&](const Span& span) -> kernels::KeyValuePages& {
        return *state_of(span, layer).index_keys;
      });
    }
    const auto [projected, keys, values] = side_by_side(
        pass.workspace.first, input.rows, query_.outputs(), key_.outputs(), key_.outputs());
    // Errors in keys and values reach every later row. In bf16 they cost 2% of a prefill and halve
    // its error.
    kernels::multiply(pass.compute, input,
                      {{query_, projected},
                       {.linear = key_, .output = keys, .sensitive = true},
                       {.linear = value_, .output = values, .sensitive = true}},
                      pass.mode);
    const Rows gates = projected.slice_cols(0, projected.cols / 2);
    const Rows queries = gated_ ? take_queries(pass, projected) : projected;
    place(pass, queries, keys);

    const Rows attended = pass.workspace.second.shape(residual.rows, queries.cols);
    std::vector<kernels::AttentionSpan>& spans = pass.workspace.attention_spans;
    spans.clear();
    Index row = 0;
    Index output_row = 0;
    for (const Span& span : pass.spans) {
      const Index rows = std::ssize(span.ids);
      const Index asking = pass.rows_going_on(span);
      spans.push_back({.pages = &state_of(span, layer).pages,
                       .first_position = span.start(),
                       .keys = keys.slice_rows(row, rows),
                       .values = values.slice_rows(row, rows),
                       .queries = queries.slice_rows(row + rows - asking, asking),
                       .output = attended.slice_rows(output_row, asking)});
      if (indexer_) spans.back().blocks = indexer_->blocks_of(pass, span, row);
      row += rows;
      output_row += asking;
    }
    kernels::attend(pass.compute, spans, kernels::Mask::Causal);
    if (gated_) apply_gates(pass, pass.keep_going_on(gates), attended);
    kernels::multiply(pass.compute, attended,
                      {{.linear = output_, .output = residual, .accumulate = true}},
                      pass.mode_going_on());
  }

 private:
  kernels::KeyValuePages empty_pages(kernels::CacheFormat format) const {
    return {kernels::make_page_layout(head_size_, format, keys_need_floats_),
            key_.outputs() / head_size_};
  }

  /// Moves the queries out from between their gates, which close up.
  Rows take_queries(const Pass& pass, Rows projected) const {
    const Rows queries = pass.workspace.third.shape(projected.rows, projected.cols / 2);
    pass.compute.for_each_row("gates", queries.rows, projected.cols,
                              [&](Index row, int /*worker*/) {
                                float* both = projected.row(row);
                                for (Index col = 0; col < queries.cols; col += head_size_) {
                                  std::copy_n(both + 2 * col, head_size_, queries.row(row) + col);
                                  std::copy_n(both + 2 * col + head_size_, head_size_, both + col);
                                }
                              });
    return queries;
  }

  static void apply_gates(const Pass& pass, ConstRows gates, Rows attended) {
    pass.compute.for_each_row("gates", gates.rows, gates.cols, [&](Index row, int /*worker*/) {
      pass.compute.table().elementwise.gate(attended.row(row), gates.row(row), gates.cols,
                                            attended.row(row));
    });
  }

  /// Normalizes each head, where the model does, and turns it by its position.
  void place(const Pass& pass, Rows queries, Rows keys) const {
    kernels::Compute& compute = pass.compute;
    const auto place_heads = [&](Rows heads, Index row, const std::optional<RmsNormWeights>& norm) {
      for (float* head = heads.row(row); head != heads.row(row) + heads.cols; head += head_size_) {
        if (norm) {
          compute.table().elementwise.rms_norm(head, head_size_, norm->gain.data(), norm->epsilon,
                                               head);
        }
        pass.turns.turn(compute, row, head);
      }
    };
    compute.for_each_row("rope", queries.rows, queries.cols + keys.cols,
                         [&](Index row, int /*worker*/) {
                           place_heads(queries, row, query_norm_);
                           place_heads(keys, row, key_norm_);
                         });
  }

  Index head_size_;
  kernels::Linear query_, key_, value_, output_;
  std::optional<RmsNormWeights> query_norm_, key_norm_;
  Rope rope_;
  bool gated_;
  bool keys_need_floats_;
  std::optional<BlockIndexer> indexer_;
};

}  // namespace

std::unique_ptr<Mixer> make_self_attention(SelfAttentionWeights weights) {
  return std::make_unique<SelfAttention>(std::move(weights));
}

}  // namespace vlm::models
