// The layers on each ISA, against the portable ones in exact precision. Those are compared with
// transformers by the Python tests.

#include <algorithm>
#include <catch2/catch.hpp>
#include <numeric>

#include "tests/models/layers/small_model.h"

namespace vlm::models {
namespace {

using kernels::CacheFormat;
using kernels::Compute;
using kernels::Precision;
using kernels::RowMode;
using kernels::WeightFormat;
using test::Reference;
using test::SmallModel;

std::vector<TokenId> some_ids(Index count) {
  std::vector<TokenId> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

Reference append(Compute& compute, Decoder& decoder, const Span& span, RowMode mode) {
  return test::to_reference(decoder.forward(compute, {&span, 1}, mode));
}

double relative_error(const Reference& got, const Reference& expected) {
  return (got - expected).norm() / expected.norm();
}

/// The logits of five tokens that follow a picture.
Reference look_and_answer(const kernels::Isa& isa, Precision precision, WeightFormat format) {
  SmallModel model;
  const PatchGrid grid{9, 8};
  std::vector<std::uint8_t> pixels(grid.count() * 3 * SmallModel::kPatchSize *
                                   SmallModel::kPatchSize);
  std::ranges::generate(pixels, std::minstd_rand());
  Compute compute(2, precision, isa);
  Reference logits;
  compute.run([&] {
    SiglipTower tower(compute, model.tower());
    const ConstRows patches = tower.encode(compute,
                                           {pixels.data(), grid.rows * SmallModel::kPatchSize,
                                            3 * grid.columns * SmallModel::kPatchSize},
                                           grid);
    RowBuffer buffer;
    const Rows tokens = buffer.shape(SmallModel::kQueries, SmallModel::kWidth);
    Resampler(compute, model.resampler()).encode(compute, patches, grid, tokens);

    Decoder decoder(model.decoder(format));
    Sequence sequence =
        decoder.new_sequence(precision == Precision::Exact ? CacheFormat::F32 : CacheFormat::F16);
    std::vector<const float*> embeddings(3 + tokens.rows);
    for (Index row = 0; row < tokens.rows; ++row) embeddings[3 + row] = tokens.row(row);
    append(compute, decoder, {&sequence, some_ids(std::ssize(embeddings)), embeddings},
           RowMode::Many);
    logits = append(compute, decoder, {&sequence, some_ids(5), {}, 5}, RowMode::Few);
  });
  return logits;
}

TEST_CASE("a whole model gives the portable kernels' logits") {
  const auto [format, fast_error] = GENERATE(
      table<WeightFormat, double>({{WeightFormat::BF16, 0.02}, {WeightFormat::Q4_0, 0.04}}));
  const Reference expected = look_and_answer(kernels::all_isas().front(), Precision::Exact, format);
  CHECK(relative_error(look_and_answer(test::tested_isa(), Precision::Exact, format), expected) <
        2e-5);
  CHECK(relative_error(look_and_answer(test::tested_isa(), Precision::Fast, format), expected) <
        fast_error);
}

TEST_CASE("logits depend on neither chunks, forks nor the rest of the batch") {
  const CacheFormat format =
      GENERATE(CacheFormat::F16, CacheFormat::Int8, CacheFormat::Int8Hadamard);
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  SmallModel model;
  Decoder decoder(model.decoder(WeightFormat::Q4_K));
  const std::vector<TokenId> all = some_ids(90);
  const std::span ids(all);
  Compute compute(3, Precision::Fast, test::tested_isa());
  compute.run([&] {
    Sequence alone = decoder.new_sequence(format);
    const Reference expected = append(compute, decoder, {&alone, ids, {}, 2}, mode);

    Sequence fork = alone.fork(70);
    Sequence other = decoder.new_sequence(format);
    append(compute, decoder, {&fork, ids.subspan(70, 7)}, mode);
    const std::array batch{Span{&other, ids.last(11), {}, 1}, Span{&fork, ids.subspan(77), {}, 2}};
    CHECK(test::to_reference(decoder.forward(compute, batch, mode)).bottomRows(2) == expected);
  });
}

TEST_CASE("a huge key bias does not spoil an int8 cache") {
  const CacheFormat format = GENERATE(CacheFormat::Int8, CacheFormat::Int8Hadamard);
  const auto error_with = [&](float key_bias) {
    SmallModel model;
    Decoder decoder(model.decoder(WeightFormat::F32, key_bias));
    Compute compute(2, Precision::Exact, test::tested_isa());
    double error = 0;
    compute.run([&] {
      const auto logits = [&](CacheFormat cache) {
        Sequence sequence = decoder.new_sequence(cache);
        return append(compute, decoder, {&sequence, some_ids(100), {}, 20}, RowMode::Many);
      };
      error = relative_error(logits(format), logits(CacheFormat::F32));
    });
    return error;
  };
  CHECK(error_with(0) < 0.01);
  CHECK(error_with(450) < 0.01);  // A norm of 900.
}

TEST_CASE("a failed pass leaves its sequence as it was") {
  SmallModel model;
  Decoder decoder(model.decoder(WeightFormat::Q8_0));
  Compute compute(1, Precision::Fast, test::tested_isa());
  Sequence sequence = decoder.new_sequence(CacheFormat::F16);
  Reference expected;
  compute.run([&] {
    expected = append(compute, decoder, {&sequence, some_ids(30), {}, 1}, RowMode::Few);
  });

  sequence = sequence.fork(29);
  const std::vector<TokenId> others(50, 7);
  int checks = 0;
  CHECK_THROWS_WITH(compute.run(
                        [&] {
                          append(compute, decoder, {&sequence, others}, RowMode::Few);
                        },
                        [&] { return ++checks > 25; }),
                    "cancelled");
  const TokenId unknown = SmallModel::kVocabulary;
  CHECK_THROWS_WITH(compute.run([&] {
    append(compute, decoder, {&sequence, {&unknown, 1}}, RowMode::Few);
  }),
                    Catch::Contains("only 301 embeddings"));
  const TokenId last = 29;
  compute.run([&] {
    CHECK(append(compute, decoder, {&sequence, {&last, 1}, {}, 1}, RowMode::Few) == expected);
  });
}

}  // namespace
}  // namespace vlm::models
