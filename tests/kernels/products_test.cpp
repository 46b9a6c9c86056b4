// The options of multiply(): picked rows, ranges of rows, limits and exact precision.

#include <catch2/catch.hpp>
#include <cmath>
#include <numbers>

#include "kernels/matmul/matmul.h"
#include "tests/kernels/support.h"

namespace vlm::kernels {
namespace {

using test::RandomRows;
using test::RandomWeights;
using test::Reference;

TEST_CASE("products with rows of their own give what they would alone") {
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  const WeightFormat format = GENERATE(WeightFormat::Q4_0, WeightFormat::BF16);
  constexpr Index kOutputs = 70;
  constexpr std::array<Index, 4> kCounts{3, 0, 230, 9};
  std::mt19937_64 random(1);
  const RandomWeights weights(format, std::ssize(kCounts) * kOutputs, 96, random);
  const RandomRows input(17, 96, random);
  std::vector<Index> picks(242);
  for (Index& pick : picks) pick = static_cast<Index>(random() % 17);
  const RandomRows together(242, kOutputs, random);
  const RandomRows apart(242, kOutputs, random);

  std::vector<Linear> linears;
  linears.reserve(kCounts.size());
  std::vector<Product> products;
  Index first = 0;
  for (const Index count : kCounts) {
    linears.push_back({weights.matrix().slice_rows(std::ssize(linears) * kOutputs, kOutputs), {}});
    products.push_back({.linear = linears.back(),
                        .output = together.view().slice_rows(first, count),
                        .first_row = first});
    first += count;
  }
  Compute compute(3, Precision::Fast, test::tested_isa());
  compute.run([&] {
    multiply(compute, {input.view(), picks}, products, mode);
    for (const Product& product : products) {
      for (Index row = product.first_row; row < product.first_row + product.output.rows; ++row) {
        multiply(compute, input.view().slice_rows(picks[row], 1),
                 {{product.linear, apart.view().slice_rows(row, 1)}}, mode);
      }
    }
  });
  CHECK(test::same_bits(together.view(), apart.view()));
}

/// The RMS error of a product with Q8_0 weights, as a share of a typical sum of `input`.
double typical_error(const RandomRows& input, RowMode mode, bool sensitive) {
  std::mt19937_64 random(3);
  const RandomWeights weights(WeightFormat::Q8_0, 200, input.view().cols, random);
  const RandomRows output(input.view().rows, 200, random);
  Compute compute(2, Precision::Fast, test::tested_isa());
  compute.run([&] {
    multiply(
        compute, input.view(),
        {{.linear = Linear(weights.matrix(), {}), .output = output.view(), .sensitive = sensitive}},
        mode);
  });
  const Reference expected = input.reference().lazyProduct(weights.reference().transpose());
  return (output.reference() - expected).norm() / expected.norm();
}

TEST_CASE("streamed rows keep the precision of a block that has an outlier") {
  const Index rows = GENERATE(1, 3, 11);
  std::mt19937_64 random(4);
  const RandomRows input(rows, 1024, random);
  for (Index row = 0; row < rows; ++row) input.view().row(row)[90 * row] = 300;
  // With one code for each value, the outlier's 31 neighbours would be off by 300 / 127 / sqrt(12)
  // each, which is 1.3% of the row's norm.
  CHECK(typical_error(input, RowMode::Few, false) < 0.001);
}

TEST_CASE("rotated rows that match their weights do not overflow") {
  // A lone value rotates to the largest code in every place, and here each row meets itself.
  std::mt19937_64 random(6);
  const RandomRows rows(40, 256, random);
  for (Index row = 0; row < 20; ++row) rows.view().row(row)[13 * row] = 1000;
  std::vector<float> weights;
  for (Index row = 0; row < 40; ++row)
    weights.insert(weights.end(), rows.view().row(row), rows.view().row(row) + 256);
  const RandomRows output(40, 40, random);
  Compute compute(2, Precision::Fast, test::tested_isa());
  compute.run([&] {
    const Linear linear(compute, as_weights({weights.data(), 40, 256}), {}, Arithmetic::Int8);
    multiply(compute, rows.view(), {{linear, output.view()}});
  });
  const Reference ratios =
      output.reference().diagonal().cwiseQuotient(rows.reference().rowwise().squaredNorm());
  CHECK((ratios.array() - 1).abs().maxCoeff<Eigen::PropagateNaN>() < 0.01);
}

TEST_CASE("sensitive products have the precision of bf16") {
  std::mt19937_64 random(5);
  const RandomRows input(20, 1024, random);
  CHECK(typical_error(input, RowMode::Many, true) < 0.6 * 0x1p-8 * std::numbers::sqrt2);
}

TEST_CASE("limits and the exact GELU are applied, in f32 where that is asked for") {
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  constexpr Index kOutputs = 77;
  constexpr float kLimit = 1.5;
  constexpr float kSlope = 1.702;
  std::mt19937_64 random(2);
  const RandomWeights up(WeightFormat::Q8_0, kOutputs, 64, random, 0.5);
  const RandomWeights gate(WeightFormat::Q8_0, kOutputs, 64, random, 0.5);
  const RandomRows input(11, 64, random);
  const RandomRows smooth(11, kOutputs, random);
  const RandomRows limited(11, kOutputs, random);
  const Linear up_linear(up.matrix(), {});
  const Linear gate_linear(gate.matrix(), {});
  Compute compute(2, Precision::Fast, test::tested_isa());
  compute.run([&] {
    multiply(compute, input.view(),
             {{up_linear, smooth.view(), Activation::ErfGelu},
              {.linear = up_linear,
               .output = limited.view(),
               .gate = &gate_linear,
               .gating = {kLimit, kSlope, 1}}},
             mode, Precision::Exact);
  });

  const Reference ups = input.reference().lazyProduct(up.reference().transpose());
  const Reference gates = input.reference().lazyProduct(gate.reference().transpose());
  REQUIRE(gates.maxCoeff() > kLimit);
  REQUIRE(ups.minCoeff() < -kLimit);
  const auto error = [](const RandomRows& got, const Reference& wanted) {
    return (got.reference() - wanted).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  };
  CHECK(error(smooth, ups.unaryExpr([](double x) {
          return x * std::erfc(-x / std::numbers::sqrt2) / 2;
        })) < 2e-5);
  const Reference opened =
      gates.cwiseMin(kLimit).unaryExpr([](double x) { return x / (1 + std::exp(-kSlope * x)); });
  CHECK(error(limited, ups.cwiseMin(kLimit).cwiseMax(-kLimit).cwiseProduct(opened) + opened) <
        2e-5);
}

}  // namespace
}  // namespace vlm::kernels
