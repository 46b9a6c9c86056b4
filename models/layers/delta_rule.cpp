#include "models/layers/delta_rule.h"

#include <utility>

#include "kernels/delta_rule/delta_rule.h"
#include "models/layers/common.h"

namespace vlm::models {
namespace {

using kernels::Precision;

/// A gate's projection. Small ones are f32. A single matrix with an output for each channel is as
/// large as the value's, and is multiplied as that is.
struct Factored {
  Factored(const FactoredWeights& weights, Index heads)
      : up(in_place(weights.up)),
        precision(weights.down || up.outputs() == heads ? Precision::Exact : Precision::Fast) {
    if (weights.down) down = in_place(*weights.down);
  }

  void apply(const Pass& pass, ConstRows input, Rows output) const {
    if (down) {
      const Rows narrow = pass.workspace.second.shape(input.rows, down->outputs());
      kernels::multiply(pass.compute, input, {{*down, narrow}}, pass.mode, precision);
      input = narrow;
    }
    kernels::multiply(pass.compute, input, {{up, output}}, pass.mode, precision);
  }

  std::optional<kernels::Linear> down;
  kernels::Linear up;
  Precision precision;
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
        decay_(weights_.decay, strength_.outputs()),
        gate_(weights_.gate, strength_.outputs()),
        rule_{.key_size = weights_.key_size,
              .value_size = weights_.value_size,
              .key_heads = key_.outputs() / weights_.key_size,
              .value_heads = strength_.outputs(),
              .tiled_heads = weights_.head_order == DeltaRuleWeights::HeadOrder::Tiled,
              .convolution = arrange_taps(),
              .decay_by_channel = decay_.up.outputs() != strength_.outputs(),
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
    const auto [projected, gates, decays, strengths] =
        side_by_side(pass.workspace.first, input.rows, rule_.convolution.cols, value_.outputs(),
                     decay_.up.outputs(), strength_.outputs());
    const Index keys = key_.outputs();
    kernels::multiply(pass.compute, input,
                      {{query_, projected.slice_cols(0, keys)},
                       {key_, projected.slice_cols(keys, keys)},
                       {value_, projected.slice_cols(2 * keys, value_.outputs())}},
                      pass.mode);
    gate_.apply(pass, input, gates);
    decay_.apply(pass, input, decays);
    kernels::multiply(pass.compute, input, {{strength_, strengths}}, pass.mode, Precision::Exact);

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

 private:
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
