#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "base/integers.h"
#include "engine/sampling/distribution.h"

namespace vlm::engine {

/// Chooses the tokens of one answer, with a random generator of its own.
class Sampler {
 public:
  struct Choice {
    TokenId token;
    /// Under the model's own distribution, before the penalty. They live in the scratch.
    std::span<const vlm_logprob> logprobs;
  };

  /// Throws InvalidArgument for an option that is out of range.
  Sampler(const SamplingOptions& options, std::uint64_t seed, Index top_logprobs, Index vocabulary);

  /// Penalizes `logits` in place. A `due` token is taken whatever they say.
  Choice choose(std::span<float> logits, Distribution& scratch, std::optional<TokenId> due = {});

 private:
  SamplingOptions options_;
  Index top_logprobs_;
  std::mt19937_64 random_;
  std::vector<TokenId> penalized_;  ///< The distinct tokens chosen so far, in order of id.
};

}  // namespace vlm::engine
