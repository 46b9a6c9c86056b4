#include <catch2/catch.hpp>
#include <limits>

#include "tests/models/layers/experts/random_mixture.h"
#include "tests/support/errors.h"

namespace vlm::models {
namespace {

using kernels::Compute;
using kernels::Precision;
using kernels::RowMode;
using test::RandomMixture;
using test::Reference;
using enum kernels::WeightFormat;

constexpr Index kExperts = 12;

std::unique_ptr<FeedForward> make(const RandomMixture& mixture) {
  return make_mixture(mixture.weights, std::make_shared<ExpertStore>(mixture.files()));
}

/// Of the worst row.
double relative_error(const RandomMixture& mixture, Precision precision, RowMode mode) {
  std::mt19937_64 random(1);
  const test::RandomRows input(21, RandomMixture::kWidth, random);
  Compute compute(2, precision, test::tested_isa());
  const Reference expected = mixture.reference(input.reference());
  const Reference error = test::forward(*make(mixture), compute, input.view(), mode) - expected;
  return (error.rowwise().norm().array() / expected.rowwise().norm().array()).maxCoeff();
}

TEST_CASE("each kind of router gives its formula") {
  RandomMixture mixture(kExperts, {F16});
  RouterWeights& router = mixture.weights.router;
  const std::vector<float> bias{.3F, -.2F, 0, .1F, -.9F, -.8F, .2F, -.1F, .25F, -1, -1.1F, -1.2F};
  SECTION("softmax, with a gate on the shared expert") {
    router.scoring = RouterWeights::Scoring::Softmax;
  }
  SECTION("softmax that is not renormalized, with no shared expert") {
    router.scoring = RouterWeights::Scoring::Softmax;
    router.renormalize = false;
    mixture.weights.shared.reset();
  }
  SECTION("sigmoid, with a bias that chooses and does not weigh") {
    router.correction_bias = bias;
    router.scale = 2.5F;
    mixture.weights.shared_gate.reset();
  }
  SECTION("groups, whose chosen experts may have merits below zero") {
    router.correction_bias = bias;
    router.groups = 4;
    router.groups_per_row = 2;
    router.experts_per_row = GENERATE(3, 6);
  }
  CHECK(relative_error(mixture, Precision::Exact, RowMode::Few) < 1e-5);
  CHECK(relative_error(mixture, Precision::Exact, RowMode::Many) < 1e-5);
}

TEST_CASE("experts of mixed formats are clamped on every path") {
  const RandomMixture mixture(kExperts, {Q4_K, Q6_K, BF16, Q8_0, Q4_0});
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  CHECK(relative_error(mixture, Precision::Exact, mode) < 1e-5);
  CHECK(relative_error(mixture, Precision::Fast, mode) < 0.05);
}

TEST_CASE("a row's result depends on neither the other rows nor the threads") {
  const RandomMixture mixture(kExperts, {Q4_K, BF16, Q8_0});
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  std::mt19937_64 random(2);
  const test::RandomRows input(900, RandomMixture::kWidth, random);  // More than one wave.
  const auto layer = make(mixture);
  Compute three(3, Precision::Fast, test::tested_isa());
  Compute one(1, Precision::Fast, test::tested_isa());
  const Reference all = test::forward(*layer, three, input.view(), mode);
  for (const auto& [first, count] : {std::pair{0, 1}, {899, 1}, {400, 7}, {100, 61}}) {
    const bool same = test::forward(*layer, one, input.view().slice_rows(first, count), mode) ==
                      all.middleRows(first, count);
    CHECK(same);
  }
}

TEST_CASE("many quantized experts are streamed in a prompt too, in passes of the usual length") {
  RandomMixture mixture(2 * kExperts, {Q4_0});
  mixture.weights.shared.reset();
  mixture.weights.router.experts_per_row = 1;
  // One expert takes every row, which is more than one product holds.
  mixture.weights.router.correction_bias.assign(2 * kExperts, 0);
  mixture.weights.router.correction_bias[7] = 2;
  std::mt19937_64 random(5);
  const test::RandomRows input(150, RandomMixture::kWidth, random);
  Compute compute(2, Precision::Fast, test::tested_isa());
  const auto layer = make(mixture);
  const Reference prompt = test::forward(*layer, compute, input.view(), RowMode::Many);
  const ConstRows last = input.view().slice_rows(120, 30);
  const bool same = test::forward(*layer, compute, last, RowMode::Many) == prompt.bottomRows(30);
  CHECK(same);
  // Only the router's f32 sums follow the mode. Unpacked int8 would differ by a hundredth.
  CHECK(test::forward(*layer, compute, last, RowMode::Few).isApprox(prompt.bottomRows(30), 1e-6));
  CHECK(layer->wanted_rows() == 0);

  const auto no_memory = std::make_shared<ExpertStore>(mixture.files(), [] { return Index{0}; });
  CHECK(make_mixture(mixture.weights, no_memory)->wanted_rows() > Decoder::kMostRows);
}

TEST_CASE("a row that is not a number spoils only itself") {
  RandomMixture mixture(kExperts, {Q8_0});
  mixture.weights.router.groups = 3;
  std::mt19937_64 random(3);
  const test::RandomRows input(2, RandomMixture::kWidth, random);
  input.view().row(0)[5] = std::numeric_limits<float>::quiet_NaN();
  Compute compute(1, Precision::Fast, test::tested_isa());
  const Reference output = test::forward(*make(mixture), compute, input.view(), RowMode::Few);
  CHECK(output.row(0).hasNaN());
  CHECK(output.row(1).allFinite());
}

TEST_CASE("a router's impossible counts are refused") {
  RandomMixture mixture(kExperts, {Q8_0});
  RouterWeights& router = mixture.weights.router;
  std::tie(router.experts_per_row, router.groups, router.groups_per_row) =
      GENERATE(table<Index, Index, Index>(
          {{0, 1, 1}, {13, 1, 1}, {2, 0, 1}, {2, 5, 1}, {2, 4, 5}, {4, 4, 1}, {1, 12, 2}}));
  test::check_refused([&] { make(mixture); }, ErrorCode::BadModel, {"router", "12 experts"});
}

}  // namespace
}  // namespace vlm::models
