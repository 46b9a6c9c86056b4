#pragma once

#include "kernels/attention/blocks.h"
#include "models/layers/pass.h"
#include "models/layers/weights.h"

namespace vlm::models {

struct BlockIndexerWeights {
  LinearWeights query;  ///< A head for each of attention's key-value heads.
  LinearWeights key;    ///< One head, which they share.
  RmsNormWeights query_norm, key_norm;
  kernels::BlockRule rule{};
};

/// The part of block-sparse attention that chooses, for each row and each key-value head.
class BlockIndexer {
 public:
  using KeysOf = FunctionRef<kernels::KeyValuePages&(const Span&)>;

  explicit BlockIndexer(BlockIndexerWeights weights);

  kernels::KeyValuePages empty_keys(kernels::CacheFormat format) const;

  /// Stores the keys of the pass's rows, turned as its `turns` stand, and leaves a choice for
  /// blocks_of(). It uses the workspace's first buffer.
  void forward(const Pass& pass, ConstRows input, KeysOf keys_of) const;

  /// What the rows that go on of a span see, which starts at `row` of the pass. Empty if that is
  /// every earlier position.
  kernels::BlockSelection blocks_of(const Pass& pass, const Span& span, Index row) const;

 private:
  Index heads() const { return query_.outputs() / key_.outputs(); }
  bool is_sparse(const Span& span) const;
  Rows project(const Pass& pass, const kernels::Linear& linear, const RmsNormWeights& norm,
               ConstRows input) const;

  kernels::Linear query_, key_;
  RmsNormWeights query_norm_, key_norm_;
  kernels::BlockRule rule_;
};

}  // namespace vlm::models
