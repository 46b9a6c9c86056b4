#include "models/layers/delta_rule.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/delta_rule/delta_rule.h"
#include "models/layers/common.h"

namespace vlm::models {
namespace {

using kernels::Precision;

struct Factored {
  explicit Factored(const FactoredWeights& weights)
      : first(in_place(weights.down.value_or(weights.up))) {
    if (weights.down) second = in_place(weights.up);
  }

  Index rank() const { return second ? first.outputs() : 0; }
  Index outputs() const { return (second ? *second : first).outputs(); }

  kernels::Linear first;
  std::optional<kernels::Linear> second;
};

class DeltaRule final : public Mixer {
 public:
  explicit DeltaRule(DeltaRuleWeights weights)
      : weights_(std::move(weights)),
        query_(in_place(weights_.query)),
        key_(in_place(weights_.key)),
        value_(in_place(weights_.value)),
        strength_(in_place(weights_.strength)),
        output_(in_place(weights_.output)),
        decay_(weights_.decay),
        gate_(weights_.gate),
        rule_{.key_size = weights_.key_size,
              .value_size = weights_.value_size,
              .key_heads = key_.outputs() / weights_.key_size,
              .value_heads = strength_.outputs(),
              .tiled_heads = weights_.head_order == DeltaRuleWeights::HeadOrder::Tiled,
              .convolution = arrange_taps(),
              .decay_by_channel = decay_.outputs() != strength_.outputs(),
              .decay_bias = weights_.decay_bias.data(),
              .decay_rates = weights_.decay_rates.data(),
              .bounded_decay = weights_.decay_lower_bound.has_value(),
              .lower_bound = weights_.decay_lower_bound.value_or(0),
              .norm_gain = weights_.norm.gain.data(),
              .norm_epsilon = weights_.norm.epsilon,
              .silu_gate = weights_.gate_activation == DeltaRuleWeights::GateActivation::Silu} {}

  std::unique_ptr<MixerState> new_state(kernels::CacheFormat /*format*/) const override {
    return nullptr;
  }
  Index state_bytes(Index /*positions*/, kernels::CacheFormat /*format*/) const override {
    return 0;
  }
  Index recurrent_size() const override { return rule_.value_heads * rule_.head_state(); }

  void forward(const Pass& pass, Index /*layer*/, ConstRows input, Rows residual) const override {
    const auto [projected, gates, decays, strengths] = project(pass, input);
    pass.leave_trace(projected);
    pass.leave_trace(decays, projected.cols);
    pass.leave_trace(strengths, projected.cols + decays.cols);
    std::vector<kernels::DeltaSpan>& spans = pass.workspace.delta_spans;
    spans.clear();
    Index row = 0;
    for (const Span& span : pass.spans) {
      const Index rows = std::ssize(span.ids);
      const RecurrentState state = pass.recurrent_state(span);
      spans.push_back({.projected = projected.slice_rows(row, rows),
                       .decays = decays.slice_rows(row, rows),
                       .strengths = strengths.slice_rows(row, rows),
                       .gates = gates.slice_rows(row, rows),
                       .output = gates.slice_rows(row, rows),
                       .before = state.before,
                       .after = state.after});
      row += rows;
    }
    kernels::advance(pass.compute, rule_, spans);
    kernels::multiply(pass.compute, pass.keep_going_on(gates),
                      {{.linear = output_, .output = residual, .accumulate = true}},
                      pass.mode_going_on());
  }

  Index trace_size() const override {
    return rule_.convolution.cols + decay_.outputs() + strength_.outputs();
  }

  void replay(const Pass& pass) const override {
    const Index channels = rule_.convolution.cols;
    const Rows unread = pass.workspace.first.shape(pass.trace.rows, value_.outputs());
    std::fill_n(unread.data, unread.rows * unread.cols, 0.0F);
    const RecurrentState state = pass.recurrent_state(pass.spans.front());
    const kernels::DeltaSpan span{
        .projected = pass.trace.slice_cols(0, channels),
        .decays = pass.trace.slice_cols(channels, decay_.outputs()),
        .strengths = pass.trace.slice_cols(channels + decay_.outputs(), strength_.outputs()),
        .gates = unread,
        .output = unread,
        .before = state.before,
        .after = state.after};
    kernels::advance(pass.compute, rule_, {&span, 1});
  }

 private:
  /// Returns the queries, keys and values side by side, then the gates, decays and strengths.
  std::array<Rows, 4> project(const Pass& pass, ConstRows input) const {
    const auto [projected, gates, decays, strengths, narrow_gates, narrow_decays] =
        side_by_side(pass.workspace.first, input.rows, rule_.convolution.cols, value_.outputs(),
                     decay_.outputs(), strength_.outputs(), gate_.rank(), decay_.rank());
    const Index keys = key_.outputs();
    const std::array<kernels::Product, 6> products{
        {{query_, projected.slice_cols(0, keys)},
         {key_, projected.slice_cols(keys, keys)},
         {value_, projected.slice_cols(2 * keys, value_.outputs())},
         {gate_.first, gate_.second ? narrow_gates : gates},
         {decay_.first, decay_.second ? narrow_decays : decays},
         {strength_, strengths}}};
    const Precision precision = deciding_precision(pass.mode);
    // A gate of full rank is as large as the values' projection, and is multiplied as that is.
    const Index large = precision == Precision::Fast ? 6 : gate_.second ? 3 : 4;
    kernels::multiply(pass.compute, input, std::span(products).first(large), pass.mode);
    kernels::multiply(pass.compute, input, std::span(products).subspan(large), pass.mode,
                      precision);
    if (gate_.second) {
      kernels::multiply(pass.compute, narrow_gates, {{*gate_.second, gates}}, pass.mode, precision);
    }
    if (decay_.second) {
      kernels::multiply(pass.compute, narrow_decays, {{*decay_.second, decays}}, pass.mode,
                        precision);
    }
    return {projected, gates, decays, strengths};
  }

  /// Makes the convolution a row for each tap.
  ConstRows arrange_taps() {
    const Index channels = 2 * key_.outputs() + value_.outputs();
    const Rows taps = taps_.shape(std::ssize(weights_.convolution) / channels, channels);
    for (Index tap = 0; tap < taps.rows; ++tap) {
      for (Index channel = 0; channel < channels; ++channel) {
        taps.row(tap)[channel] = weights_.convolution[channel * taps.rows + tap];
      }
    }
    weights_.convolution = std::vector<float>();
    return taps;
  }

  DeltaRuleWeights weights_;
  kernels::Linear query_, key_, value_, strength_, output_;
  Factored decay_, gate_;
  RowBuffer taps_;
  kernels::DeltaRule rule_;
};

}  // namespace

std::unique_ptr<Mixer> make_delta_rule(DeltaRuleWeights weights) {
  return std::make_unique<DeltaRule>(std::move(weights));
}

}  // namespace vlm::models
