// Logits hardly tell one form of GELU from the other, so the mergers have a finer reference here.

#include "models/layers/patch_mergers.h"

#include <catch2/catch.hpp>
#include <cmath>
#include <deque>
#include <numbers>
#include <random>

#include "tests/kernels/support.h"

namespace vlm::models {
namespace {

using kernels::Compute;
using kernels::Precision;
using test::Reference;

constexpr Index kHeadSize = 72;
constexpr Index kWidth = 2 * kHeadSize;
constexpr PatchGrid kGrid{6, 10};

Eigen::RowVectorXd as_row(const std::vector<float>& values) {
  return Eigen::RowVectorXf::Map(values.data(), std::ssize(values)).cast<double>();
}

Reference through(const LinearWeights& linear, const Reference& x) {
  const std::vector<float> values = kernels::to_floats(linear.matrix);
  const Reference matrix =
      test::to_reference(ConstRows{values.data(), linear.matrix.rows, linear.matrix.cols});
  return (x * matrix.transpose()).rowwise() + as_row(linear.bias);
}

Reference through(const LayerNormWeights& norm, Reference x) {
  for (auto row : x.rowwise()) {
    row.array() -= row.mean();
    row /= std::sqrt(row.squaredNorm() / static_cast<double>(row.size()) + norm.epsilon);
    row = row.cwiseProduct(as_row(norm.gain)) + as_row(norm.bias);
  }
  return x;
}

Reference through(const CellMlpWeights& mlp, const Reference& cell, double (*gelu)(double)) {
  const Reference joined = cell.reshaped<Eigen::RowMajor>(1, cell.size());
  return through(mlp.narrow, through(mlp.widen, through(mlp.norm, joined)).unaryExpr(gelu));
}

double tanh_gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

double erf_gelu(double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }

Reference merge_window(const WindowMergerWeights& weights, Reference cell) {
  const Reference normed = through(weights.attention_norm, cell);
  const Reference queries = through(weights.query, normed);
  const Reference keys = through(weights.key, normed);
  Reference values = through(weights.value, normed);
  for (Index col = 0; col < kWidth; col += kHeadSize) {
    const Reference scores =
        queries.middleCols(col, kHeadSize) * keys.middleCols(col, kHeadSize).transpose();
    Reference shares = (scores / std::sqrt(kHeadSize)).array().exp();
    for (auto row : shares.rowwise()) row /= row.sum();
    values.middleCols(col, kHeadSize) = (shares * values.middleCols(col, kHeadSize)).eval();
  }
  cell += through(weights.output, values);
  return cell.colwise().mean() + through(weights.mlp, cell, tanh_gelu);
}

class Fixture {
 public:
  LinearWeights linear(Index rows, Index cols) {
    const float size = std::sqrt(6.0F / static_cast<float>(cols));
    return {matrices_.emplace_back(kernels::WeightFormat::F16, rows, cols, random_, size).matrix(),
            values(rows, 0, 0.1F)};
  }
  LayerNormWeights norm(Index size) {
    return {values(size, 1, 0.1F), values(size, 0, 0.1F), 1e-6F};
  }
  CellMlpWeights mlp(Index outputs) {
    return {norm(4 * kWidth), linear(208, 4 * kWidth), linear(outputs, 208)};
  }
  ConstRows patches() const { return {patches_.data(), kGrid.count(), kWidth}; }

  /// The error of `merged`, whose rows should be `merge` of each cell.
  double error(ConstRows merged, const auto& merge) const {
    const Reference all = test::to_reference(patches());
    Reference expected(kGrid.count() / 4, merged.cols);
    for (Index cell = 0; cell < expected.rows(); ++cell) {
      const Index top =
          cell / (kGrid.columns / 2) * 2 * kGrid.columns + cell % (kGrid.columns / 2) * 2;
      Reference rows(4, kWidth);
      rows << all.middleRows(top, 2), all.middleRows(top + kGrid.columns, 2);
      expected.row(cell) = merge(rows);
    }
    REQUIRE(merged.rows == expected.rows());
    return (test::to_reference(merged) - expected).norm() / expected.norm();
  }

 private:
  std::vector<float> values(Index size, float mean, float spread) {
    std::vector<float> drawn(size);
    for (float& value : drawn) value = std::normal_distribution(mean, spread)(random_);
    return drawn;
  }

  std::mt19937_64 random_{3};
  std::deque<test::RandomWeights> matrices_;
  std::vector<float> patches_ = values(kGrid.count() * kWidth, 0, 1);
};

TEST_CASE_METHOD(Fixture, "the window merger attends within cells, and adds an MLP to their mean") {
  // Four int8 products lie end to end, each with an error of about 1%.
  const auto [precision, tolerance] =
      GENERATE(table<Precision, double>({{Precision::Exact, 5e-6}, {Precision::Fast, 0.04}}));
  const auto square = [&] { return linear(kWidth, kWidth); };
  const WindowMergerWeights weights{2,        norm(kWidth), square(),   square(),
                                    square(), square(),     mlp(kWidth)};
  Compute compute(2, precision, test::tested_isa());
  double found = 1;
  compute.run([&] {
    found = error(WindowMerger(compute, weights).merge(compute, patches(), kGrid),
                  [&](const Reference& cell) { return merge_window(weights, cell); });
  });
  CHECK(found < tolerance);
}

TEST_CASE_METHOD(Fixture, "the final merger has the exact GELU") {
  const auto [precision, tolerance] =
      GENERATE(table<Precision, double>({{Precision::Exact, 5e-6}, {Precision::Fast, 0.005}}));
  const CellMlpWeights weights = mlp(100);
  RowBuffer buffer;
  const Rows tokens = buffer.shape(kGrid.count() / 4, 100);
  Compute compute(2, precision, test::tested_isa());
  compute.run([&] { FinalMerger(compute, weights).encode(compute, patches(), kGrid, tokens); });
  CHECK(error(tokens, [&](const Reference& cell) { return through(weights, cell, erf_gelu); }) <
        tolerance);
  CHECK(error(tokens, [&](const Reference& cell) { return through(weights, cell, tanh_gelu); }) >
        5e-5);
}

}  // namespace
}  // namespace vlm::models
