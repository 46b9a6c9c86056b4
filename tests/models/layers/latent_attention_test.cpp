#include "models/layers/latent_attention.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>
#include <numeric>

#include "tests/models/layers/rig.h"

namespace vlm::models {
namespace {

using kernels::CacheFormat;
using kernels::RowMode;
using kernels::WeightFormat;
using test::largest_error;
using test::project;
using test::Reference;
using test::Rig;
using test::times_transposed;

constexpr Index kWidth = 40;
constexpr Index kRank = 27;

/// For each row, the positions that it sees.
using Seen = std::vector<std::vector<Index>>;

Reference index_keys(const IndexerWeights& w, const Reference& x) {
  Reference keys = project(w.key, x);
  for (Index t = 0; t < keys.rows(); ++t) keys.row(t).array() -= keys.row(t).mean();
  keys = test::rms_norm({w.key_norm.gain, w.key_norm.epsilon}, keys);
  for (Index c = 0; c < keys.cols(); ++c) keys.col(c).array() += w.key_norm.bias[c];
  if (w.rope) keys = test::turn(*w.rope, keys);
  if (!w.pool) return keys;

  const Index size = w.pool->size;
  const Reference gates = project(w.pool->gate, x);
  const Reference biases = test::to_reference(ConstRows{w.pool->biases.data(), size, keys.cols()});
  Reference pooled(x.rows() / size, keys.cols());
  for (Index n = 0; n < pooled.rows(); ++n) {
    for (Index c = 0; c < keys.cols(); ++c) {
      const Reference weights = test::softmax(gates.block(n * size, c, size, 1) + biases.col(c));
      pooled(n, c) = weights.cwiseProduct(keys.block(n * size, c, size, 1)).sum();
    }
  }
  return pooled;
}

Seen choose(const IndexerWeights& w, const Reference& x, const Reference& low_rank) {
  const Reference keys = index_keys(w, x);
  const Reference queries = project(w.query, low_rank);
  const Reference weights = project(w.head_weights, x);
  Reference scores = Reference::Zero(x.rows(), keys.rows());
  for (Index h = 0; h < weights.cols(); ++h) {
    Reference head = queries.middleCols(h * keys.cols(), keys.cols());
    if (w.rope) head = test::turn(*w.rope, head);
    const Reference meetings = times_transposed(head, keys).cwiseMax(0);
    for (Index t = 0; t < x.rows(); ++t) scores.row(t) += weights(t, h) * meetings.row(t);
  }
  const Index pool = w.pool ? w.pool->size : 1;
  Seen seen(x.rows());
  for (Index t = 0; t < x.rows(); ++t) {
    std::vector<Index> best((t + 1) / pool);
    std::iota(best.begin(), best.end(), 0);
    std::ranges::stable_sort(best, [&](Index a, Index b) { return scores(t, a) > scores(t, b); });
    best.resize(std::min(std::ssize(best), w.chosen_positions / pool));
    for (Index j = 0; j <= t; ++j) {
      if (j / pool == (t + 1) / pool || std::ranges::count(best, j / pool) > 0)
        seen[t].push_back(j);
    }
  }
  return seen;
}

/// In the expanded form: each head has keys and values of its own.
Reference define(const LatentAttentionWeights& w, const Reference& x, Seen& latest) {
  const Reference low_rank =
      w.low_rank_query ? test::rms_norm(w.low_rank_query->norm, project(w.low_rank_query->down, x))
                       : x;
  if (const auto* indexer = std::get_if<IndexerWeights>(&w.selection)) {
    latest = choose(*indexer, x, low_rank);
  }
  const auto turned = [&](const Reference& part) {
    return w.rope ? test::turn(*w.rope, part) : part;
  };
  const Reference queries = project(w.query, low_rank);
  const Reference compressed = project(w.latent, x);
  const Index latent = std::ssize(w.latent_norm.gain);
  const Index shared = compressed.cols() - latent;
  const Index own = queries.cols() / w.heads - shared;
  const Index value = w.output.matrix.cols / w.heads;
  const Reference expanded = project({std::get<JoinedExpansion>(w.expansion).matrix},
                                     test::rms_norm(w.latent_norm, compressed.leftCols(latent)));
  Reference results = Reference::Zero(x.rows(), w.heads * value);
  for (Index h = 0; h < w.heads; ++h) {
    const Reference q = queries.middleCols(h * (own + shared), own + shared);
    const Reference head = expanded.middleCols(h * (own + value), own + value);
    Reference scores = times_transposed(q.leftCols(own), head.leftCols(own));
    if (shared > 0) {
      scores += times_transposed(turned(q.rightCols(shared)), turned(compressed.rightCols(shared)));
    }
    scores *= w.score_factor / std::sqrt(own + shared);
    for (Index t = 0; t < x.rows(); ++t) {
      std::vector<Index> seen(t + 1);
      std::iota(seen.begin(), seen.end(), 0);
      if (!std::holds_alternative<NoSelection>(w.selection)) seen = latest[t];
      double total = 0;
      for (const Index j : seen) total += std::exp(scores(t, j));
      for (const Index j : seen) {
        results.block(t, h * value, 1, value) +=
            std::exp(scores(t, j)) / total * head.block(j, own, 1, value);
      }
    }
  }
  return project(w.output, results);
}

struct Shape {
  Index heads, latent, own, shared, value;
};
constexpr Shape kOddShape{3, 37, 11, 6, 13};
constexpr Shape kEvenShape{7, 64, 32, 0, 24};

LatentAttentionWeights dense(Rig& rig, const Shape& s, WeightFormat format = WeightFormat::F32) {
  LatentAttentionWeights weights{
      .heads = s.heads,
      .low_rank_query = LowRankQuery{rig.linear(kRank, kWidth), rig.norm(kRank, 0.2F)},
      .query = rig.linear(s.heads * (s.own + s.shared), kRank),
      .latent = rig.linear(s.latent + s.shared, kWidth),
      .latent_norm = rig.norm(s.latent, 0.4F),
      .expansion =
          JoinedExpansion{rig.linear(s.heads * (s.own + s.value), s.latent, 1, format).matrix},
      .output = rig.linear(kWidth, s.heads * s.value),
      .score_factor = 1.3F};
  if (s.shared > 0) weights.rope = test::some_rope(s.shared / 2, Rope::Pairing::Neighbours);
  return weights;
}

LatentAttentionWeights sparse(Rig& rig, const Shape& shape, Index chosen, Index pool,
                              Index heads = 13) {
  constexpr Index kSize = 19;
  IndexerWeights indexer{.query = rig.linear(heads * kSize, kRank),
                         .key = rig.linear(kSize, kWidth),
                         .key_norm = {rig.vector(kSize, 1), rig.vector(kSize, 0), 0.3F},
                         .head_weights = rig.linear(heads, kWidth),
                         .chosen_positions = chosen};
  if (pool > 1) {
    indexer.pool = {pool, rig.linear(kSize, kWidth), rig.vector(pool * kSize, 0, 1)};
  } else {
    indexer.rope = test::some_rope(3, Rope::Pairing::Halves);
  }
  LatentAttentionWeights weights = dense(rig, shape);
  weights.selection = indexer;
  return weights;
}

LatentAttentionWeights sharing(Rig& rig, const Shape& shape) {
  LatentAttentionWeights weights = dense(rig, shape);
  weights.selection = SharedSelection{};
  return weights;
}

void add(Rig& rig, std::initializer_list<LatentAttentionWeights> layers) {
  const auto latest = std::make_shared<Seen>();
  for (const LatentAttentionWeights& weights : layers) {
    rig.add(make_latent_attention(weights),
            [weights, latest](const Reference& x) { return define(weights, x, *latest); });
  }
}

TEST_CASE("latent attention equals its expanded form") {
  Rig rig(kWidth, 150);
  LatentAttentionWeights weights = dense(rig, kOddShape);
  SECTION("with a turned key that heads share") {}
  SECTION("with that key unturned, and queries of full rank") {
    weights.rope.reset();
    weights.low_rank_query.reset();
    weights.query = rig.linear(weights.query.matrix.rows, kWidth);
  }
  SECTION("with no such key, however the expansion is stored") {
    weights =
        dense(rig, kEvenShape, GENERATE(WeightFormat::F16, WeightFormat::BF16, WeightFormat::Q8_0));
  }
  add(rig, {weights});
  CHECK(largest_error(rig.run_at_once(), rig.expected()) < 2e-5);
}

TEST_CASE("a split expansion, with its keys transposed, equals a joined one") {
  Rig rig(kWidth, 20);
  const Shape s = kOddShape;
  const LatentAttentionWeights joined = dense(rig, s);
  const kernels::WeightMatrix& matrix = std::get<JoinedExpansion>(joined.expansion).matrix;
  std::deque<Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>> transposed;
  SplitExpansion halves;
  for (Index first = 0; first < matrix.rows; first += s.own + s.value) {
    transposed.emplace_back(
        test::to_reference(matrix.slice_rows(first, s.own)).transpose().cast<float>());
    halves.keys.push_back(kernels::as_weights({transposed.back().data(), s.latent, s.own}));
    halves.values.push_back(matrix.slice_rows(first + s.own, s.value));
  }
  LatentAttentionWeights split = joined;
  split.expansion = halves;
  rig.add(make_latent_attention(split), [&](const Reference& x) {
    Seen unused;
    return define(joined, x, unused);
  });
  CHECK(largest_error(rig.run_at_once(), rig.expected()) < 2e-5);
}

TEST_CASE("sparse attention equals its definition, in layers that choose and that share") {
  const auto [chosen, pool, rows] = GENERATE(table<Index, Index, Index>(
      {{16, 4, 83}, {7, 3, 40}, {9, 1, 300}, {140, 4, 200}, {64, 4, 67}}));
  CAPTURE(chosen, pool);
  Rig rig(kWidth, rows);
  add(rig, {sparse(rig, kOddShape, chosen, pool), dense(rig, kOddShape), sharing(rig, kOddShape)});
  CHECK(largest_error(rig.run_at_once(), rig.expected()) < 5e-5);
}

TEST_CASE("of keys that score the same, the earlier is chosen") {
  // With one head, half of all scores are zero.
  Rig rig(kWidth, 60);
  add(rig, {sparse(rig, kOddShape, 12, GENERATE(1, 2), 1)});
  CHECK(largest_error(rig.run_at_once(), rig.expected()) < 2e-5);
}

TEST_CASE("latents survive every cache format") {
  // Relative RMS: about twice what the roundings come to.
  const auto [format, bound] = GENERATE(table<CacheFormat, double>(
      {{CacheFormat::F16, 3e-4}, {CacheFormat::Int8, 6e-3}, {CacheFormat::Int8Hadamard, 6e-3}}));
  const Shape shape = GENERATE(values({kOddShape, kEvenShape, Shape{2, 96, 16, 32, 16}}));
  CAPTURE(format, shape.latent);
  Rig rig(kWidth, 150);
  rig.format = format;
  add(rig, {dense(rig, shape)});
  const Reference expected = rig.expected();
  CHECK((rig.run_at_once() - expected).norm() / expected.norm() < bound);
}

TEST_CASE("many rows in fast precision stay near exact ones") {
  Rig rig(kWidth, 150);
  rig.precision = kernels::Precision::Fast;
  rig.format = GENERATE(CacheFormat::F16, CacheFormat::Int8Hadamard);
  const Shape shape = GENERATE(values({kOddShape, kEvenShape}));
  add(rig, {dense(rig, shape), dense(rig, shape)});
  const Reference expected = rig.expected();
  CHECK((rig.run_at_once() - expected).norm() / expected.norm() < 0.012);
}

TEST_CASE("sparse attention's rows depend on neither cuts, batches, forks nor cancellations") {
  const auto [chosen, pool, format] =
      GENERATE(table<Index, Index, CacheFormat>({{16, 4, CacheFormat::F16},
                                                 {130, 1, CacheFormat::Int8Hadamard},
                                                 {128, 4, CacheFormat::F32}}));
  Rig rig(kWidth, 170);
  rig.precision = kernels::Precision::Fast;
  rig.mode = GENERATE(RowMode::Few, RowMode::Many);
  rig.format = format;
  add(rig, {sparse(rig, kOddShape, chosen, pool), sharing(rig, kEvenShape),
            sparse(rig, kOddShape, chosen, pool)});
  rig.check_repeatable();
}

TEST_CASE("a selection is shared through a pass that mixers get in parts") {
  constexpr Index kRows = Decoder::kMostRows + 7;
  Rig rig(kWidth, kRows);
  add(rig, {sparse(rig, kOddShape, 8, 4), sharing(rig, kOddShape)});
  Sequence sequence = rig.decoder().new_sequence(rig.format);
  const Reference start = rig.run({rig.span(sequence, 0, 101)});
  const Reference rest = rig.run({rig.span(sequence, 101, kRows - 101)});
  const Reference whole = rig.run_at_once();
  CHECK(largest_error(whole.topRows(101), start) == 0);
  CHECK(largest_error(whole.bottomRows(kRows - 101), rest) == 0);
}

TEST_CASE("without pools, a sequence of latents forks anywhere") {
  Rig rig(kWidth, 100);
  add(rig, {sparse(rig, kOddShape, 9, 1)});
  Sequence sequence = rig.decoder().new_sequence(rig.format);
  const Reference whole = rig.run({rig.span(sequence, 0, 100)});
  Index bytes = 0;
  sequence.visit_blocks([&](const void* /*identity*/, Index size) { bytes += size; });
  CHECK(bytes == rig.decoder().state_bytes(100, rig.format));

  Sequence fork = sequence.fork(61);
  CHECK(largest_error(rig.run({rig.span(fork, 61, 39)}), whole.bottomRows(39)) == 0);
}

}  // namespace
}  // namespace vlm::models
