#pragma once

#include <optional>

#include "kernels/attention/selection.h"
#include "kernels/matmul/matmul.h"
#include "models/layers/latent_attention.h"

namespace vlm::models {

/// The part of sparse attention that chooses positions.
class Indexer {
 public:
  using KeysOf = FunctionRef<kernels::KeyValuePages&(const Span&)>;

  explicit Indexer(IndexerWeights weights);

  kernels::KeyValuePages empty_keys(kernels::CacheFormat format) const;
  /// The positions that a key stands for.
  Index pool() const { return rule_.pool; }
  /// The keys and gates of a pool that is not yet whole.
  Index recurrent_size() const { return (rule_.pool - 1) * 2 * key_.outputs(); }
  /// A row's key and gate.
  Index trace_size() const { return gate_ ? 2 * key_.outputs() : 0; }

  /// Stores the keys of the pass's rows, and leaves a selection for selection_of(). It uses the
  /// workspace's second and third buffers.
  void forward(const Pass& pass, ConstRows input, ConstRows low_rank_queries, KeysOf keys_of) const;
  /// As Mixer::replay.
  void replay(const Pass& pass) const;

 private:
  void store_keys(const Pass& pass, ConstRows input, KeysOf keys_of) const;
  Rows fill_pools(const Pass& pass, const Span& span, ConstRows keys_and_gates) const;
  ConstRows pool_keys(const Pass& pass, const Span& span, ConstRows keys_and_gates) const;
  void select(const Pass& pass, ConstRows input, ConstRows low_rank_queries, KeysOf keys_of) const;

  IndexerWeights weights_;
  kernels::Linear query_, key_, head_weights_;
  std::optional<kernels::Linear> gate_;
  kernels::SelectionRule rule_;
};

/// What the latest indexer chose for the rows that go on of a span, which starts at `row` of the
/// pass. Empty if they see every earlier position.
kernels::Selection selection_of(const Pass& pass, const Span& span, Index row);

}  // namespace vlm::models
