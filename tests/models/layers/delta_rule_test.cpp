#include "models/layers/delta_rule.h"

#include <catch2/catch.hpp>
#include <cmath>
#include <set>

#include "base/error.h"
#include "tests/models/layers/rig.h"

namespace vlm::models {
namespace {

using test::project;
using test::Reference;
using test::Rig;
using HeadOrder = DeltaRuleWeights::HeadOrder;

constexpr Index kWidth = 40;

Reference project(const FactoredWeights& weights, const Reference& x) {
  return project(weights.up, weights.down ? project(*weights.down, x) : x);
}

Reference silu(const Reference& x) { return x.cwiseProduct(test::sigmoid(x)); }

Reference convolve(const DeltaRuleWeights& w, const Reference& x, Index first_channel) {
  const Index taps = std::ssize(w.convolution) / (2 * w.key.matrix.rows + w.value.matrix.rows);
  Reference sums = Reference::Zero(x.rows(), x.cols());
  for (Index t = 0; t < x.rows(); ++t) {
    for (Index c = 0; c < x.cols(); ++c) {
      for (Index age = 0; age < taps && age <= t; ++age) {
        sums(t, c) += w.convolution[(first_channel + c + 1) * taps - 1 - age] * x(t - age, c);
      }
    }
  }
  return silu(sums);
}

double log_decay(const DeltaRuleWeights& w, Index head, double z) {
  const double rate = w.decay_rates[head];
  return w.decay_lower_bound ? *w.decay_lower_bound / (1 + std::exp(-rate * z))
                             : -rate * std::log1p(std::exp(z));
}

Reference define(const DeltaRuleWeights& w, const Reference& x) {
  const Reference q = convolve(w, project(w.query, x), 0);
  const Reference k = convolve(w, project(w.key, x), q.cols());
  const Reference v = convolve(w, project(w.value, x), 2 * q.cols());
  const Reference z = project(w.decay, x);
  const Reference beta = test::sigmoid(project(w.strength, x));
  const Index heads = beta.cols();
  const Index key_heads = k.cols() / w.key_size;
  Reference results(x.rows(), v.cols());
  for (Index h = 0; h < heads; ++h) {
    const Index shared = w.head_order == HeadOrder::Tiled ? h % key_heads : h * key_heads / heads;
    const auto unit = [&](const Reference& all, Index t) -> Reference {
      const Reference head = all.block(t, shared * w.key_size, 1, w.key_size);
      return head / std::sqrt(head.squaredNorm() + 1e-6);
    };
    Reference transposed = Reference::Zero(w.value_size, w.key_size);
    for (Index t = 0; t < x.rows(); ++t) {
      for (Index i = 0; i < w.key_size; ++i) {
        const Index at = z.cols() == heads ? h : h * w.key_size + i;
        transposed.col(i) *= std::exp(log_decay(w, h, z(t, at) + w.decay_bias[at]));
      }
      const Reference change = beta(t, h) * (v.block(t, h * w.value_size, 1, w.value_size) -
                                             test::times_transposed(unit(k, t), transposed));
      transposed += test::times_transposed(change.transpose(), unit(k, t).transpose());
      results.block(t, h * w.value_size, 1, w.value_size) = test::rms_norm(
          w.norm, test::times_transposed(unit(q, t), transposed) / std::sqrt(w.key_size));
    }
  }
  const Reference gates = project(w.gate, x);
  const bool is_silu = w.gate_activation == DeltaRuleWeights::GateActivation::Silu;
  return project(w.output, results.cwiseProduct(is_silu ? silu(gates) : test::sigmoid(gates)));
}

struct Shape {
  Index key_heads, value_heads, key_size, value_size, taps;
};

/// As in Qwen3.5.
DeltaRuleWeights by_head(Rig& rig, const Shape& shape) {
  const Index keys = shape.key_heads * shape.key_size;
  const Index values = shape.value_heads * shape.value_size;
  DeltaRuleWeights weights{.key_size = shape.key_size,
                           .value_size = shape.value_size,
                           .query = rig.linear(keys, kWidth),
                           .key = rig.linear(keys, kWidth),
                           .value = rig.linear(values, kWidth),
                           .convolution = rig.vector((2 * keys + values) * shape.taps, 0, 0.6F),
                           .decay = {.up = rig.linear(shape.value_heads, kWidth)},
                           .decay_bias = rig.vector(shape.value_heads, -1, 1),
                           .decay_rates = rig.vector(shape.value_heads, 1),
                           .strength = rig.linear(shape.value_heads, kWidth),
                           .norm = rig.norm(shape.value_size),
                           .gate = {.up = rig.linear(values, kWidth)},
                           .gate_activation = DeltaRuleWeights::GateActivation::Silu,
                           .output = rig.linear(kWidth, values)};
  return weights;
}

/// As in KDA.
DeltaRuleWeights by_channel(Rig& rig, const Shape& shape, std::optional<float> lower_bound) {
  constexpr Index kRank = 9;
  const Index channels = shape.value_heads * shape.key_size;
  DeltaRuleWeights weights = by_head(rig, shape);
  weights.decay = {rig.linear(kRank, kWidth), rig.linear(channels, kRank)};
  weights.decay_bias = rig.vector(channels, -2, 2);
  weights.decay_lower_bound = lower_bound;
  weights.gate = {rig.linear(kRank, kWidth), rig.linear(weights.value.matrix.rows, kRank)};
  weights.gate_activation = DeltaRuleWeights::GateActivation::Sigmoid;
  return weights;
}

void add(Rig& rig, const DeltaRuleWeights& weights) {
  rig.add(make_delta_rule(weights), [weights](const Reference& x) { return define(weights, x); });
}

TEST_CASE("the delta rule equals its definition") {
  const Shape shape = GENERATE(Shape{2, 2, 128, 128, 4}, Shape{2, 6, 21, 75, 4},
                               Shape{3, 3, 5, 3, 2}, Shape{1, 2, 16, 40, 1});
  CAPTURE(shape.key_size);
  Rig rig(kWidth, 77);
  SECTION("with a decay for each head") {
    DeltaRuleWeights weights = by_head(rig, shape);
    weights.head_order = GENERATE(HeadOrder::Grouped, HeadOrder::Tiled);
    add(rig, weights);
  }
  SECTION("with a bounded decay for each channel") { add(rig, by_channel(rig, shape, -5)); }
  SECTION("with an unbounded one") { add(rig, by_channel(rig, shape, std::nullopt)); }
  CHECK(test::largest_error(rig.run_at_once(), rig.expected()) < 5e-5);
}

TEST_CASE("decays that forget everything, or nothing, are harmless") {
  Rig rig(kWidth, 150);
  DeltaRuleWeights weights =
      by_channel(rig, {2, 2, 24, 24, 4}, GENERATE(std::optional(-5.0F), std::optional<float>()));
  for (Index i = 0; i < 24; ++i) weights.decay_bias[i] = i % 2 == 0 ? 300 : -300;
  add(rig, weights);
  CHECK(test::largest_error(rig.run_at_once(), rig.expected()) < 5e-5);
}

TEST_CASE("the delta rule's rows depend on neither cuts, batches, forks nor cancellations") {
  Rig rig(kWidth, 150);
  rig.mode = GENERATE(kernels::RowMode::Few, kernels::RowMode::Many);
  add(rig, by_channel(rig, {2, 2, 20, 70, 4}, -5));
  add(rig, by_head(rig, {1, 2, 16, 16, 4}));
  rig.check_repeatable();
}

TEST_CASE("a recurrent sequence forks only at its end, and shares its state") {
  Rig rig(kWidth, 10);
  add(rig, by_head(rig, {1, 2, 16, 16, 4}));
  Sequence sequence = rig.decoder().new_sequence(rig.format);
  rig.run({rig.span(sequence, 0, 10)});
  CHECK(sequence.is_recurrent());
  CHECK_THROWS_AS(sequence.fork(9), Error);

  std::set<const void*> blocks;
  Index bytes = 0;
  const auto count = [&](const void* identity, Index size) {
    if (blocks.insert(identity).second) bytes += size;
  };
  sequence.visit_blocks(count);
  sequence.fork(10).visit_blocks(count);
  CHECK(bytes == rig.decoder().state_bytes(10, rig.format));
  CHECK(bytes >= 2 * 16 * 16 * 4);
}

TEST_CASE("a pass that a mixer gets in parts equals short ones") {
  constexpr Index kRows = Decoder::kMostRows + 300;
  Rig rig(kWidth, kRows);
  add(rig, by_head(rig, {1, 2, 8, 8, 4}));
  add(rig, by_head(rig, {1, 1, 8, 8, 4}));
  Sequence alone = rig.decoder().new_sequence(rig.format);
  const Reference start = rig.run({rig.span(alone, 0, 900)});
  const Reference rest = rig.run({rig.span(alone, 900, kRows - 900)});

  Sequence first = rig.decoder().new_sequence(rig.format);
  Sequence second = rig.decoder().new_sequence(rig.format);
  Span longer = rig.span(second, 0, kRows);
  longer.logit_rows = 1000;
  const Reference both = rig.run({rig.span(first, 0, 900), longer});
  CHECK(test::largest_error(both.topRows(900), start) == 0);
  CHECK(test::largest_error(both.middleRows(900, 100), start.middleRows(kRows - 1000, 100)) == 0);
  CHECK(test::largest_error(both.bottomRows(rest.rows()), rest) == 0);
}

}  // namespace
}  // namespace vlm::models
