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

synthetic::Storage every_storage() { return GENERATE(from_range(synthetic::Storage::all())); }

/// The error of a sum, as a share of |x| |w| / sqrt(depth), which is the size of a typical one.
/// Rounding errors are independent, and these are about six deviations of their total.
constexpr double kF32Error = 2e-5;
constexpr double kBf16Error = 6 * 0x1p-8 * 0.6;      // Both operands keep 8 bits.
constexpr double kInt8Error = 6 * 4.5 / 127 * 0.41;  // Steps of 4.5 deviations / 127, in both.

class Expected {
 public:
  Expected(const Reference& input, const Reference& weights)
      : sums_(input.lazyProduct(weights.transpose())),
        typical_(input.rowwise().norm() * weights.rowwise().norm().transpose() /
                 std::sqrt(static_cast<double>(input.cols()))) {}

  double worst_error(ConstRows output) const {
    const Reference error = test::to_reference(output) - sums_;
    return error.cwiseAbs().cwiseQuotient(typical_.cwiseMax(1e-30)).maxCoeff<Eigen::PropagateNaN>();
  }

 private:
  Reference sums_;
  Reference typical_;
};

TEST_CASE("weights and slices of them decode to their formats' values") {
  const synthetic::Storage storage = every_storage();
  const Index cols = round_up(GENERATE(301, 336, 768), storage.block_weights());
  const auto [first, rows] = GENERATE(table<Index, Index>({{0, 149}, {115, 34}, {16, 32}}));
  CAPTURE(storage.name(), cols, first);
  std::mt19937_64 random(1);
  const RandomWeights weights(storage, 149, cols, random);
  const WeightMatrix slice = weights.matrix().slice_rows(first, rows);
  const Reference expected = weights.reference().middleRows(first, rows);
  const auto error = [](ConstRows got, const Reference& wanted) {
    return (test::to_reference(got) - wanted).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  };

  CHECK(error({to_floats(slice).data(), rows, cols}, expected) < 1e-6);
  const RandomRows reversed(rows, cols, random);
  const RandomRows transposed(cols, rows, random);
  Compute compute(2, Precision::Fast, test::tested_isa());
  compute.run([&] {
    gather_rows(
        compute, slice, [&](Index row) { return slice.rows - 1 - row; }, reversed.view());
    transpose(compute, slice, transposed.view());
  });
  CHECK(error(reversed.view(), expected.colwise().reverse()) < 1e-6);
  CHECK(error(transposed.view(), expected.transpose()) < 1e-6);
}

TEST_CASE("a slice needs only the bytes that it lists, and they can be moved") {
  const synthetic::Storage storage = every_storage();
  const Index cols = round_up(GENERATE(301, 512), storage.block_weights());
  CAPTURE(storage.name(), cols);
  std::mt19937_64 random(7);
  const RandomWeights weights(storage, 200, cols, random);
  const WeightMatrix slice = weights.matrix().slice_rows(136, 32);
  WeightMatrix moved = slice;
  std::deque<test::GuardedBytes> copies;
  for_each_array(moved, [&](const std::byte*& start, Index bytes) {
    const std::span copy = copies.emplace_back(bytes).bytes();
    std::copy_n(start, bytes, copy.begin());
    start = copy.data();
  });
  CHECK(moved.data != slice.data);
  const RandomRows before(cols, 32, random);
  const RandomRows after(cols, 32, random);
  Compute compute(1, Precision::Fast, test::tested_isa());
  compute.run([&] {
    transpose(compute, slice, before.view());
    transpose(compute, moved, after.view());
  });
  CHECK(test::same_bits(before.view(), after.view()));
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
  const synthetic::Storage storage = every_storage();
  const auto [rows, outputs, depth] = GENERATE(table<Index, Index, Index>(
      {{1, 1, 1}, {2, 70, 588}, {3, 16, 96}, {13, 131, 176}, {1, 304, 640}, {50, 33, 2500}}));
  CAPTURE(storage.name(), rows, outputs, depth);

  std::mt19937_64 random(2);
  const RandomWeights weights(storage, outputs, round_up(depth, storage.block_weights()), random);
  const RandomRows input(rows, weights.matrix().cols, random);
  const Expected expected(input.reference(), weights.reference());
  const RandomRows output(rows, outputs, random);
  for (const Precision precision : {Precision::Fast, Precision::Exact}) {
    Compute compute(2, precision, test::tested_isa());
    compute.run([&] {
      const Linear stored(weights.matrix(), {});
      for (const RowMode mode : {RowMode::Few, RowMode::Many}) {
        CAPTURE(precision, mode);
        multiply(compute, input.view(), {{stored, output.view()}}, mode);
        const double allowed = precision == Precision::Exact    ? kF32Error
                               : is_quantized(storage.format()) ? kInt8Error
                               : mode == RowMode::Many          ? kBf16Error
                                                                : kF32Error;
        CHECK(expected.worst_error(output.view()) < allowed);
      }
      multiply(compute, input.view(),
               {{Linear(compute, weights.matrix(), {}, Arithmetic::Int8), output.view()}});
      CHECK(expected.worst_error(output.view()) <
            (precision == Precision::Exact ? kF32Error : kInt8Error));
    });
  }
}

