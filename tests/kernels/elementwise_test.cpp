#include <catch2/catch.hpp>
#include <cmath>
#include <complex>

#include "kernels/elementwise/kernels.h"
#include "tests/kernels/support.h"

namespace vlm::kernels {
namespace {

using test::RandomRows;
using test::Reference;

bool near(const RandomRows& got, const Reference& expected) {
  return (got.reference() - expected).cwiseAbs().maxCoeff<Eigen::PropagateNaN>() < 2e-5;
}

TEST_CASE("norms and sums equal their definitions") {
  const ElementwiseKernels& kernels = test::tested_isa().table.elementwise;
  const Index size = GENERATE(2, 16, 72, 1155);
  std::mt19937_64 random(8);
  const RandomRows x(1, size, random);
  const RandomRows gain(1, size, random);
  const RandomRows bias(1, size, random);
  const RandomRows y(1, size, random);
  for (Index i = 0; i < size; ++i) x.view().data[i] += 5;
  constexpr float kEpsilon = 0.01F;
  const auto factor = [&](const Reference& row) {
    return 1 / std::sqrt(row.array().square().mean() + kEpsilon);
  };
  const Reference centred = x.reference().array() - x.reference().mean();

  kernels.rms_norm(x.view().data, size, gain.view().data, kEpsilon, y.view().data);
  CHECK(near(y, x.reference().cwiseProduct(gain.reference()) * factor(x.reference())));
  kernels.layer_norm(x.view().data, size, gain.view().data, bias.view().data, kEpsilon,
                     y.view().data);
  CHECK(near(y, centred.cwiseProduct(gain.reference()) * factor(centred) + bias.reference()));
  CHECK(kernels.layer_norm_factor(x.view().data, size, kEpsilon) == Approx(factor(centred)));
  kernels.add_scaled(x.view().data, 3, gain.view().data, size, y.view().data);
  CHECK(near(y, x.reference() + 3 * gain.reference()));
  kernels.scale(x.view().data, -2, size, y.view().data);
  CHECK(near(y, -2 * x.reference()));
}

TEST_CASE("gates, dot products and pools equal their definitions") {
  const ElementwiseKernels& kernels = test::tested_isa().table.elementwise;
  const Index size = GENERATE(3, 16, 75);
  std::mt19937_64 random(10);
  const RandomRows x(4, size, random);
  const RandomRows logits(4, size, random, GENERATE(1.0F, 60.0F));
  const RandomRows biases(4, size, random);
  const RandomRows y(1, size, random);
  const Reference first = x.reference().row(0);

  kernels.gate(x.view().data, logits.view().data, size, y.view().data);
  CHECK(near(y, first.array() / (1 + (-logits.reference().row(0)).array().exp())));
  CHECK(kernels.dot(x.view().row(0), x.view().row(3), size) ==
        Approx(first.cwiseProduct(x.reference().row(3)).sum()).margin(1e-5));
  kernels.softmax_pool(x.view(), logits.view(), biases.view().data, y.view().data);
  const Reference weights = (logits.reference() + biases.reference()).array().exp();
  CHECK(near(
      y,
      weights.cwiseProduct(x.reference()).colwise().sum().cwiseQuotient(weights.colwise().sum())));
}

TEST_CASE("a norm whose squares overflow gives NaN, not zeros") {
  std::array x{1e30F, 1.0F};
  const std::array gain{1.0F, 1.0F};
  test::tested_isa().table.elementwise.rms_norm(x.data(), 2, gain.data(), 1e-6F, x.data());
  CHECK(std::isnan(x[1]));
}

TEST_CASE("turning a pair multiplies it by a complex number") {
  const ElementwiseKernels& kernels = test::tested_isa().table.elementwise;
  const Index pairs = GENERATE(1, 5, 36, 64);
  const bool halves = GENERATE(true, false);
  std::mt19937_64 random(9);
  const RandomRows x(1, 2 * pairs, random);
  const RandomRows turns(1, 2 * pairs, random);
  Reference expected = x.reference();
  for (Index pair = 0; pair < pairs; ++pair) {
    const Index real = halves ? pair : 2 * pair;
    const Index imaginary = halves ? pairs + pair : 2 * pair + 1;
    const auto turned = std::complex(expected(real), expected(imaginary)) *
                        std::complex<double>(turns.view().data[real], turns.view().data[imaginary]);
    expected(real) = turned.real();
    expected(imaginary) = turned.imag();
  }
  (halves ? kernels.turn_halves : kernels.turn_neighbours)(x.view().data, 2 * pairs,
                                                           turns.view().data);
  CHECK(near(x, expected));
}

}  // namespace
}  // namespace vlm::kernels
