#pragma once

#include "base/integers.h"

namespace vlm::models {

enum class MixerKind { Attention, DeltaRule, Mla, SparseMla, SparseAttention };

/// One of a checkpoint's numbered layers, for those who describe a model.
struct LayerSummary {
  MixerKind mixer = MixerKind::Attention;
  Index experts = 0;  ///< Routed ones. None: the feed-forward block is dense.
  Index experts_per_token = 0;
  bool is_mtp = false;  ///< It predicts a later token. It may draft, but is not in the Decoder.
};

}  // namespace vlm::models
