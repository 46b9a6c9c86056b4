#include "engine/sampling/sampler.h"

#include <algorithm>

#include "engine/arguments.h"

namespace vlm::engine {

Sampler::Sampler(const SamplingOptions& options, std::uint64_t seed, Index top_logprobs,
                 Index vocabulary)
    : options_(options), top_logprobs_(top_logprobs), random_(seed) {
  check_range("temperature", options.temperature, 0.0F, 1e6F);
  check_range("top_k", options.top_k, 0, INT32_MAX);
  check_range("top_p", options.top_p, 0.0F, 1.0F);
  check_range("min_p", options.min_p, 0.0F, 1.0F);
  check_range("repeat_penalty", options.repeat_penalty, 1e-6F, 1e6F);
  check_range("top_logprobs", top_logprobs, 0, vocabulary);
  if (options.repeat_penalty != 1) penalized_.reserve(vocabulary);
}

Sampler::Choice Sampler::choose(std::span<float> logits, Distribution& scratch,
                                std::optional<TokenId> due) {
  scratch.load(logits);
  const std::span<const vlm_logprob> logprobs = scratch.top_logprobs(top_logprobs_);
  if (due) return {*due, logprobs};

  const float penalty = options_.repeat_penalty;
  for (const TokenId id : penalized_) {
    logits[id] = logits[id] < 0 ? logits[id] * penalty : logits[id] / penalty;
  }
  if (!penalized_.empty()) scratch.load(logits);

  // The standard fixes the generator's output, but not what its distributions make of it.
  const double uniform = static_cast<double>(random_() >> 11) * 0x1p-53;
  const TokenId token = options_.greedy() ? scratch.likeliest() : scratch.draw(options_, uniform);

  if (penalty != 1) {
    const auto place = std::ranges::lower_bound(penalized_, token);
    if (place == penalized_.end() || *place != token) penalized_.insert(place, token);
  }
  return {token, logprobs};
}

}  // namespace vlm::engine
