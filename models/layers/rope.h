#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "models/layers/sequence.h"

namespace vlm::models {

/// Rotary positions. Pair i of a head turns by position * frequencies[i]; the rest stays.
struct Rope {
  enum class Pairing {
    Halves,      ///< Value i with value i + pairs, as in transformers.
    Neighbours,  ///< Value 2i with value 2i + 1, as in a GGUF of architecture `llama`.
  };
  std::vector<float> frequencies;
  Pairing pairing = Pairing::Halves;
  /// For each pair, the axis of Position that it follows. If empty, all follow the first.
  std::vector<std::uint8_t> axes;
  /// Multiplies the turned values, of queries and keys alike.
  float attention_factor = 1;

  bool operator==(const Rope&) const = default;
};

/// The cosines and sines of one pass's rows. Consecutive layers with the same Rope share them.
class RopeTurns {
 public:
  explicit RopeTurns(RowBuffer& buffer) : buffer_(buffer) {}

  void prepare(kernels::Compute& compute, const Rope& rope, std::span<const Span> spans);
  void turn(const kernels::Compute& compute, Index row, float* head) const;
  /// Turns every head of every row, from its value `first` on.
  void turn_heads(kernels::Compute& compute, Rows rows, Index head_size, Index first = 0) const;

 private:
  RowBuffer& buffer_;
  const Rope* rope_ = nullptr;
  Rows turns_;
};

}  // namespace vlm::models
