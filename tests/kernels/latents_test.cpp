// Sparse attention at real sizes, and on inputs that a layer cannot be made to give it.

#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/attention/selection.h"
#include "tests/kernels/support.h"

namespace vlm::kernels {
namespace {

using test::RandomRows;
using test::Reference;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

TEST_CASE("latents that were not chosen are not read") {
  constexpr Index kLength = 700;
  constexpr Index kLatent = 512;
  constexpr Index kSize = kLatent + 64;
  constexpr Index kHeads = 14;
  constexpr float kScale = 0.06F;
  const auto [format, mode, bound] = GENERATE(
      table<CacheFormat, RowMode, double>({{CacheFormat::F32, RowMode::Few, 4e-6},
                                           {CacheFormat::F16, RowMode::Few, 1e-3},
                                           {CacheFormat::F16, RowMode::Many, 0.01},
                                           {CacheFormat::Int8, RowMode::Few, 0.025},
                                           {CacheFormat::Int8Hadamard, RowMode::Many, 0.025}}));
  std::mt19937_64 random(12);
  const RandomRows latents(kLength, kSize, random);
  const RandomRows queries(1, kHeads * kSize, random);
  std::vector<std::int32_t> row{0};
  for (std::int32_t position = 0; position < kLength; ++position) {
    if (random() % 3 == 0) {
      row.push_back(position);
    } else {
      std::fill_n(latents.view().row(position), kSize, kNan);
    }
  }
  row[0] = static_cast<std::int32_t>(row.size() - 1);

  const Reference keys = latents.reference()(std::span(row).subspan(1), Eigen::all);
  const Reference heads = test::to_reference(ConstRows{queries.view().data, kHeads, kSize});
  const Reference weights = (heads.lazyProduct(keys.transpose()) * kScale).array().exp();
  Reference expected = weights.lazyProduct(keys.leftCols(kLatent));
  for (Index head = 0; head < kHeads; ++head) expected.row(head) /= weights.row(head).sum();

  KeyValuePages pages(make_latent_layout(kLatent, kSize - kLatent, format), 1);
  const Selection chosen{row.data(), 1, std::ssize(row)};
  const AttentionSpan span{.pages = &pages,
                           .keys = latents.view(),
                           .queries = queries.view(),
                           .output = queries.view(),
                           .selection = chosen};
  Compute compute(2, Precision::Fast, test::tested_isa());
  compute.tuning().attention_piece_queries = GENERATE(5, 96);
  compute.run([&, mode = mode] { attend_to_latents(compute, {&span, 1}, kScale, mode); });
  const Reference got = test::to_reference(ConstRows{queries.view().data, kHeads, kLatent, kSize});
  CHECK((got - expected).norm() / expected.norm() < bound);
}

TEST_CASE("a latent is stored once, and its further values have their own scale") {
  CHECK(make_latent_layout(512, 64, CacheFormat::F16).bytes == kPagePositions * 2 * 576);
  const PageLayout layout = make_latent_layout(512, 64, CacheFormat::Int8Hadamard);
  CHECK(layout.bytes == kPagePositions * (576 + 4));
  CHECK(layout.rotation == 64);
  CHECK_THROWS_WITH(make_latent_layout(1024, 64, CacheFormat::F16), Catch::Contains("limit"));
}

/// The row of a selection for the last of `length` positions, where key i scores scores[i].
std::vector<std::int32_t> select(const SelectionRule& rule, const std::vector<float>& scores,
                                 Index length) {
  // relu(s) - relu(-s) is s.
  const std::array signs{1.0F, -1.0F};
  KeyValuePages keys(make_key_layout(1, CacheFormat::F32), 1);
  const AttentionSpan added{&keys, 0, {scores.data(), std::ssize(scores), 1}};
  std::vector<std::int32_t> row(1 + rule.most_positions(), -1);
  Compute compute(2, Precision::Fast, test::tested_isa());
  compute.run([&] {
    store(compute, {&added, 1});
    select_positions(compute, rule,
                     {keys,
                      length - 1,
                      {signs.data(), 1, 2},
                      {signs.data(), 1, 2},
                      {row.data(), 1, std::ssize(row)}});
  });
  return {row.begin() + 1, row.begin() + 1 + row[0]};
}

TEST_CASE("the best pools are chosen, the earlier of equals, and then the tail") {
  const SelectionRule rule{512, 4};
  const Index length = GENERATE(1, 3, 4, 5, 2048, 2051, 2052, 2053, 2056, 32003);
  const bool coarse = GENERATE(false, true);
  std::mt19937_64 random(13);
  std::vector<float> scores(length / 4 + 1);
  for (float& score : scores) {
    score = std::normal_distribution(-3.0F, 3.0F)(random);
    if (coarse) score = std::round(score);
  }
  std::vector<Index> best(length / 4);
  std::iota(best.begin(), best.end(), 0);
  std::ranges::stable_sort(best, [&](Index a, Index b) { return scores[a] > scores[b]; });
  best.resize(std::min(std::ssize(best), rule.keys));
  best.push_back(length / 4);
  std::ranges::sort(best);
  std::vector<std::int32_t> expected;
  for (const Index pool : best) {
    for (Index position = 4 * pool; position < std::min(4 * pool + 4, length); ++position) {
      expected.push_back(static_cast<std::int32_t>(position));
    }
  }
  CHECK(select(rule, scores, length) == expected);
}

TEST_CASE("scores that are not numbers still give valid positions") {
  const std::vector chosen = select({3, 1}, {1, kNan, -kNan, 2, kNan, kNan, 0, kNan}, 8);
  REQUIRE(chosen.size() == 3);
  CHECK(std::ranges::adjacent_find(chosen, std::greater_equal()) == chosen.end());
  CHECK(chosen.front() >= 0);
  CHECK(chosen.back() < 8);
}

}  // namespace
}  // namespace vlm::kernels
