#include "models/layers/block_indexer.h"

#include <algorithm>
#include <utility>

#include "models/layers/common.h"

namespace vlm::models {

BlockIndexer::BlockIndexer(BlockIndexerWeights weights)
    : query_(in_place(weights.query)),
      key_(in_place(weights.key)),
      query_norm_(std::move(weights.query_norm)),
      key_norm_(std::move(weights.key_norm)),
      rule_(weights.rule) {}

kernels::KeyValuePages BlockIndexer::empty_keys(kernels::CacheFormat format) const {
  return {kernels::make_key_layout(key_.outputs(), format), 1};
}

bool BlockIndexer::is_sparse(const Span& span) const {
  return span.start() + std::ssize(span.ids) > rule_.most_positions();
}

void BlockIndexer::forward(const Pass& pass, ConstRows input, KeysOf keys_of) const {
  const ConstRows keys = project(pass, key_, key_norm_, input);
  Index row = 0;
  for (const Span& span : pass.spans) {
    const kernels::AttentionSpan added{&keys_of(span), span.start(),
                                       keys.slice_rows(row, std::ssize(span.ids))};
    kernels::store(pass.compute, {&added, 1});
    row += added.keys.rows;
  }
  if (std::ranges::none_of(pass.spans, [&](const Span& span) { return is_sparse(span); })) return;

  const ConstRows queries = project(pass, query_, query_norm_, input);
  pass.workspace.chosen.reserve(input.rows * heads() * (1 + rule_.chosen));
  row = 0;
  for (const Span& span : pass.spans) {
    const Index asking = pass.rows_going_on(span);
    const Index skipped = std::ssize(span.ids) - asking;
    kernels::select_blocks(pass.compute, rule_,
                           {.keys = keys_of(span),
                            .first_position = span.start() + skipped,
                            .queries = queries.slice_rows(row + skipped, asking),
                            .chosen = blocks_of(pass, span, row).chosen});
    row += std::ssize(span.ids);
  }
}

kernels::BlockSelection BlockIndexer::blocks_of(const Pass& pass, const Span& span,
                                                Index row) const {
  if (!is_sparse(span)) return {};
  const Index cols = 1 + rule_.chosen;
  std::int32_t* first = pass.workspace.chosen.data() + row * heads() * cols;
  return {{first, pass.rows_going_on(span) * heads(), cols}, rule_.size};
}

Rows BlockIndexer::project(const Pass& pass, const kernels::Linear& linear,
                           const RmsNormWeights& norm, ConstRows input) const {
  const Index size = key_.outputs();
  const Rows rows = pass.workspace.first.shape(input.rows, linear.outputs());
  const Rows each_head{rows.data, rows.rows * rows.cols / size, size};
  kernels::multiply(pass.compute, input, {{linear, rows}}, pass.mode,
                    deciding_precision(pass.mode));
  normalize(pass.compute, norm, each_head, each_head);
  pass.turns.turn_heads(pass.compute, rows, size);
  return rows;
}

}  // namespace vlm::models
