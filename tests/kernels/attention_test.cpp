#include "kernels/attention/attention.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/attention/blocks.h"
#include "tests/kernels/support.h"

namespace vlm::kernels {
namespace {

using test::RandomRows;
using test::Reference;

struct Format {
  Encoding keys, values;
  bool rotate;
  double error;  ///< Relative RMS: about twice what the roundings of unit normals come to.
};

Format every_format() {
  const Encoding half =
      test::tested_isa().table.attention.has_bf16 ? Encoding::Bf16 : Encoding::F32;
  return GENERATE_COPY(values<Format>({{Encoding::F32, Encoding::F32, false, 2e-6},
                                       {Encoding::F32, Encoding::F32, true, 2e-6},
                                       {Encoding::F16, Encoding::F16, false, 1e-3},
                                       {Encoding::Int8, Encoding::Int8, false, 0.025},
                                       {Encoding::Int8, Encoding::Int8, true, 0.025},
                                       {Encoding::F16, Encoding::Int8, true, 0.015},
                                       {half, half, false, 0.01},
                                       {Encoding::Int8Quads, half, false, 0.03}}));
}

struct Problem {
  Problem(Index size, Index key_heads, Index group, Index positions, Index query_rows)
      : head_size(size),
        heads(key_heads),
        keys(positions, heads * size, random),
        values(positions, heads * size, random),
        queries(query_rows, heads * group * size, random, 1.5F),
        output(query_rows, heads * group * size, random) {}

  KeyValuePages pages(const Format& format) const {
    return {make_page_layout(head_size, format.keys, format.values, format.rotate,
                             test::tested_isa().table.attention.key_word_step),
            heads};
  }

  AttentionSpan whole(KeyValuePages& pages) const {
    return {&pages, 0, keys.view(), values.view(), queries.view(), output.view()};
  }

  /// Positions from `first`, where every position has a query.
  AttentionSpan part(KeyValuePages& pages, Index first, Index count, Rows to) const {
    return {&pages,
            first,
            keys.view().slice_rows(first, count),
            values.view().slice_rows(first, count),
            queries.view().slice_rows(first, count),
            to.slice_rows(first, count)};
  }

  double error(Mask mask) const {
    return error([&](Index row, Index /*head*/, Index key) {
      return mask == Mask::None || key <= position(row);
    });
  }

  /// sees(row, key-value head, key) stands for the mask.
  double error(FunctionRef<bool(Index, Index, Index)> sees) const {
    const Reference q = queries.reference();
    const Reference k = keys.reference();
    const Reference v = values.reference();
    Reference expected(q.rows(), q.cols());
    for (Index row = 0; row < q.rows(); ++row) {
      for (Index col = 0; col < q.cols(); col += head_size) {
        const Index head = col / (q.cols() / heads);
        Reference scores = q.block(row, col, 1, head_size)
                               .lazyProduct(k.middleCols(head * head_size, head_size).transpose()) /
                           std::sqrt(head_size);
        for (Index key = 0; key < k.rows(); ++key) {
          if (!sees(row, head, key)) scores(0, key) = -1e9;
        }
        const Reference weights = (scores.array() - scores.maxCoeff()).exp();
        expected.block(row, col, 1, head_size) =
            weights.lazyProduct(v.middleCols(head * head_size, head_size)) / weights.sum();
      }
    }
    return (output.reference() - expected).norm() / expected.norm();
  }

  Index position(Index row) const { return keys.view().rows - queries.view().rows + row; }

  std::mt19937_64 random{7};
  Index head_size, heads;
  RandomRows keys, values, queries, output;
};

void attend_on(int threads, std::initializer_list<AttentionSpan> spans, Mask mask) {
  Compute compute(threads, Precision::Fast, test::tested_isa());
  compute.run([&] { attend(compute, spans, mask); });
}

TEST_CASE("attention equals its definition") {
  const Format format = every_format();
  const auto [size, heads, group, positions, queries] =
      GENERATE(table<Index, Index, Index, Index, Index>({{72, 2, 1, 131, 131},
                                                         {64, 1, 3, 300, 50},
                                                         {128, 2, 7, 530, 1},
                                                         {6, 3, 2, 17, 17},
                                                         {96, 1, 1, 1400, 9}}));
  const Mask mask = GENERATE(Mask::None, Mask::Causal);
  CAPTURE(format.keys, format.values, format.rotate, size, positions, mask);
  const Problem problem(size, heads, group, positions, queries);
  KeyValuePages pages = problem.pages(format);
  attend_on(2, {problem.whole(pages)}, mask);
  CHECK(problem.error(mask) < format.error);
}

TEST_CASE("a window hides what lies before it, whatever the other queries") {
  const Format format = every_format();
  const auto [positions, queries, window] =
      GENERATE(table<Index, Index, Index>({{1500, 9, 130}, {330, 150, 5}, {40, 40, 64}}));
  const Mask mask = GENERATE(Mask::None, Mask::Causal);
  CAPTURE(format.keys, format.values, format.rotate, positions, mask);
  Problem problem(24, 2, 3, positions, queries);
  KeyValuePages pages = problem.pages(format);
  AttentionSpan span = problem.whole(pages);
  span.window = window;
  attend_on(2, {span}, mask);
  CHECK(problem.error([&](Index row, Index /*head*/, Index key) {
    const Index back = problem.position(row) - key;
    return back < span.window && (mask == Mask::None || back >= 0);
  }) < format.error);

  const RandomRows alone(1, span.output.cols, problem.random);
  span.queries = span.queries.slice_rows(queries - 1, 1);
  span.output = alone.view();
  attend_on(2, {span}, mask);
  CHECK(test::same_bits(alone.view(), problem.output.view().slice_rows(queries - 1, 1)));
}

/// What an indexer of random keys and queries chooses for a problem.
struct Choice {
  static constexpr Index kSize = 20;

