#pragma once

// The delta rule's recurrence, on one strip of a state's columns. Columns are independent, so a
// strip stays in the first-level cache for a chunk of tokens.
//
// The state is kept as diag(owed) S, where `owed` gathers the decays until it nears underflow. A
// token then costs three multiply-adds a cell, in one sweep. The chunked triangular form needs the
// same three and its solve besides, and its sums would depend on where chunks start.

#include "kernels/delta_rule/kernels.h"
#include "kernels/simd/simd.h"

namespace vlm::kernels::VLM_ISA {

/// One token, as the recurrence takes it.
struct DeltaStep {
  float* query;      ///< Times what is owed after the step.
  float* write_key;  ///< Divided by the same.
  float* value;      ///< The result replaces it.
  float* read_key;   ///< Times what is owed before the step, this token's decay included.
  float* payment;    ///< If `pays`, the step multiplies the state's rows by this, and owes nothing.
  bool pays;
  float strength;
};

/// Two sums for each vector are enough to hide the latency of a multiply-add.
inline constexpr int kStripVectors = 4;

template <int Vectors>
class StateStrip {
 public:
  StateStrip(const float* from, float* to, Index rows) : from_(from), to_(to), rows_(rows) {}

  /// Starts a run of steps.
  VLM_INLINE void recall(const float* read_key) {
    recalled_ = {};
    for (Index row = 0; row < rows_; ++row) {
      const F32 key = splat(read_key[row]);
      unroll<Vectors>([&](auto v) VLM_LAMBDA {
        const Index cell = (row * Vectors + v) * kLanes;
        if (v * kLanes % (kCacheLine / 4) == 0) {
          // In decode both copies come from memory.
          prefetch(from_ + cell + kFetchAhead);
          prefetch(to_ + cell);
        }
        recalled_[v] = fma(load(from_ + cell), key, recalled_[v]);
      });
    }
  }

  /// Writes a token to the state and, in the same sweep, reads its result and recalls for the next.
  template <bool Pays>
  VLM_INLINE void step(const DeltaStep& token, Index col, const float* next_read_key) {
    Sums change;
    Sums result{};
    unroll<Vectors>([&](auto v) VLM_LAMBDA {
      change[v] = (load(token.value + col + v * kLanes) - recalled_[v]) * token.strength;
    });
    recalled_ = {};
    const float* query = token.query;
    const float* write_key = token.write_key;
    const float* payment = token.payment;
    const float* from = from_;
    float* to = to_;
    for (Index row = 0, rows = rows_; row < rows; ++row) {
      const F32 writing = splat(write_key[row]);
      const F32 asking = splat(query[row]);
      const F32 reading = splat(next_read_key[row]);
      const F32 paid = Pays ? splat(payment[row]) : F32{};
      unroll<Vectors>([&](auto v) VLM_LAMBDA {
        const F32 old = load(from + v * kLanes);
        const F32 cell = fma(change[v], writing, Pays ? old * paid : old);
        store(to + v * kLanes, cell);
        result[v] = fma(cell, asking, result[v]);
        recalled_[v] = fma(cell, reading, recalled_[v]);
      });
      from += Vectors * kLanes;
      to += Vectors * kLanes;
    }
    unroll<Vectors>([&](auto v) VLM_LAMBDA { store(token.value + col + v * kLanes, result[v]); });
    from_ = to_;
  }

 private:
  using Sums = std::array<F32, Vectors>;
  static constexpr Index kFetchAhead = 1024;

  const float* from_;
  float* to_;
  Index rows_;
  Sums recalled_;
};

}  // namespace vlm::kernels::VLM_ISA
