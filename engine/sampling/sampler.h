#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "base/integers.h"
#include "engine/sampling/constraint.h"
#include "engine/sampling/distribution.h"

namespace vlm::engine {

struct TokenBias {
  TokenId token;
  float bias;  ///< From -100 to 100. Those of one token add up.
};

/// What a request may ask of its sampler beyond SamplingOptions.
struct SamplerExtras {
  std::vector<TokenBias> biases;
  bool wants_logprob = false;
};

/// Chooses the tokens of one answer, with a random generator of its own.
class Sampler {
 public:
  /// Log-probabilities are under the model's own distribution, before any bias, penalty or mask.
  struct Choice {
    TokenId token;
    std::span<const vlm_logprob> logprobs;  ///< The likeliest tokens. They live in the scratch.
    float logprob = 0;                      ///< Of `token`, if it was wanted.
  };

  /// Throws InvalidArgument for an option that is out of range.
  Sampler(const SamplingOptions& options, std::uint64_t seed, Index top_logprobs, Index vocabulary,
          SamplerExtras extras = {});

  /// Chooses the answer's next token, for good, and spoils `logits`.
  Choice choose(std::span<float> logits, Distribution& scratch,
                const Restriction& restriction = {});

 private:
  /// A token whose logit is biased or penalized.
  struct Adjusted {
    TokenId token;
    int uses = 0;
    float bias = 0;
    float own_logit = 0;  ///< In the latest row.
  };

  Adjusted& adjusted(TokenId token);
  void adjust(std::span<float> logits);
  float own_logit(std::span<const float> logits, TokenId token) const;
  TokenId pick(Distribution& distribution);
  TokenId pick_allowed(std::span<float> logits, Distribution& distribution,
                       const Restriction& restriction);
  void mask(std::span<float> logits, const Restriction& restriction);

  SamplingOptions options_;
  Index top_logprobs_;
  bool wants_logprob_;
  std::mt19937_64 random_;
  std::vector<Adjusted> adjusted_;  ///< In order of id.
  std::vector<float> spared_;       ///< The logits of a restriction's tokens, during a mask.
};

}  // namespace vlm::engine
