#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/drafter.h"
#include "models/dspark/compact.h"
#include "models/dspark/weights.h"

namespace vlm::models::dspark {

/// Turns a block's states into drafts, one after another: each biases the logits of the next.
class Chain {
 public:
  struct Candidate {
    Index row;  ///< Of the head.
    float logit;
  };

  /// Only so many of a row's best tokens get the bias, which for all would read the Markov head's
  /// whole matrix once for each draft.
  static constexpr Index kCandidates = 64;

  explicit Chain(ChainWeights weights);

  /// `states` has equally many rows for each request.
  void draft(kernels::Compute& compute, ConstRows states, std::span<const DraftRequest> batch);
  /// Those of a row of the last call, in no order. If it made a draft, their logits are biased.
  std::span<const Candidate> candidates(Index row) const;

  void compact(kernels::Compute& compute, CompactCopies& copies);

 private:
  void follow(kernels::Compute& compute, ConstRows states, Index first_row,
              const DraftRequest& request);
  void add_bias(kernels::Compute& compute, const MarkovWeights& markov, const float* state,
                TokenId previous, std::span<Candidate> candidates);
  const float* mix(kernels::Compute& compute, MarkovKind kind, const float* state);
  float confidence(const kernels::Compute& compute, const float* state,
                   std::span<const Candidate> candidates, float best) const;

  ChainWeights weights_;
  kernels::Linear head_, mixer_;
  Index kept_;  ///< Candidates in a row.

  std::vector<Candidate> candidates_;
  std::vector<float> code_, memory_;  ///< The Markov head's e and s.
  RowBuffer logits_, biases_, mixer_input_, mixer_output_;
};

}  // namespace vlm::models::dspark
