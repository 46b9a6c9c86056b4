#pragma once

#include <memory>

#include "models/layers/decoder.h"

namespace vlm::models {

struct SwigluWeights {
  LinearWeights gate, up, down;
  kernels::Gating gating;
};

/// down(silu(gate(x)) * up(x)), or the variant that `gating` describes.
struct Swiglu {
  kernels::Linear gate, up, down;
  kernels::Gating gating;

  /// The product that gives `down` its input.
  kernels::Product widen(Rows hidden) const {
    return {.linear = up, .output = hidden, .gate = &gate, .gating = gating};
  }

  /// Adds its result to `output`.
  void add_to(kernels::Compute& compute, ConstRows input, Rows output, RowBuffer& scratch,
              kernels::RowMode mode = kernels::RowMode::Many) const;
};

Swiglu in_place(const SwigluWeights& weights);
Swiglu packed(kernels::Compute& compute, const SwigluWeights& weights,
              kernels::Arithmetic arithmetic);

/// A Swiglu as the half of a decoder's layer.
std::unique_ptr<FeedForward> make_swiglu(const SwigluWeights& weights);

}  // namespace vlm::models
