#include "models/layers/indexer.h"

#include <algorithm>
#include <utility>

#include "kernels/elementwise/kernels.h"
#include "models/layers/common.h"

namespace vlm::models {
namespace {

bool is_sparse(const Span& span, Index most_positions) {
  return span.start() + std::ssize(span.ids) > most_positions;
}

}  // namespace

Indexer::Indexer(IndexerWeights weights)
    : weights_(std::move(weights)),
      query_(in_place(weights_.query)),
      key_(in_place(weights_.key)),
      head_weights_(in_place(weights_.head_weights)) {
  const Index pool = weights_.pool ? weights_.pool->size : 1;
  rule_ = {.keys = weights_.chosen_positions / pool, .pool = pool};
  if (pool > 1) gate_ = in_place(weights_.pool->gate);
}

kernels::KeyValuePages Indexer::empty_keys(kernels::CacheFormat format) const {
  return {kernels::make_key_layout(key_.outputs(), format), 1};
}

void Indexer::forward(const Pass& pass, ConstRows input, ConstRows low_rank_queries,
                      KeysOf keys_of) const {
  if (weights_.rope) pass.turns.prepare(pass.compute, *weights_.rope, pass.spans);
  store_keys(pass, input, keys_of);

  const Index most = rule_.most_positions();
  const bool sparse =
      std::ranges::any_of(pass.spans, [&](const Span& span) { return is_sparse(span, most); });
  Workspace& workspace = pass.workspace;
  workspace.selection = {workspace.chosen.reserve(sparse ? pass.whole_rows * (1 + most) : 0),
                         pass.whole_rows, 1 + most};
  if (sparse) select(pass, input, low_rank_queries, keys_of);
}

void Indexer::store_keys(const Pass& pass, ConstRows input, KeysOf keys_of) const {
  kernels::Compute& compute = pass.compute;
  const Index size = key_.outputs();
  const Rows all = pass.workspace.second.shape(input.rows, gate_ ? 2 * size : size);
  const Rows keys = all.slice_cols(0, size);
  if (gate_) {
    kernels::multiply(compute, input, {{key_, keys}, {*gate_, all.slice_cols(size, size)}},
                      pass.mode, deciding_precision(pass.mode));
  } else {
    kernels::multiply(compute, input, {{key_, keys}}, pass.mode, deciding_precision(pass.mode));
  }
  normalize(compute, weights_.key_norm, keys, keys);
  if (weights_.rope) pass.turns.turn_heads(compute, keys, size);
  if (gate_) pass.leave_trace(all);

  Index row = 0;
  for (const Span& span : pass.spans) {
    const ConstRows own = all.slice_rows(row, std::ssize(span.ids));
    const kernels::AttentionSpan added{&keys_of(span), span.start() / rule_.pool,
                                       gate_ ? pool_keys(pass, span, own) : own};
    if (added.keys.rows > 0) kernels::store(compute, {&added, 1});
    row += own.rows;
  }
}

void Indexer::replay(const Pass& pass) const {
  if (gate_) fill_pools(pass, pass.spans.front(), pass.trace.slice_cols(0, trace_size()));
}

/// Returns the members of the pools that a span's rows complete, and leaves the rest waiting.
Rows Indexer::fill_pools(const Pass& pass, const Span& span, ConstRows keys_and_gates) const {
  const Index waiting = span.start() % rule_.pool;
  const Rows all = pass.workspace.third.shape(waiting + keys_and_gates.rows, keys_and_gates.cols);
  const Index whole = all.rows / rule_.pool * rule_.pool;
  const RecurrentState state = pass.recurrent_state(span);
  std::copy_n(state.before, waiting * all.cols, all.data);
  copy_rows(pass.compute, keys_and_gates, all.slice_rows(waiting, keys_and_gates.rows));
  std::copy(all.row(whole), all.row(all.rows), state.after);
  return all.slice_rows(0, whole);
}

/// Returns the keys of those pools.
ConstRows Indexer::pool_keys(const Pass& pass, const Span& span, ConstRows keys_and_gates) const {
  const Index size = key_.outputs();
  const Rows all = fill_pools(pass, span, keys_and_gates);
  const Index pools = all.rows / rule_.pool;
  const Rows firsts{all.data, pools, size, rule_.pool * all.stride};
  pass.compute.for_each_row("pool keys", pools, firsts.stride, [&](Index pool, int /*worker*/) {
    const Rows members = all.slice_rows(pool * rule_.pool, rule_.pool);
    pass.compute.table().elementwise.softmax_pool(members.slice_cols(0, size),
                                                  members.slice_cols(size, size),
                                                  weights_.pool->biases.data(), firsts.row(pool));
  });
  return firsts;
}

void Indexer::select(const Pass& pass, ConstRows input, ConstRows low_rank_queries,
                     KeysOf keys_of) const {
  kernels::Compute& compute = pass.compute;
  const auto [queries, head_weights] =
      side_by_side(pass.workspace.second, input.rows, query_.outputs(), head_weights_.outputs());
  kernels::multiply(compute, low_rank_queries, {{query_, queries}}, pass.mode,
                    deciding_precision(pass.mode));
  kernels::multiply(compute, input, {{head_weights_, head_weights}}, pass.mode,
                    deciding_precision(pass.mode));
  if (weights_.rope) pass.turns.turn_heads(compute, queries, key_.outputs());

  Index row = 0;
  for (const Span& span : pass.spans) {
    const kernels::Selection selection = selection_of(pass, span, row);
    const Index skipped = std::ssize(span.ids) - selection.rows;
    kernels::select_positions(
        compute, rule_,
        {.keys = keys_of(span),
         .first_position = span.start() + skipped,
         .queries = queries.slice_rows(row + skipped, selection.rows),
         .head_weights = head_weights.slice_rows(row + skipped, selection.rows),
         .selection = selection});
    row += std::ssize(span.ids);
  }
}

kernels::Selection selection_of(const Pass& pass, const Span& span, Index row) {
  const kernels::Selection& all = pass.workspace.selection;
  if (!is_sparse(span, all.cols - 1)) return {};
  const Index asking = pass.rows_going_on(span);
  return all.slice_rows(pass.first_row + row + std::ssize(span.ids) - asking, asking);
}

}  // namespace vlm::models
