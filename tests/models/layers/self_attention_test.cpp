#include "models/layers/self_attention.h"

#include <catch2/catch.hpp>
#include <cmath>

#include "tests/models/layers/rig.h"

namespace vlm::models {
namespace {

using test::project;
using test::Reference;
using test::Rig;

constexpr Index kWidth = 40;
constexpr Index kHeadSize = 22;
constexpr Index kHeads = 4;

/// With gates, and one key-value head for two of the queries'.
Reference define(const SelfAttentionWeights& w, const std::vector<Position>& positions,
                 const Reference& x) {
  const auto head_of = [](const Reference& all, Index head) -> Reference {
    return all.middleCols(head * kHeadSize, kHeadSize);
  };
  const Reference both = project(w.query, x);
  Reference results(x.rows(), kHeads * kHeadSize);
  for (Index h = 0; h < kHeads; ++h) {
    const Reference q =
        test::turn(w.rope, test::rms_norm(*w.query_norm, head_of(both, 2 * h)), positions);
    const Reference k = test::turn(
        w.rope, test::rms_norm(*w.key_norm, head_of(project(w.key, x), h / 2)), positions);
    const Reference v = head_of(project(w.value, x), h / 2);
    const Reference gates = test::sigmoid(head_of(both, 2 * h + 1));
    const Reference scores = test::times_transposed(q, k) / std::sqrt(kHeadSize);
    for (Index t = 0; t < x.rows(); ++t) {
      results.block(t, h * kHeadSize, 1, kHeadSize) =
          test::times_transposed(test::softmax(scores.block(t, 0, 1, t + 1)),
                                 v.topRows(t + 1).transpose())
              .cwiseProduct(gates.row(t));
    }
  }
  return project(w.output, results);
}

TEST_CASE("gated attention, with part of each head turned on three axes, equals its definition") {
  constexpr int kRows = 90;
  Rig rig(kWidth, kRows);
  for (int row = 0; row < kRows; ++row) rig.positions.push_back({row / 30, row / 7, row % 7});
  Rope rope = test::some_rope(5, Rope::Pairing::Halves);
  rope.axes = {0, 1, 2, 0, 1};
  rope.attention_factor = 1.2F;
  for (int layer = 0; layer < 2; ++layer) {
    const SelfAttentionWeights weights{.head_size = kHeadSize,
                                       .query = rig.linear(2 * kHeads * kHeadSize, kWidth),
                                       .key = rig.linear(kHeads / 2 * kHeadSize, kWidth),
                                       .value = rig.linear(kHeads / 2 * kHeadSize, kWidth),
                                       .output = rig.linear(kWidth, kHeads * kHeadSize),
                                       .query_norm = rig.norm(kHeadSize),
                                       .key_norm = rig.norm(kHeadSize),
                                       .rope = rope,
                                       .gated = true};
    rig.add(make_self_attention(weights),
            [weights, &rig](const Reference& x) { return define(weights, rig.positions, x); });
  }
  CHECK(test::largest_error(rig.run_at_once(), rig.expected()) < 2e-5);
  rig.check_repeatable();
}

/// One layer of block-sparse attention, whose values test_minimax_parity.py checks.
void add_sparse_layer(Rig& rig, const kernels::BlockRule& rule) {
  constexpr Index kIndexSize = 12;
  rig.add(make_self_attention(
              {.head_size = kHeadSize,
               .query = rig.linear(kHeads * kHeadSize, kWidth),
               .key = rig.linear(2 * kHeadSize, kWidth),
               .value = rig.linear(2 * kHeadSize, kWidth),
               .output = rig.linear(kWidth, kHeads * kHeadSize),
               .rope = test::some_rope(5, Rope::Pairing::Halves),
               .indexer = BlockIndexerWeights{rig.linear(2 * kIndexSize, kWidth),
                                              rig.linear(kIndexSize, kWidth), rig.norm(kIndexSize),
                                              rig.norm(kIndexSize), rule}}),
          nullptr);
}

TEST_CASE("block-sparse attention is repeatable in each cache format") {
  using enum kernels::CacheFormat;
  Rig rig(kWidth, 300);
  rig.format = GENERATE(F32, F16, Int8, Int8Hadamard);
  add_sparse_layer(rig, {64, 2, 1});
  add_sparse_layer(rig, {5, 6, 1});
  rig.check_repeatable();
}

TEST_CASE("rows that are dropped across the edge of a block leave no mark") {
  constexpr Index kRows = 150;
  Rig rig(kWidth, kRows);
  add_sparse_layer(rig, {8, 3, 1});
  add_sparse_layer(rig, {64, 2, 0});
  const Reference whole = rig.run_at_once();

  Sequence sequence = rig.decoder().new_sequence(rig.format);
  kernels::Compute compute(1, rig.precision, test::tested_isa());
  for (const Index kept = 0; sequence.length() + 3 <= kRows;) {
    Span wrong = rig.span(sequence, 0, 11);
    wrong.tentative = true;
    rig.run({wrong});
    compute.run([&] { rig.decoder().commit(compute, {&wrong, 1}, {&kept, 1}); });
    const Index first = sequence.length();
    REQUIRE(test::largest_error(rig.run({rig.span(sequence, first, 3)}),
                                whole.middleRows(first, 3)) == 0);
  }
}

}  // namespace
}  // namespace vlm::models
