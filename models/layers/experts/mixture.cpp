#include "models/layers/experts/mixture.h"

#include <algorithm>
#include <utility>

#include "kernels/elementwise/kernels.h"

namespace vlm::models {
namespace {

/// Experts run in waves that stop growing at this many rows, which bounds the memory.
constexpr Index kWaveRows = 2048;

/// A pass reads or unpacks each expert once for all its rows, so it should be long.
constexpr Index kLongPassRows = 8192;

/// A streamed product's rows should stay in the second-level cache.
constexpr Index kMostStreamedRows = 64;

/// Whether experts are multiplied as for RowMode::Few even in a prompt, as each gets too few of its
/// rows to repay unpacking. That cannot follow from the rows that an expert really gets, or a row's
/// result would depend on the others. In GLM, streaming is five times as fast as unpacking at 64
/// tokens and 1.5 times at 512, and 1.4 times as slow at 2,048.
bool is_never_unpacked(const MixtureWeights& weights) {
  const auto is_quantized = [](const SwigluWeights& expert) {
    return kernels::is_quantized(expert.up.matrix.format);
  };
  const Index choices = Decoder::kMostRows * weights.router.experts_per_row;
  return choices < kernels::kManyRows * std::ssize(weights.experts) &&
         std::ranges::all_of(weights.experts, is_quantized);
}

class Mixture final : public FeedForward {
 public:
  Mixture(const MixtureWeights& weights, std::shared_ptr<ExpertStore> store)
      : router_(weights.router),
        store_(std::move(store)),
        first_expert_(store_->add(weights.experts)),
        hidden_width_(weights.experts.front().up.matrix.rows),
        never_unpacked_(is_never_unpacked(weights)) {
    if (weights.shared) shared_ = in_place(*weights.shared);
    if (weights.shared_gate) shared_gate_.emplace(*weights.shared_gate, std::vector<float>());
    wave_.reserve(router_.experts());
  }

  Index wanted_rows() const override {
    return never_unpacked_ && !store_->streams() ? 0 : kLongPassRows;
  }

  void forward(const Pass& pass, ConstRows input, Rows residual) const override {
    if (input.rows == 0) return;
    router_.route(pass.compute, input, pass.mode_going_on(), pass.workspace.first, routing_);
    store_->request(first_expert_, routing_.row_counts, input.rows);
    add_shared(pass, input, residual);
    const auto mode = never_unpacked_ ? kernels::RowMode::Few : pass.mode_going_on();
    for (Index place = 0; place < std::ssize(routing_.row_at);) {
      const Index count = acquire_wave(place, mode);
      const ConstRows results = run_wave(pass, mode, input, place, count);
      store_->release();
      add_weighted(pass.compute, results, place, residual);
      place += count;
    }
  }

 private:
  /// An expert of the wave, and some of its rows among the wave's.
  struct Share {
    const Swiglu& expert;
    Index first_row, rows;
  };

  void add_shared(const Pass& pass, ConstRows input, Rows residual) const {
    if (!shared_) return;
    kernels::Compute& compute = pass.compute;
    const kernels::RowMode mode = pass.mode_going_on();
    if (!shared_gate_) return shared_->add_to(compute, input, residual, pass.workspace.first, mode);

    const Rows results = pass.workspace.second.shape(input.rows, input.cols);
    const Rows gates = pass.workspace.third.shape(input.rows, 1);
    std::fill_n(results.data, results.rows * results.cols, 0.0F);
    shared_->add_to(compute, input, results, pass.workspace.first, mode);
    kernels::multiply(compute, input, {{*shared_gate_, gates}}, mode, kernels::Precision::Exact);
    compute.for_each_row("gate shared", input.rows, input.cols, [&](Index row, int /*worker*/) {
      compute.table().elementwise.add_scaled(residual.row(row), sigmoid(*gates.row(row)),
                                             results.row(row), results.cols, residual.row(row));
    });
  }

  /// Takes the expert whose rows start at `place`, and those after it that are ready. Returns the
  /// number of their rows.
  Index acquire_wave(Index place, kernels::RowMode mode) const {
    wave_.clear();
    Index rows = 0;
    for (Index expert = 0; expert < router_.experts() && rows < kWaveRows; ++expert) {
      const Index count = routing_.row_counts[expert];
      if (count == 0 || routing_.first_place[expert] < place) continue;
      if (rows > 0 && !store_->is_ready(first_expert_ + expert)) break;
      const Swiglu& weights = store_->acquire(first_expert_ + expert);
      const Index step = mode == kernels::RowMode::Few ? kMostStreamedRows : count;
      for (Index done = 0; done < count; done += step) {
        wave_.push_back({weights, rows + done, std::min(step, count - done)});
      }
      rows += count;
    }
    return rows;
  }

  /// Returns a result for each of `count` places from `first`.
  ConstRows run_wave(const Pass& pass, kernels::RowMode mode, ConstRows input, Index first,
                     Index count) const {
    std::vector<kernels::Product>& products = pass.workspace.products;
    products.reserve(wave_.capacity());
    const Rows hidden = pass.workspace.first.shape(count, hidden_width_);
    products.clear();
    for (const auto& [expert, first_row, rows] : wave_) {
      products.push_back(expert.widen(hidden.slice_rows(first_row, rows)));
      products.back().first_row = first_row;
    }
    const std::span picks = std::span(routing_.row_at).subspan(first, count);
    kernels::multiply(pass.compute, {input, picks}, products, mode);

    const Rows results = pass.workspace.second.shape(count, input.cols);
    products.clear();
    for (const auto& [expert, first_row, rows] : wave_) {
      products.push_back({.linear = expert.down,
                          .output = results.slice_rows(first_row, rows),
                          .first_row = first_row});
    }
    kernels::multiply(pass.compute, hidden, products, mode);
    return results;
  }

  /// Each row adds its experts in their order, wherever the waves end.
  void add_weighted(kernels::Compute& compute, ConstRows results, Index first_place,
                    Rows residual) const {
    const Index values = ceil_div(results.rows * results.cols, residual.rows);
    compute.for_each_row("mix experts", residual.rows, values, [&](Index row, int /*worker*/) {
      for (const Routing::Choice& choice : routing_.choices_of(row)) {
        const Index result = choice.place - first_place;
        if (result < 0 || result >= results.rows) continue;
        compute.table().elementwise.add_scaled(
            residual.row(row), choice.weight, results.row(result), results.cols, residual.row(row));
      }
    });
  }

  Router router_;
  std::shared_ptr<ExpertStore> store_;
  Index first_expert_;
  Index hidden_width_;
  bool never_unpacked_;
  std::optional<Swiglu> shared_;
  std::optional<kernels::Linear> shared_gate_;

  // Kept between passes only for their memory.
  mutable Routing routing_;
  mutable std::vector<Share> wave_;
};

}  // namespace

std::unique_ptr<FeedForward> make_mixture(const MixtureWeights& weights,
                                          std::shared_ptr<ExpertStore> store) {
  return std::make_unique<Mixture>(weights, std::move(store));
}

}  // namespace vlm::models