TEST_CASE("streamed products with activations that int8 holds exactly are nearly exact") {
  const synthetic::Storage storage = every_storage();
  const Index rows = GENERATE(1, 3);
  CAPTURE(storage.name(), rows);
  constexpr Index kOutputs = 152;
  constexpr Index kDepth = 1280;
  std::mt19937_64 random(8);
  const RandomWeights weights(storage, 24 + kOutputs, kDepth, random);
  const Reference slice = weights.reference().bottomRows(kOutputs);
  const RandomRows input(rows, kDepth, random);
  for (float& value : std::span(input.view().data, rows * kDepth)) value = value < 0 ? -1 : 1;
  const RandomRows output(rows, kOutputs, random);
  const auto error = [&] {
    Compute compute(1, Precision::Fast, test::tested_isa());
    compute.run([&] {
      multiply(compute, input.view(),
               {{Linear(weights.matrix().slice_rows(24, kOutputs), {}), output.view()}},
               RowMode::Few);
    });
    return Expected(input.reference(), slice).worst_error(output.view());
  };
  // Six deviations of rounding to the fine steps of Levels, for weights half the largest.
  constexpr double kLevelError = 6 * 0.29 / Levels::kMiddle * 2;
  const double allowed = weights.matrix().split.levels.any_fine ? kLevelError : kF32Error;
  CHECK(error() < allowed);

  // This rounds its block's other values to zero, and its remainders then hold them exactly.
  input.view().row(rows - 1)[1100] = 127 * 127;
  CHECK(error() < 2 * allowed);
}

TEST_CASE("each stacked matrix is multiplied by its factor") {
  const synthetic::Storage storage =
      GENERATE(synthetic::Storage(WeightFormat::NVFP4), WeightFormat::F8_E4M3, WeightFormat::Q4_K,
               synthetic::kSplitMethods.back());
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  CAPTURE(storage.name(), mode);
  std::mt19937_64 random(9);
  const RandomWeights weights(storage, 72, 512, random);
  constexpr std::array kFactors{0.01F, -3.0F, 50.0F};
  WeightMatrix stack = weights.matrix();
  stack.row_factors = {std::as_bytes(std::span(kFactors)), EntryType::F32, 1, 0, 24};
  Reference scaled = weights.reference();
  for (Index row = 0; row < 72; ++row) scaled.row(row) *= kFactors[row / 24];
  const RandomRows input(5, 512, random);
  const RandomRows output(5, 56, random);
  Compute compute(2, Precision::Fast, test::tested_isa());
  compute.run([&] {
    multiply(compute, input.view(), {{Linear(stack.slice_rows(16, 56), {}), output.view()}}, mode);
  });
  CHECK(Expected(input.reference(), scaled.bottomRows(56)).worst_error(output.view()) < kInt8Error);
}

TEST_CASE("matrices that share an input may each have their own order of columns") {
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  const bool same_order = GENERATE(false, true);
  CAPTURE(mode, same_order);
  const auto& method =
      *std::ranges::find(synthetic::kSplitMethods, "gptq4-desc-act", &synthetic::SplitMethod::name);
  std::mt19937_64 random(10);
  const RandomWeights first(method, 80, 384, random);
  const RandomWeights second(method, 40, 384, random);
  const Linear up(first.matrix().slice_rows(0, 40), {});
  const Linear gate(same_order ? first.matrix().slice_rows(40, 40) : second.matrix(), {});
  const RandomRows input(3, 384, random);
  const RandomRows output(3, 120, random);
  const auto part = [&](Index index) { return output.view().slice_cols(40 * index, 40); };
  Compute compute(2, Precision::Exact, test::tested_isa());
  compute.run([&] {
    multiply(compute, input.view(),
             {{up, part(0)}, {gate, part(1)}, {.linear = up, .output = part(2), .gate = &gate}},
             mode);
  });
  CHECK_FALSE(up.order().empty());
  const Reference gates =
      same_order ? Reference(first.reference().bottomRows(40)) : second.reference();
  CHECK(Expected(input.reference(), first.reference().topRows(40)).worst_error(part(0)) <
        kF32Error);
  CHECK(Expected(input.reference(), gates).worst_error(part(1)) < kF32Error);
  const Reference gated = test::to_reference(part(0)).cwiseProduct(
      test::to_reference(part(1)).unaryExpr([](double x) { return x / (1 + std::exp(-x)); }));
  CHECK(test::to_reference(part(2)).isApprox(gated, kF32Error));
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
  CHECK(Expected(input.reference(), weights.reference()).worst_error(output.view()) < allowed);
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
  const synthetic::Storage storage = every_storage();
  const RowMode mode = GENERATE(RowMode::Few, RowMode::Many);
  CAPTURE(storage.name(), mode);
  std::mt19937_64 random(5);
  const RandomWeights weights(storage, 150, 2560, random);
  const Linear linear(weights.matrix(), {});
  const RandomRows input(21, 2560, random);
  const RandomRows together(21, 150, random);
  const RandomRows apart(21, 150, random);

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
