#include "engine/sampling/distribution.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "base/error.h"
#include "engine/sampling/logit_blocks.h"

namespace vlm::engine {
namespace {

constexpr float kAnyLogit = std::numeric_limits<float>::lowest();

/// Of two equal scores, the lower id comes first.
constexpr auto kLikelier = [](const auto& a, const auto& b) {
  return a.score != b.score ? a.score > b.score : a.id < b.id;
};

}  // namespace

Distribution::Distribution(Index vocabulary)
    : maxima_(ceil_div(vocabulary, kLogitBlock)), block_scratch_(maxima_.size()) {
  candidates_.reserve(vocabulary);
  logprobs_.reserve(vocabulary);
}

void Distribution::load(std::span<const float> logits) {
  if (!block_maxima(logits, maxima_)) {
    fail(ErrorCode::Numerical,
         "the model's logits are not finite: its file may be damaged, so fetch it again");
  }
  logits_ = logits;
  largest_ = std::ranges::max(maxima_);
}

bool Distribution::reload_masked() {
  block_maxima(logits_, maxima_);
  largest_ = std::ranges::max(maxima_);
  return largest_ >= kAnyLogit;
}

TokenId Distribution::likeliest() const {
  const Index block = std::ranges::find(maxima_, largest_) - maxima_.begin();
  const auto found = std::find(logits_.begin() + block * kLogitBlock, logits_.end(), largest_);
  return static_cast<TokenId>(found - logits_.begin());
}

Distribution::Normalizer Distribution::normalizer() {
  const double total = block_masses(logits_, largest_, 1, block_scratch_);
  return {largest_, static_cast<float>(std::log(total))};
}

std::span<const vlm_logprob> Distribution::top_logprobs(Index count) {
  logprobs_.clear();
  if (count == 0) return {};
  gather_top(count);
  candidates_.resize(count);
  std::ranges::sort(candidates_, kLikelier);
  const Normalizer row = normalizer();
  for (const auto& [id, logit] : candidates_) logprobs_.push_back({id, row.logprob(logit)});
  return logprobs_;
}

TokenId Distribution::draw(const SamplingOptions& options, double uniform) {
  const float temperature = options.temperature;
  const bool has_top_k = options.top_k > 0 && options.top_k < std::ssize(logits_);
  const bool has_top_p = options.top_p < 1;
  if (!has_top_k && !has_top_p && options.min_p == 0) return draw_from_all(temperature, uniform);

  double total = 0;
  if (has_top_k) {
    gather_top(options.top_k);
    weigh(temperature);
    total = mass(candidates_);
  } else {
    if (has_top_p) total = block_masses(logits_, largest_, 1 / temperature, block_scratch_);
    // Even a whole vocabulary of tokens below this weight would fit in what top-p leaves out.
    const double negligible = (1 - options.top_p) * total / static_cast<double>(logits_.size());
    const double least_weight = std::min(1.0, std::max<double>(negligible, options.min_p));
    gather(largest_ + temperature * static_cast<float>(std::log(least_weight)));
    weigh(temperature);
  }
  if (has_top_p) keep_nucleus(options.top_p * total);
  std::erase_if(candidates_, [&](const Candidate& token) { return token.score < options.min_p; });
  return pick(uniform * mass(candidates_));
}

double Distribution::mass(std::span<const Candidate> candidates) {
  double total = 0;
  for (const Candidate& token : candidates) total += token.score;
  return total;
}

void Distribution::gather_block(Index block, float least_logit) {
  const Index end = std::min((block + 1) * kLogitBlock, std::ssize(logits_));
  for (Index id = block * kLogitBlock; id < end; ++id) {
    if (logits_[id] >= least_logit) candidates_.push_back({static_cast<TokenId>(id), logits_[id]});
  }
}

void Distribution::gather(float least_logit) {
  candidates_.clear();
  for (Index block = 0; block < std::ssize(maxima_); ++block) {
    if (maxima_[block] >= least_logit) gather_block(block, least_logit);
  }
}

/// Leaves the `count` likeliest in any order, followed by those that tie with the last of them.
void Distribution::gather_top(Index count) {
  float bound = kAnyLogit;
  if (count <= std::ssize(maxima_)) {
    // At least `count` logits reach the count-th largest of the blocks' maxima.
    std::ranges::copy(maxima_, block_scratch_.begin());
    std::ranges::nth_element(block_scratch_, block_scratch_.begin() + (count - 1), std::greater());
    bound = std::max(bound, block_scratch_[count - 1]);
  }
  gather(bound);
  if (std::ssize(candidates_) < count) return;  // A mask left fewer.
  std::ranges::nth_element(candidates_, candidates_.begin() + (count - 1), kLikelier);
  const float last = candidates_[count - 1].score;
  std::erase_if(candidates_, [&](const Candidate& token) { return token.score < last; });
}

void Distribution::weigh(float temperature) {
  for (Candidate& token : candidates_) {
    token.score = std::exp((token.score - largest_) / temperature);
  }
}

/// Keeps the fewest candidates that reach `wanted_mass`, by halving the range that holds the last.
void Distribution::keep_nucleus(double wanted_mass) {
  auto first = candidates_.begin();
  auto last = candidates_.end();
  while (last - first > 1) {
    const auto middle = first + (last - first) / 2;
    std::nth_element(first, middle, last, kLikelier);
    if (const double likelier_mass = mass({first, middle}); likelier_mass >= wanted_mass) {
      last = middle;
    } else {
      wanted_mass -= likelier_mass;
      first = middle;
    }
  }
  candidates_.erase(last, candidates_.end());
}

TokenId Distribution::pick(double point) const {
  for (const Candidate& token : candidates_) {
    point -= token.score;
    if (point < 0) return token.id;
  }
  return std::ranges::min(candidates_, kLikelier).id;  // Rounding left a sliver over.
}

TokenId Distribution::draw_from_all(float temperature, double uniform) {
  double point = uniform * block_masses(logits_, largest_, 1 / temperature, block_scratch_);
  for (Index block = 0; block < std::ssize(block_scratch_); ++block) {
    if (maxima_[block] < kAnyLogit) continue;  // Masked, though its mass is not quite zero.
    if (point < block_scratch_[block]) {
      candidates_.clear();
      gather_block(block, kAnyLogit);
      weigh(temperature);
      return pick(point);
    }
    point -= block_scratch_[block];
  }
  return likeliest();
}

}  // namespace vlm::engine
