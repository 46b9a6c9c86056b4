#include "engine/sampling/sampler.h"

#include <algorithm>

#include "engine/arguments.h"

namespace vlm::engine {
namespace {

/// Room for a restriction's tokens, so that choosing allocates nothing.
constexpr std::size_t kUsualTokens = 256;

bool allows(const Restriction& restriction, TokenId token) {
  if (std::ranges::count(restriction.barred, token) > 0) return false;
  if (!restriction.is_selective() || std::ranges::count(restriction.tokens, token) > 0) return true;
  return restriction.constraint != nullptr && restriction.constraint->allows(token);
}

}  // namespace

Sampler::Sampler(const SamplingOptions& options, std::uint64_t seed, Index top_logprobs,
                 Index vocabulary, SamplerExtras extras)
    : options_(options),
      top_logprobs_(top_logprobs),
      wants_logprob_(extras.wants_logprob),
      random_(seed) {
  check_range("temperature", options.temperature, 0.0F, 1e6F);
  check_range("top_k", options.top_k, 0, INT32_MAX);
  check_range("top_p", options.top_p, 0.0F, 1.0F);
  check_range("min_p", options.min_p, 0.0F, 1.0F);
  check_range("repeat_penalty", options.repeat_penalty, 1e-6F, 1e6F);
  check_range("presence_penalty", options.presence_penalty, -2.0F, 2.0F);
  check_range("frequency_penalty", options.frequency_penalty, -2.0F, 2.0F);
  check_range("top_logprobs", top_logprobs, 0, vocabulary);
  spared_.reserve(kUsualTokens);
  if (options.penalizes()) adjusted_.reserve(vocabulary);
  std::ranges::stable_sort(extras.biases, {}, &TokenBias::token);
  for (const auto& [token, bias] : extras.biases) {
    check_range<Index>("a token of logit_bias", token, 0, vocabulary - 1);
    adjusted(token).bias += check_range("a bias of logit_bias", bias, -100.0F, 100.0F);
  }
}

Sampler::Choice Sampler::choose(std::span<float> logits, Distribution& scratch,
                                const Restriction& restriction) {
  scratch.load(logits);
  Choice choice{.logprobs = scratch.top_logprobs(top_logprobs_)};
  const Distribution::Normalizer own =
      wants_logprob_ ? scratch.normalizer() : Distribution::Normalizer();

  adjust(logits);
  if (!adjusted_.empty()) scratch.load(logits);
  const bool is_free = !restriction.is_selective() && restriction.barred.empty();
  choice.token = is_free ? pick(scratch) : pick_allowed(logits, scratch, restriction);

  if (wants_logprob_) choice.logprob = own.logprob(own_logit(logits, choice.token));
  if (options_.penalizes()) ++adjusted(choice.token).uses;
  return choice;
}

Sampler::Adjusted& Sampler::adjusted(TokenId token) {
  const auto place = std::ranges::lower_bound(adjusted_, token, {}, &Adjusted::token);
  if (place != adjusted_.end() && place->token == token) return *place;
  return *adjusted_.insert(place, {token});
}

void Sampler::adjust(std::span<float> logits) {
  for (Adjusted& entry : adjusted_) {
    float& logit = logits[entry.token];
    entry.own_logit = logit;
    logit += entry.bias;
    if (entry.uses == 0) continue;
    logit = logit < 0 ? logit * options_.repeat_penalty : logit / options_.repeat_penalty;
    logit -=
        options_.presence_penalty + options_.frequency_penalty * static_cast<float>(entry.uses);
  }
}

float Sampler::own_logit(std::span<const float> logits, TokenId token) const {
  const auto place = std::ranges::lower_bound(adjusted_, token, {}, &Adjusted::token);
  return place != adjusted_.end() && place->token == token ? place->own_logit : logits[token];
}

TokenId Sampler::pick(Distribution& distribution) {
  if (options_.greedy()) return distribution.likeliest();
  // The standard fixes the generator's output, but not what its distributions make of it.
  return distribution.draw(options_, static_cast<double>(random_() >> 11) * 0x1p-53);
}

/// Keeping a first pick that is allowed, and otherwise picking again under the mask, gives each
/// token exactly its masked probability. That fails only where the mask would move a cut-off.
TokenId Sampler::pick_allowed(std::span<float> logits, Distribution& distribution,
                              const Restriction& restriction) {
  if (options_.greedy() || !options_.truncates()) {
    if (const TokenId token = pick(distribution); allows(restriction, token)) return token;
  }
  mask(logits, restriction);
  if (!distribution.reload_masked()) {
    fail(ErrorCode::Unsupported,
         "no token of this model can continue the answer within the schema: loosen the schema");
  }
  return pick(distribution);
}

void Sampler::mask(std::span<float> logits, const Restriction& restriction) {
  // A tokenizer may know of more tokens than its model can write.
  const auto has_logit = [&](TokenId token) { return token < std::ssize(logits); };
  spared_.clear();
  for (const TokenId token : restriction.tokens) {
    if (has_logit(token)) spared_.push_back(logits[token]);
  }
  if (restriction.constraint != nullptr) {
    restriction.constraint->mask(logits);
  } else if (restriction.is_selective()) {
    std::ranges::fill(logits, kForbidden);
  }
  auto spared = spared_.begin();
  for (const TokenId token : restriction.tokens) {
    if (has_logit(token)) logits[token] = *spared++;
  }
  for (const TokenId token : restriction.barred) {
    if (has_logit(token)) logits[token] = kForbidden;
  }
}

}  // namespace vlm::engine
