#include "kernels/matmul/matmul.h"

#include <catch2/catch.hpp>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/formats/gather.h"
#include "tests/kernels/support.h"

namespace vlm::kernels {
namespace {

using test::RandomRows;
using test::RandomWeights;
using test::Reference;

WeightFormat every_format() {
  return static_cast<WeightFormat>(GENERATE(range(std::size_t{0}, kWeightFormats.size())));
}

/// The error of a sum, as a share of |x| |w| / sqrt(depth), which is the size of a typical one.
/// Rounding errors are independent, and these are about six deviations of their total.
constexpr double kF32Error = 2e-5;
constexpr double kBf16Error = 6 * 0x1p-8 * 0.6;      // Both operands keep 8 bits.
constexpr double kInt8Error = 6 * 4.5 / 127 * 0.41;  // Steps of 4.5 deviations / 127, in both.

double worst_error(const Reference& input, const Reference& weights, ConstRows output) {
  const Reference typical = input.rowwise().norm() * weights.rowwise().norm().transpose() /
                            std::sqrt(static_cast<double>(input.cols()));
  const Reference error = test::to_reference(output) - input.lazyProduct(weights.transpose());
  return error.cwiseAbs().cwiseQuotient(typical).maxCoeff<Eigen::PropagateNaN>();
}

TEST_CASE("weights decode to their formats' values") {
  const WeightFormat format = every_format();
  CAPTURE(info(format).name);
  std::mt19937_64 random(1);
  const Index cols = is_quantized(format) ? 3 * 256 : 301;
  const RandomWeights weights(format, 21, cols, random);
  const Reference expected = weights.reference();
  const auto error = [](ConstRows got, const Reference& wanted) {
    return (test::to_reference(got) - wanted).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  };

  CHECK(error({to_floats(weights.matrix()).data(), 21, cols}, expected) < 1e-6);
  const RandomRows reversed(21, cols, random);
  const RandomRows transposed(cols, 21, random);
  Compute compute(2, Precision::Fast, test::tested_isa());
  compute.run([&] {
    gather_rows(
        compute, weights.matrix(), [](Index row) { return 20 - row; }, reversed.view());
    transpose(compute, weights.matrix(), transposed.view());
  });
  CHECK(error(reversed.view(), expected.colwise().reverse()) < 1e-6);
  CHECK(error(transposed.view(), expected.transpose()) < 1e-6);
}

TEST_CASE("every finite f16 decodes exactly, subnormals included") {
  std::vector<Eigen::half> halves;
  for (unsigned bits = 0; bits <= 0xFFFF; ++bits) {
    const auto half = Eigen::numext::bit_cast<Eigen::half>(static_cast<std::uint16_t>(bits));
    if ((bits & 0x7C00) != 0x7C00) halves.push_back(half);
  }
  const WeightMatrix row{WeightFormat::F16, reinterpret_cast<const std::byte*>(halves.data()), 1,
                         std::ssize(halves)};
  std::vector<float> values(halves.size());
  Compute compute(1, Precision::Fast, test::tested_isa());
  compute.run([&] {
    gather_rows(compute, row, [](Index) { return Index{0}; }, {values.data(), 1, row.cols});
  });
  CHECK(std::equal(values.begin(), values.end(), halves.begin(), [](float value, Eigen::half half) {
    return value == static_cast<float>(half);
  }));
}

TEST_CASE("products are within their arithmetic's rounding") {
  const WeightFormat format = every_format();
  const auto [rows, outputs, depth] = GENERATE(table<Index, Index, Index>(
      {{1, 1, 1}, {2, 70, 588}, {3, 16, 96}, {13, 131, 160}, {50, 33, 2500}}));
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  const Precision precision = GENERATE(Precision::Fast, Precision::Exact);
  CAPTURE(info(format).name, rows, outputs, depth, mode, precision);

  std::mt19937_64 random(2);
  const RandomWeights weights(format, outputs, round_up(depth, info(format).block_weights), random);
  const RandomRows input(rows, weights.matrix().cols, random);
  const RandomRows output(rows, outputs, random);
  Compute compute(2, precision, test::tested_isa());
  compute.run([&] {
    multiply(compute, input.view(), {{Linear(weights.matrix(), {}), output.view()}}, mode);
  });

  const double allowed = precision == Precision::Exact ? kF32Error
                         : is_quantized(format)        ? kInt8Error
                         : mode == RowMode::Many       ? kBf16Error
                                                       : kF32Error;
  CHECK(worst_error(input.reference(), weights.reference(), output.view()) < allowed);
}

TEST_CASE("packed products are within their arithmetic's rounding, despite outliers") {
  const auto [arithmetic, allowed] =
      GENERATE(table<Arithmetic, double>({{Arithmetic::F32, kF32Error},
                                          {Arithmetic::Bf16, kBf16Error},
                                          {Arithmetic::Int8, kInt8Error}}));
  const Index depth = GENERATE(72, 1152, 4304);
  CAPTURE(arithmetic, depth);
  std::mt19937_64 random(3);
  const RandomWeights weights(WeightFormat::F16, 75, depth, random);
  const RandomRows input(29, depth, random);
  // Unrotated, a channel this large would round every other one to almost nothing.
  for (Index row = 0; row < 29; ++row)
    input.view().row(row)[5] *= std::sqrt(static_cast<float>(depth));
  const RandomRows output(29, 75, random);
  Compute compute(2, Precision::Fast, test::tested_isa());
  compute.tuning().packed_piece_rows = 12;
  compute.run([&, arithmetic = arithmetic] {
    multiply(compute, input.view(),
             {{Linear(compute, weights.matrix(), {}, arithmetic), output.view()}});
  });
  CHECK(worst_error(input.reference(), weights.reference(), output.view()) < allowed);
}

TEST_CASE("biases, activations, gates and residuals are applied") {
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  const Index depth = GENERATE(40, 1300);
  constexpr Index kRows = 11;
  constexpr Index kOutputs = 77;
  std::mt19937_64 random(4);
  const float size = 8 / std::sqrt(static_cast<float>(depth));
  const RandomWeights up(WeightFormat::F32, kOutputs, depth, random, size);
  const RandomWeights gate(WeightFormat::BF16, kOutputs, depth, random, size);
  const RandomRows biases(2, kOutputs, random);
  const RandomRows input(kRows, depth, random);
  const RandomRows both(kRows, 2 * kOutputs, random);
  const Reference before = both.reference();

  const auto bias = [&](Index row) {
    return std::vector(biases.view().row(row), biases.view().row(row + 1));
  };
  const Linear up_linear(up.matrix(), bias(0));
  const Linear gate_linear(gate.matrix(), bias(1));
  Compute compute(2, Precision::Exact, test::tested_isa());
  compute.run([&] {
    multiply(compute, input.view(),
             {{up_linear, both.view().slice_cols(0, kOutputs), Activation::Gelu},
              {up_linear, both.view().slice_cols(kOutputs, kOutputs), Activation::None,
               &gate_linear, true}},
             mode);
  });

  const auto affine = [&](const RandomWeights& weights, Index row) -> Reference {
    return input.reference().lazyProduct(weights.reference().transpose()).rowwise() +
           biases.reference().row(row);
  };
  Reference expected = before;
  expected.leftCols(kOutputs) = affine(up, 0).unaryExpr([](double x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  });
  expected.rightCols(kOutputs) += affine(up, 0).cwiseProduct(
      affine(gate, 1).unaryExpr([](double x) { return x / (1 + std::exp(-x)); }));
  const Reference error =
      (both.reference() - expected).array().abs() / (10 + expected.array().abs());
  CHECK(error.maxCoeff<Eigen::PropagateNaN>() < kF32Error);
}

TEST_CASE("a row's result depends on neither the other rows, the threads nor the tuning") {
  const WeightFormat format = every_format();
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  CAPTURE(info(format).name, mode);
  std::mt19937_64 random(5);
  const RandomWeights weights(format, 70, 2560, random);
  const Linear linear(weights.matrix(), {});
  const RandomRows input(21, 2560, random);
  const RandomRows together(21, 70, random);
  const RandomRows apart(21, 70, random);

  Compute many(3, Precision::Fast, test::tested_isa());
  many.tuning().stream_piece_bytes = 1;
  many.run([&] { multiply(many, input.view(), {{linear, together.view()}}, mode); });
  Compute one(1, Precision::Fast, test::tested_isa());
  one.run([&] {
    for (Index row = 0, count = 1; row < 21; row += count++) {
      multiply(one, input.view().slice_rows(row, count),
               {{linear, apart.view().slice_rows(row, count)}}, mode);
    }
  });
  CHECK(test::same_bits(together.view(), apart.view()));
}

TEST_CASE("quantizing activations keeps zeros zero and does not hide values that are not finite") {
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  std::mt19937_64 random(6);
  const RandomWeights weights(WeightFormat::Q4_0, 20, 256, random);
  const RandomRows input(3, 256, random);
  std::fill_n(input.view().row(0), 256, 0.0F);
  input.view().row(1)[100] = std::numeric_limits<float>::quiet_NaN();
  input.view().row(2)[200] = std::numeric_limits<float>::infinity();
  const RandomRows output(3, 20, random);
  Compute compute(1, Precision::Fast, test::tested_isa());
  compute.run([&] {
    multiply(compute, input.view(), {{Linear(weights.matrix(), {}), output.view()}}, mode);
  });
  CHECK(output.reference().row(0).isZero(0));
  CHECK_FALSE(output.reference().bottomRows(2).array().isFinite().any());
}

}  // namespace
}  // namespace vlm::kernels
