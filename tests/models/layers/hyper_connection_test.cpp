#include "models/layers/hyper_connection.h"

#include <catch2/catch.hpp>

#include "models/layers/common.h"
#include "tests/models/layers/rig.h"

namespace vlm::models {
namespace {

using test::Reference;
using test::Rig;

constexpr Index kWidth = 37;

/// A product, as either half of a layer.
class Sublayer final : public Mixer, public FeedForward {
 public:
  explicit Sublayer(const LinearWeights& weights) : linear_(in_place(weights)) {}

  std::unique_ptr<MixerState> new_state(kernels::CacheFormat /*format*/) const override {
    return nullptr;
  }
  Index state_bytes(Index /*positions*/, kernels::CacheFormat /*format*/) const override {
    return 0;
  }
  void forward(const Pass& pass, Index /*layer*/, ConstRows input, Rows residual) const override {
    const Rows copy = pass.workspace.first.shape(input.rows, input.cols);
    std::copy_n(input.data, input.rows * input.cols, copy.data);
    forward(pass, pass.keep_going_on(copy), residual);
  }
  void forward(const Pass& pass, ConstRows input, Rows residual) const override {
    kernels::multiply(pass.compute, input,
                      {{.linear = linear_, .output = residual, .accumulate = true}},
                      pass.mode_going_on());
  }

 private:
  kernels::Linear linear_;
};

struct Site {
  HyperConnectionWeights connection;
  RmsNormWeights norm;
  LinearWeights sublayer;
};

Site make_site(Rig& rig, Index streams, Index iterations) {
  const Index weights = streams * (streams + 2);
  return {{.projection = rig.linear(weights, streams * kWidth).matrix,
           .bias = rig.vector(weights, 0, 1),
           .scales = {0.8F, 1.1F, 1.4F},
           .norm_epsilon = 0.1F,
           .epsilon = 0.01F,
           .sinkhorn_iterations = iterations},
          rig.norm(kWidth, 0.3F),
          rig.linear(kWidth, kWidth)};
}

/// One token's streams, a row each, after a site.
Reference define(const Site& site, const Reference& streams) {
  const HyperConnectionWeights& w = site.connection;
  const Index n = streams.rows();
  const RmsNormWeights unit{std::vector<float>(streams.size(), 1), w.norm_epsilon};
  const Reference m = test::project(
      {w.projection}, test::rms_norm(unit, Reference::Map(streams.data(), 1, streams.size())));
  const Reference bias = test::to_reference(ConstRows{w.bias.data(), 1, m.cols()});
  const auto run = [&](Index first, double scale) -> Reference {
    return m.middleCols(first, n) * scale + bias.middleCols(first, n);
  };
  const Reference pre = test::sigmoid(run(0, w.scales[0])).array() + w.epsilon;
  const Reference post = 2 * test::sigmoid(run(n, w.scales[1]));
  Reference mix(n, n);
  for (Index i = 0; i < n; ++i) {
    mix.row(i) = test::softmax(run((2 + i) * n, w.scales[2])).array() + w.epsilon;
  }
  for (Index iteration = 0; iteration < w.sinkhorn_iterations; ++iteration) {
    for (Index i = 0; iteration > 0 && i < n; ++i) mix.row(i) /= mix.row(i).sum() + w.epsilon;
    for (Index j = 0; j < n; ++j) mix.col(j) /= mix.col(j).sum() + w.epsilon;
  }
  const Reference result = test::project(
      site.sublayer, test::rms_norm(site.norm, test::times_transposed(pre, streams.transpose())));
  return test::times_transposed(post.transpose(), result.transpose()) +
         test::times_transposed(mix.transpose(), streams.transpose());
}

std::vector<Site> add_layer(Rig& rig, Index streams, Index iterations) {
  std::vector sites{make_site(rig, streams, iterations), make_site(rig, streams, iterations)};
  DecoderLayer& layer = rig.add(std::make_unique<Sublayer>(sites[0].sublayer), {});
  layer.feed_forward = std::make_unique<Sublayer>(sites[1].sublayer);
  layer.mixer_norm = sites[0].norm;
  layer.feed_forward_norm = sites[1].norm;
  layer.mixer_connection = sites[0].connection;
  layer.feed_forward_connection = sites[1].connection;
  return sites;
}

TEST_CASE("hyper-connections equal their definition") {
  const auto [streams, iterations] = GENERATE(table<Index, Index>({{4, 20}, {3, 2}, {8, 1}}));
  Rig rig(kWidth, 50);
  const std::array layers{add_layer(rig, streams, iterations), add_layer(rig, streams, iterations)};

  Reference means = rig.embeddings().reference();
  for (Index row = 0; row < means.rows(); ++row) {
    Reference x = means.row(row).replicate(streams, 1);
    for (const std::vector<Site>& sites : layers) x = define(sites[1], define(sites[0], x));
    means.row(row) = x.colwise().mean();
  }
  const Reference expected = test::rms_norm({std::vector<float>(kWidth, 1), 1e-5F}, means);
  CHECK(test::largest_error(rig.run_at_once(), expected) < 2e-5);
  rig.check_repeatable();
}

TEST_CASE("too many streams are refused") {
  Rig rig(kWidth, 1);
  add_layer(rig, 9, 1);
  CHECK_THROWS_WITH(rig.decoder(), Catch::Contains("more than 8 streams"));
}

}  // namespace
}  // namespace vlm::models
