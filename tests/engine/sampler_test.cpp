#include "engine/sampling/sampler.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <random>
#include <vector>

#include "base/error.h"

namespace vlm::engine {
namespace {

std::vector<float> random_logits(Index count, float spread, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, spread);
  std::vector<float> logits(count);
  for (float& logit : logits) logit = normal(random);
  return logits;
}

std::vector<TokenId> by_likelihood(const std::vector<float>& logits) {
  std::vector<TokenId> ids(logits.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::stable_sort(ids, [&](TokenId a, TokenId b) { return logits[a] > logits[b]; });
  return ids;
}

/// transformers' warpers, one after another, on the sorted vocabulary.
std::map<TokenId, double> reference_probabilities(const std::vector<float>& logits,
                                                  const SamplingOptions& options) {
  std::vector<TokenId> ids = by_likelihood(logits);
  const float largest = logits[ids.front()];
  const auto weight = [&](TokenId id) {
    return std::exp((double{logits[id]} - largest) / options.temperature);
  };
  const auto total = [&] {
    return std::transform_reduce(ids.begin(), ids.end(), 0.0, std::plus(), weight);
  };
  if (options.top_k > 0 && options.top_k < std::ssize(ids)) {
    const float last = logits[ids[options.top_k - 1]];
    std::erase_if(ids, [&](TokenId id) { return logits[id] < last; });
  }
  const double spare = (1 - options.top_p) * total();
  for (double tail = weight(ids.back()); ids.size() > 1 && tail <= spare && options.top_p < 1;) {
    ids.pop_back();
    tail += weight(ids.back());
  }
  std::erase_if(ids, [&](TokenId id) { return weight(id) < options.min_p; });

  std::map<TokenId, double> probabilities;
  const double kept = total();
  for (const TokenId id : ids) probabilities[id] = weight(id) / kept;
  return probabilities;
}

std::vector<TokenId> sample(const std::vector<float>& logits, const SamplingOptions& options,
                            std::uint64_t seed, Index count) {
  Distribution scratch(std::ssize(logits));
  Sampler sampler(options, seed, 0, std::ssize(logits));
  std::vector<TokenId> tokens;
  while (std::ssize(tokens) < count) {
    std::vector<float> row = logits;
    tokens.push_back(sampler.choose(row, scratch).token);
  }
  return tokens;
}

TEST_CASE("greedy finds the first of the largest logits, wherever it is") {
  const Index size = GENERATE(1, 5, 64, 65, 200);
  for (Index place = 0; place < size; ++place) {
    std::vector<float> logits = random_logits(size, 1, 1);
    for (float& logit : logits) logit -= 20;
    logits[place] = logits.back() = -3;
    CHECK(sample(logits, {}, 0, 1).front() == place);
  }
}

TEST_CASE("a logit that is not finite is an error, wherever it is") {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const float bad = GENERATE_COPY(std::nanf(""), kInfinity, -kInfinity);
  for (Index place = 0; place < 150; ++place) {
    std::vector<float> logits = random_logits(150, 1, 2);
    logits[place] = bad;
    CHECK_THROWS_WITH(sample(logits, {}, 0, 1), Catch::Contains("not finite"));
  }
}

TEST_CASE("log-probabilities are the sorted log-softmax") {
  constexpr Index kSize = 5003;
  const Index count = GENERATE_COPY(1, 10, 79, 80, kSize);
  std::vector<float> logits = random_logits(kSize, GENERATE(0.1F, 4.0F, 100.0F), 3);
  logits[4000] = logits[17] = std::ranges::max(logits);
  const std::vector<TokenId> order = by_likelihood(logits);
  double mass = 0;
  for (const float logit : logits) mass += std::exp(double{logit} - logits[17]);

  Distribution distribution(kSize);
  distribution.load(logits);
  const std::span<const vlm_logprob> top = distribution.top_logprobs(count);
  REQUIRE(std::ssize(top) == count);
  for (Index rank = 0; rank < count; ++rank) {
    REQUIRE(top[rank].id == order[rank]);
    const double expected = double{logits[order[rank]]} - logits[17] - std::log(mass);
    REQUIRE(top[rank].logprob == Approx(expected).epsilon(1e-6).margin(1e-6));
  }
}

TEST_CASE("draws follow transformers' filters, in its order") {
  const SamplingOptions options = GENERATE(values<SamplingOptions>({
      {.temperature = 1},
      {.temperature = 0.3F},
      {.temperature = 1, .top_k = 1},
      {.temperature = 2, .top_k = 5},
      {.temperature = 1, .top_k = 40},
      {.temperature = 1, .top_k = 9000},
      {.temperature = 1, .top_p = 0},
      {.temperature = 1.5F, .top_p = 0.8F},
      {.temperature = 1, .min_p = 0.1F},
      {.temperature = 1, .min_p = 1},
      {.temperature = 2, .top_p = 0.3F, .min_p = 0.02F},
      {.temperature = 2, .top_p = 0.9F, .min_p = 0.2F},
      {.temperature = 1.7F, .top_k = 20, .top_p = 0.7F, .min_p = 0.05F},
  }));
  CAPTURE(options.temperature, options.top_k, options.top_p, options.min_p);
  const std::vector<float> logits = random_logits(500, 2, 4);
  std::map<TokenId, double> expected = reference_probabilities(logits, options);

  // Each token owns one interval of [0, 1), so an even sweep measures it to within a step.
  constexpr int kSteps = 4000;
  Distribution distribution(500);
  distribution.load(logits);
  std::map<TokenId, double> found;
  for (int step = 0; step < kSteps; ++step) {
    found[distribution.draw(options, (step + 0.5) / kSteps)] += 1.0 / kSteps;
  }
  for (const auto& [id, share] : found) REQUIRE(expected.contains(id));
  for (const auto& [id, share] : expected) REQUIRE(found[id] == Approx(share).margin(1.1 / kSteps));
}

TEST_CASE("top-k keeps the tokens that tie with the last") {
  const std::vector<TokenId> tokens = sample({1, 0, 1, 2}, {.temperature = 1, .top_k = 2}, 0, 200);
  CHECK(std::ranges::count(tokens, 0) > 0);
  CHECK(std::ranges::count(tokens, 1) == 0);
  CHECK(std::ranges::count(tokens, 2) > 0);
}

TEST_CASE("the seed alone decides the draws") {
  const std::vector<float> logits = random_logits(300, 1, 5);
  CHECK(sample(logits, {.temperature = 1}, 7, 20) == sample(logits, {.temperature = 1}, 7, 20));
  CHECK(sample(logits, {.temperature = 1}, 7, 20) != sample(logits, {.temperature = 1}, 8, 20));
}

TEST_CASE("the penalty lowers each generated token once, whatever its sign") {
  CHECK(sample({4, 3, 1.5F}, {.repeat_penalty = 2}, 0, 5) == std::vector<TokenId>{0, 1, 0, 0, 0});
  CHECK(sample({-2, -3, -9}, {.repeat_penalty = 2}, 0, 4) == std::vector<TokenId>{0, 1, 0, 0});
}

TEST_CASE("log-probabilities come before the penalty") {
  Distribution scratch(2);
  Sampler sampler({.repeat_penalty = 2}, 0, 1, 2);
  for (const TokenId token : {0, 1}) {
    std::vector<float> logits = {4, 3};
    const Sampler::Choice choice = sampler.choose(logits, scratch);
    CHECK(choice.token == token);
    CHECK(choice.logprobs[0].id == 0);
    CHECK(choice.logprobs[0].logprob == Approx(-std::log1p(std::exp(-1.0))));
  }
}

TEST_CASE("presence costs a token once, and frequency for each use") {
  using Tokens = std::vector<TokenId>;
  CHECK(sample({4, 3.5F}, {.presence_penalty = 1}, 0, 4) == Tokens{0, 1, 0, 0});
  CHECK(sample({4, 2.5F}, {.frequency_penalty = 1}, 0, 5) == Tokens{0, 0, 1, 0, 1});
}

TEST_CASE("a bias moves the choice, and not the token's own log-probability") {
  Distribution scratch(3);
  Sampler sampler({}, 0, 0, 3, {.biases = {{2, 1}, {0, -100}, {2, 1}}, .wants_logprob = true});
  std::vector<float> logits = {std::log(0.6F), std::log(0.3F), std::log(0.1F)};
  const Sampler::Choice choice = sampler.choose(logits, scratch);
  CHECK(choice.token == 2);
  CHECK(choice.logprob == Approx(std::log(0.1)));
  CHECK_THROWS_WITH(Sampler({}, 0, 0, 3, {.biases = {{3, 1}}}), Catch::Contains("from 0 to 2"));
  CHECK_THROWS_WITH(Sampler({}, 0, 0, 3, {.biases = {{0, 101}}}), Catch::Contains("-100 to 100"));
}

class EveryFiftieth final : public Constraint {
 public:
  bool allows(TokenId token) override { return token % 50 == 0; }
  void mask(std::span<float> logits) override {
    for (TokenId token = 0; token < std::ssize(logits); ++token) {
      if (!allows(token)) logits[token] = kForbidden;
    }
  }
  void accept(TokenId /*token*/) override {}
  bool may_end() const override { return false; }
  bool is_finished() override { return false; }
};

TEST_CASE("a restricted draw has the distribution of the masked logits") {
  const SamplingOptions options = GENERATE(values<SamplingOptions>({
      {.temperature = 1e-7F},
      {.temperature = 1},
      {.temperature = 1, .top_k = 3},
      {.temperature = 1, .top_k = 40},
      {.temperature = 2, .top_p = 0.7F},
      {.temperature = 1, .min_p = 0.3F},
  }));
  CAPTURE(options.temperature, options.top_k, options.top_p, options.min_p);
  std::vector<float> logits = random_logits(300, 1, 6);
  logits[7] = logits[50] = 6;
  logits[100] = 5;
  logits[33] = 4.5F;
  logits[250] = 4;
  EveryFiftieth constraint;
  const std::vector<TokenId> tokens = {33};
  const std::vector<TokenId> barred = {50};
  std::vector<float> masked = logits;
  constraint.mask(masked);
  masked[33] = logits[33];
  masked[50] = kForbidden;
  std::map<TokenId, double> expected = reference_probabilities(masked, options);

  constexpr int kDraws = 10'000;
  Distribution scratch(300);
  Sampler sampler(options, 1, 0, 300);
  std::map<TokenId, double> found;
  for (int draw = 0; draw < kDraws; ++draw) {
    std::vector<float> row = logits;
    found[sampler.choose(row, scratch, {tokens, &constraint, barred}).token] += 1.0 / kDraws;
  }
  for (const auto& [id, share] : found) REQUIRE(expected[id] > 0);
  for (const auto& [id, share] : expected) {
    const double deviation = std::sqrt(share * (1 - share) / kDraws);
    REQUIRE(found[id] == Approx(share).margin(4 * deviation));
  }
}

TEST_CASE("a restriction that leaves nothing is an error") {
  Distribution scratch(2);
  std::vector<float> logits = {1, 2};
  const std::vector<TokenId> both = {0, 1};
  CHECK_THROWS_WITH(Sampler({}, 0, 0, 2).choose(logits, scratch, Restriction{.barred = both}),
                    Catch::Contains("no token"));
}

}  // namespace
}  // namespace vlm::engine
