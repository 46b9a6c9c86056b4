#pragma once

#include <array>
#include <vector>

#include "models/family.h"

namespace vlm::models {

/// A Qwen3.5 decoder's sizes, from either container.
struct Qwen35Shape {
  struct Attention {
    Index heads = 0;
    Index key_value_heads = 0;
    Index head_size = 0;
    Index turned = 0;  ///< The first values of a head, which RoPE turns.
    /// How many pairs follow the time, the row and the column.
    std::array<Index, 3> sections{};
  };
  struct DeltaRule {
    Index key_heads = 0;
    Index value_heads = 0;
    Index key_size = 0;
    Index value_size = 0;
    Index taps = 0;
  };
  struct Experts {
    Index count = 0;  ///< None: the feed-forward blocks are dense.
    Index per_token = 0;
    Index shared_width = 0;
  };

  Index layers = 0;
  Index mtp_layers = 0;  ///< Those that are numbered after the others, as in a GGUF.
  /// A layer has attention if the list says so, or without a list if it ends an interval.
  std::vector<bool> attending;
  Index attention_interval = 0;
  Index width = 0;
  Index hidden_width = 0;  ///< Of a dense feed-forward block, or of a routed expert.
  Index context = 0;
  float epsilon = 0;
  Attention attention;
  DeltaRule delta_rule;
  Experts experts;

  bool attends(Index layer) const {
    return attending.empty() ? (layer + 1) % attention_interval == 0 : attending[layer];
  }
};

/// Throws if the sizes contradict each other.
Qwen35Shape read_qwen35_shape(const DecoderLayout& layout, bool is_gguf);

}  // namespace vlm::models
