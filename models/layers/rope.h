#pragma once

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

  bool operator==(const Rope&) const = default;
};

/// The cosines and sines of a batch's rows. Layers with the same Rope share them.
class RopeTurns {
 public:
  /// Call this when the batch changes.
  void forget() { rope_ = nullptr; }
  void prepare(kernels::Compute& compute, const Rope& rope, std::span<const Span> spans);
  void turn(const kernels::Compute& compute, Index row, float* head) const;

 private:
  const Rope* rope_ = nullptr;
  RowBuffer buffer_;
  Rows turns_;
};

}  // namespace vlm::models