  Choice(Problem& problem, const BlockRule& rule)
      : keys(problem.keys.view().rows, kSize, problem.random),
        queries(problem.queries.view().rows, problem.heads * kSize, problem.random),
        numbers(queries.view().rows * problem.heads * (1 + rule.chosen)),
        blocks{{numbers.data(), queries.view().rows * problem.heads, 1 + rule.chosen}, rule.size} {
    KeyValuePages pages(make_key_layout(kSize, CacheFormat::F32), 1);
    const AttentionSpan all{&pages, 0, keys.view()};
    Compute compute(2, Precision::Fast, test::tested_isa());
    compute.run([&] {
      store(compute, {&all, 1});
      select_blocks(compute, rule, {pages, problem.position(0), queries.view(), blocks.chosen});
    });
  }

  std::vector<Index> of(Index query) const {
    const std::int32_t* row = blocks.chosen.row(query);
    return {row + 1, row + 1 + row[0]};
  }

  RandomRows keys, queries;
  std::vector<std::int32_t> numbers;
  BlockSelection blocks;
};

/// Blocks of whole pages, of part of one, and across their edges.
BlockRule every_rule() {
  return GENERATE(values<BlockRule>({{128, 3, 1}, {4, 40, 2}, {100, 2, 0}}));
}

TEST_CASE("each head chooses the local blocks and those with its best keys") {
  const BlockRule rule = every_rule();
  Problem problem(8, 3, 1, 700, 700);
  const Choice choice(problem, rule);
  const Reference keys = choice.keys.reference();
  const Reference queries =
      choice.queries.reference().reshaped<Eigen::RowMajor>(2100, Choice::kSize);
  for (Index query = 0; query < queries.rows(); query += 5) {
    const Index length = query / 3 + 1;
    const Reference scores = queries.row(query).lazyProduct(keys.topRows(length).transpose());
    const Index blocks = ceil_div(length, rule.size);
    std::vector<double> merits(blocks, -1e9);
    for (Index key = 0; key < length; ++key) {
      double& merit = merits[key / rule.size];
      merit = key / rule.size >= blocks - rule.local ? 1e9 : std::max(merit, scores(0, key));
    }
    std::vector<Index> best(blocks);
    std::iota(best.begin(), best.end(), 0);
    std::ranges::sort(best, std::greater(), [&](Index block) { return merits[block]; });
    best.resize(std::min(blocks, rule.chosen));
    std::ranges::sort(best);
    REQUIRE(choice.of(query) == best);
  }
}

TEST_CASE("a query attends to its blocks alone") {
  const Format format = every_format();
  const BlockRule rule = every_rule();
  const Index queries = GENERATE(1, 20);
  CAPTURE(format.keys, format.values, format.rotate, rule.size, queries);
  Problem problem(24, 2, 5, 650, queries);
  const Choice choice(problem, rule);
  KeyValuePages pages = problem.pages(format);
  AttentionSpan span = problem.whole(pages);
  span.blocks = choice.blocks;
  attend_on(2, {span}, Mask::Causal);
  CHECK(problem.error([&](Index row, Index head, Index key) {
    return key <= problem.position(row) &&
           std::ranges::count(choice.of(2 * row + head), key / rule.size) > 0;
  }) < format.error);
}

TEST_CASE("pages that hold no chosen block are not read") {
  Problem problem(16, 1, 2, 1000, 1);
  const Choice choice(problem, {128, 3, 1});
  const auto answer = [&] {
    KeyValuePages pages = problem.pages({Encoding::F16, Encoding::F16});
    AttentionSpan span = problem.whole(pages);
    span.blocks = choice.blocks;
    attend_on(2, {span}, Mask::Causal);
    return problem.output.reference();
  };
  const Reference before = answer();
  for (Index key = 0; key < 1000; ++key) {
    if (std::ranges::count(choice.of(0), key / 128) == 0) *problem.values.view().row(key) = NAN;
  }
  CHECK(answer() == before);
}

TEST_CASE("int8 scores survive a large part that all keys share") {
  const Problem problem(72, 2, 1, 200, 20);
  for (Index row = 0; row < 200; ++row) problem.keys.view().row(row)[3] += 100;
  KeyValuePages pages = problem.pages({Encoding::Int8Quads, Encoding::F32});
  attend_on(2, {problem.whole(pages)}, Mask::None);
  CHECK(problem.error(Mask::None) < 0.03);
}

TEST_CASE("scores far outside the exponential's range are harmless") {
  Problem problem(64, 1, 1, 600, 8);
  for (Index col = 0; col < 8 * 64; ++col) problem.queries.view().data[col] *= 300;
  KeyValuePages pages = problem.pages({Encoding::F32, Encoding::F32});
  attend_on(2, {problem.whole(pages)}, Mask::Causal);
  CHECK(problem.error(Mask::Causal) < 1e-3);
}

TEST_CASE("a query's result depends on neither chunks, batches nor threads") {
  const Format format = every_format();
  if (format.keys == Encoding::Int8Quads) return;
  Problem problem(40, 2, 3, 600, 600);
  KeyValuePages at_once = problem.pages(format);
  attend_on(1, {problem.whole(at_once)}, Mask::Causal);

  const RandomRows ahead(600, problem.output.view().cols, problem.random);
  const RandomRows behind(600, problem.output.view().cols, problem.random);
  KeyValuePages first = problem.pages(format);
  KeyValuePages second = problem.pages(format);
  attend_on(3, {problem.part(first, 0, 250, ahead.view())}, Mask::Causal);
  Index done = 0;
  for (const Index count : {1, 9, 1, 200, 2, 137}) {
    attend_on(3,
              {problem.part(second, done, count, behind.view()),
               problem.part(first, 250 + done, count, ahead.view())},
              Mask::Causal);
    done += count;
  }
  CHECK(test::same_bits(ahead.view(), problem.output.view()));
  CHECK(test::same_bits(behind.view().slice_rows(0, done),
                        problem.output.view().slice_rows(0, done)));
}

TEST_CASE("a prefix shares pages with its origin, and neither sees the other's later rows") {
  Problem problem(32, 1, 2, 150, 150);
  KeyValuePages origin = problem.pages({Encoding::F16, Encoding::F16});
  attend_on(1, {problem.whole(origin)}, Mask::Causal);
  KeyValuePages fork = origin.prefix(100);
  const Problem other(32, 1, 2, 120, 120);
  attend_on(1, {other.part(fork, 100, 20, other.output.view())}, Mask::Causal);
  CHECK(fork.pages()[0] == origin.pages()[0]);

  const RandomRows again(150, 64, problem.random);
  attend_on(1, {problem.part(origin, 149, 1, again.view())}, Mask::Causal);
  CHECK(test::same_bits(again.view().slice_rows(149, 1), problem.output.view().slice_rows(149, 1)));
}

struct Int8Row {
  std::uint16_t scale;
  std::vector<int> codes;
};

/// What a row becomes as a key, after checking that it becomes the same as a value.
Int8Row store_int8(const std::vector<float>& row, bool rotate) {
  const Index size = std::ssize(row);
  KeyValuePages pages(make_page_layout(size, Encoding::Int8, Encoding::Int8, rotate), 1);
  attend_on(1, {{&pages, 0, {row.data(), 1, size}, {row.data(), 1, size}}}, Mask::Causal);
  const PageLayout& layout = pages.layout();
  const auto* page = reinterpret_cast<const std::int8_t*>(pages.pages()[0]);
  Int8Row stored{};
  std::memcpy(&stored.scale, page + layout.key_scales, sizeof stored.scale);
  CHECK(std::memcmp(page + layout.key_scales, page + layout.value_scales, sizeof stored.scale) ==
        0);
  for (Index i = 0; i < size; ++i) stored.codes.push_back(page[i * kPagePositions]);
  CHECK(std::equal(stored.codes.begin(), stored.codes.end(), page + layout.values));
  return stored;
}

TEST_CASE("int8 rows have the defined scales and codes") {
  const std::vector<float> row{1, -2, 3, 0.5, 0, 10, -0.25, 4};
  CHECK(store_int8(row, false).scale == 0x2D0A);
  CHECK(store_int8(row, false).codes == std::vector{13, -25, 38, 6, 0, 127, -3, 51});
  CHECK(store_int8(row, true).scale == 0x30FA);
  CHECK(store_int8(row, true).codes == std::vector{104, -56, 11, -34, -72, 127, -69, 40});

  CHECK(store_int8({0, 0}, false).codes == std::vector{0, 0});
  CHECK(store_int8({3e-6F, -1e-6F}, false).codes == std::vector{0, 0});
  // The scale rounds down to the smallest subnormal, so the first code must be clamped.
  CHECK(store_int8({-1e-5F, 3e-6F}, false).scale == 1);
  CHECK(store_int8({-1e-5F, 3e-6F}, false).codes == std::vector{-127, 50});
}

TEST_CASE("an int8 row takes its size plus two bytes") {
  const Index size = GENERATE(64, 72, 96, 128);
  CHECK(make_page_layout(size, Encoding::Int8, Encoding::Int8, true).bytes ==
        2 * kPagePositions * (size + 2));
}

}  // namespace
}  // namespace vlm::kernels
