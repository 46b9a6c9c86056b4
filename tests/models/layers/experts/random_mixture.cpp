#include "tests/models/layers/experts/random_mixture.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

namespace vlm::test {
namespace {

using kernels::WeightFormat;
using models::RouterWeights;
using Vector = Eigen::ArrayXd;

constexpr float kLimit = 0.8F;

std::vector<Index> best(const Vector& values, Index count) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Index a, Index b) { return values[a] > values[b]; });
  order.resize(count);
  return order;
}

/// The weight of every expert, which is 0 unless it is chosen.
Vector route(const RouterWeights& router, const Vector& logits) {
  const bool softmax = router.scoring == RouterWeights::Scoring::Softmax;
  const Vector scores =
      softmax ? Vector(logits.exp() / logits.exp().sum()) : Vector(1 / (1 + (-logits).exp()));
  Vector merits = scores;
  for (Index i = 0; i < std::ssize(router.correction_bias); ++i) {
    merits[i] += router.correction_bias[i];
  }
  const Index size = scores.size() / router.groups;
  Vector group_merits(router.groups);
  for (Index group = 0; group < router.groups; ++group) {
    const Vector members = merits.segment(group * size, size);
    group_merits[group] = members(best(members, 2)).sum();
  }
  Vector eligible = Vector::Constant(scores.size(), -1e9);
  for (const Index group : best(group_merits, router.groups_per_row)) {
    eligible.segment(group * size, size) = merits.segment(group * size, size);
  }
  Vector weights = Vector::Zero(scores.size());
  for (const Index expert : best(eligible, router.experts_per_row))
    weights[expert] = scores[expert];
  return weights * router.scale / (router.renormalize ? weights.sum() : 1);
}

}  // namespace

RandomMixture::RandomMixture(Index experts, const std::vector<WeightFormat>& formats) {
  for (Index index = 0; index <= experts; ++index) {
    const auto format = [&](Index turn) { return formats[turn % formats.size()]; };
    weights.experts.push_back({{draw(format(index), kHidden, kWidth).matrix()},
                               {draw(format(index), kHidden, kWidth).matrix()},
                               {draw(format(index + 1), kWidth, kHidden).matrix()},
                               {kLimit}});
  }
  weights.shared = weights.experts.back();
  weights.experts.pop_back();
  weights.shared_gate = draw(WeightFormat::F32, 1, kWidth).matrix();
  weights.router = {.matrix = draw(WeightFormat::BF16, experts, kWidth).matrix(),
                    .experts_per_row = 3};

  std::vector<kernels::WeightMatrix*> routed;
  std::string contents;
  for (models::SwigluWeights& expert : weights.experts) {
    for (auto* matrix : {&expert.gate.matrix, &expert.up.matrix, &expert.down.matrix}) {
      routed.push_back(matrix);
      contents.append(1, '-').append(reinterpret_cast<const char*>(matrix->data), matrix->bytes());
    }
  }
  file_.emplace(folder_.write("experts", contents));
  const std::byte* next = file_->bytes().data();
  for (kernels::WeightMatrix* matrix : routed) {
    matrix->data = next + 1;
    matrix->mapped = true;
    next += 1 + matrix->bytes();
  }
}

const RandomWeights& RandomMixture::draw(WeightFormat format, Index rows, Index cols) {
  const float size = 2 / std::sqrt(static_cast<float>(cols));
  decoded_.push_back(matrices_.emplace_back(format, rows, cols, random_, size).reference());
  return matrices_.back();
}

Reference RandomMixture::swiglu(Index index, const Reference& x) const {
  const auto product = [&](Index part, const Reference& input) -> Reference {
    return input.lazyProduct(decoded_[3 * index + part].transpose());
  };
  const double limit = kLimit;
  const Reference gate = product(0, x).cwiseMin(limit);
  const Reference up = product(1, x).cwiseMin(limit).cwiseMax(-limit);
  return product(2, gate.array() / (1 + (-gate.array()).exp()) * up.array());
}

Reference RandomMixture::reference(const Reference& input) const {
  const Index experts = std::ssize(weights.experts);
  Reference output = Reference::Zero(input.rows(), input.cols());
  for (Index row = 0; row < input.rows(); ++row) {
    const Reference x = input.row(row);
    const Vector shares = route(weights.router, decoded_.back().lazyProduct(x.transpose()));
    for (Index expert = 0; expert < experts; ++expert) {
      if (shares[expert] != 0) output.row(row) += shares[expert] * swiglu(expert, x);
    }
    if (!weights.shared) continue;
    const double logit = decoded_[3 * experts + 3].cwiseProduct(x).sum();
    output.row(row) += swiglu(experts, x) / (weights.shared_gate ? 1 + std::exp(-logit) : 1);
  }
  return output;
}

Reference forward(const models::FeedForward& layer, kernels::Compute& compute, ConstRows input,
                  kernels::RowMode mode, FunctionRef<bool()> cancelled) {
  RowBuffer buffer;
  const Rows residual = buffer.shape(input.rows, input.cols);
  std::fill_n(residual.data, input.rows * input.cols, 1.0F);
  models::Workspace workspace;
  compute.run([&] { layer.forward({compute, workspace, {}, mode}, input, residual); }, cancelled);
  return to_reference(residual).array() - 1;
}

}  // namespace vlm::test
