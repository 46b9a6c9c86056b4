#pragma once

// The contract between the delta rule's scheduling and each ISA's kernel.

#include "base/matrix.h"

namespace vlm::kernels {

/// One layer's gated delta rule, between its projections.
struct DeltaRule {
  /// The tokens for each visit to a strip of the state. It changes speed and never results.
  static constexpr Index kChunk = 32;

  Index key_size, value_size;
  Index key_heads, value_heads;
  bool tiled_heads;  ///< Value head h has key head h % key_heads. Otherwise they come in groups.
  ConstRows convolution;  ///< A row for each tap, the newest last.
  bool decay_by_channel;  ///< Otherwise by head.
  const float* decay_bias;
  const float* decay_rates;
  bool bounded_decay;  ///< lower_bound * sigmoid(rate * z). Otherwise -rate * softplus(z).
  float lower_bound;
  const float* norm_gain;
  float norm_epsilon;
  bool silu_gate;  ///< Otherwise a sigmoid.

  /// With room for whole vectors on any ISA.
  constexpr Index padded_key() const { return round_up(key_size, kCacheLine / 4); }
  constexpr Index padded_value() const { return round_up(value_size, kCacheLine / 4); }
  constexpr Index channels() const { return 2 * padded_key() + padded_value(); }

  /// The floats of a value head's state: its matrix, the decay that the matrix's rows are still
  /// owed, and the convolution's last inputs. Heads share none, so each can be updated in place.
  constexpr Index head_state() const {
    return key_size * padded_value() + padded_key() + (convolution.rows - 1) * channels();
  }
  /// The floats of a worker's scratch.
  constexpr Index scratch() const {
    return (convolution.rows - 1 + kChunk) * channels() + kChunk * (channels() + 2 * padded_key());
  }
};

/// One sequence's new rows. Rows hold their heads side by side.
struct DeltaSpan {
  ConstRows projected;  ///< Queries, keys and values, before the convolution.
  ConstRows decays, strengths, gates;
  Rows output;          ///< May be the gates.
  const float* before;  ///< Every head's state. Zeros are the empty one.
  float* after;         ///< May be `before`.
};

struct DeltaRuleKernels {
  /// Takes one value head through a span.
  void (*advance)(const DeltaRule& rule, const DeltaSpan& span, Index head, float* scratch);
};

}  // namespace vlm::kernels
