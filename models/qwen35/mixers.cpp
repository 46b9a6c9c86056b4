#include "models/qwen35/mixers.h"

#include <cmath>
#include <utility>

namespace vlm::models {
namespace {

struct AttentionNames {
  const char *query, *key, *value, *output, *query_norm, *key_norm;
};
constexpr AttentionNames kGgufAttention{"attn_q",      "attn_k",      "attn_v",
                                        "attn_output", "attn_q_norm", "attn_k_norm"};
constexpr AttentionNames kSafetensorsAttention{"self_attn.q_proj", "self_attn.k_proj",
                                               "self_attn.v_proj", "self_attn.o_proj",
                                               "self_attn.q_norm", "self_attn.k_norm"};

struct DeltaRuleNames {
  const char *inputs, *gate, *strength, *decay, *output, *norm;  // Modules
  const char *convolution, *decay_bias, *decay_rates;            // Tensors
};
constexpr DeltaRuleNames kGgufDeltaRule{"attn_qkv",          "attn_gate",   "ssm_beta",
                                        "ssm_alpha",         "ssm_out",     "ssm_norm",
                                        "ssm_conv1d.weight", "ssm_dt.bias", "ssm_a"};
constexpr DeltaRuleNames kSafetensorsDeltaRule{
    "linear_attn.in_proj_qkv",   "linear_attn.in_proj_z", "linear_attn.in_proj_b",
    "linear_attn.in_proj_a",     "linear_attn.out_proj",  "linear_attn.norm",
    "linear_attn.conv1d.weight", "linear_attn.dt_bias",   "linear_attn.A_log"};

struct Projection {
  std::string module;
  Index outputs;
  TensorRole role;
};

/// Two projections of one input. Newer GGUF files hold them as one, named `joined`.
std::pair<kernels::WeightMatrix, kernels::WeightMatrix> bind_pair(const Binder& tensors,
                                                                  const Projection& first,
                                                                  const Projection& second,
                                                                  const std::string& joined,
                                                                  Index inputs) {
  const auto bind = [&](const Projection& projection) {
    return tensors.as(projection.role)
        .matrix(projection.module + ".weight", {projection.outputs, inputs});
  };
  if (!tensors.has(joined + ".weight")) return {bind(first), bind(second)};
  const kernels::WeightMatrix both = bind({joined, first.outputs + second.outputs, first.role});
  return {both.slice_rows(0, first.outputs), both.slice_rows(first.outputs, second.outputs)};
}

}  // namespace

SelfAttentionWeights bind_gated_attention(const Binder& tensors, const std::string& prefix,
                                          const Qwen35Shape& shape, Bias bias, const Rope& rope) {
  const AttentionNames& names = tensors.is_gguf() ? kGgufAttention : kSafetensorsAttention;
  const Index head_size = shape.attention.head_size;
  const Index queries = shape.attention.heads * head_size;
  const Index keys = shape.attention.key_value_heads * head_size;
  Binder projections = tensors.as(TensorRole::MlaProjection);
  const auto head_norm = [&](const char* name) {
    return tensors.as(TensorRole::MlaNorm)
        .centred_rms_norm(prefix + name, head_size, shape.epsilon);
  };
  return {.head_size = head_size,
          .query = projections.linear(prefix + names.query, 2 * queries, shape.width, bias),
          .key = projections.linear(prefix + names.key, keys, shape.width, bias),
          .value = projections.linear(prefix + names.value, keys, shape.width, bias),
          .output = projections.linear(prefix + names.output, shape.width, queries, bias),
          .query_norm = head_norm(names.query_norm),
          .key_norm = head_norm(names.key_norm),
          .rope = rope,
          .gated = true};
}

DeltaRuleWeights bind_gated_delta_rule(const Binder& tensors, const std::string& prefix,
                                       const Qwen35Shape& shape) {
  using HeadOrder = DeltaRuleWeights::HeadOrder;
  const bool is_gguf = tensors.is_gguf();
  const DeltaRuleNames& names = is_gguf ? kGgufDeltaRule : kSafetensorsDeltaRule;
  const auto& [key_heads, value_heads, key_size, value_size, taps] = shape.delta_rule;
  const Index keys = key_heads * key_size;
  const Index values = value_heads * value_size;
  const Index channels = 2 * keys + values;

  const auto [inputs, gate] = bind_pair(
      tensors, {prefix + names.inputs, channels, TensorRole::KdaProjection},
      {prefix + names.gate, values, TensorRole::KdaGate}, prefix + "attn_qkv_gate", shape.width);
  const auto [strength, decay] =
      bind_pair(tensors, {prefix + names.strength, value_heads, TensorRole::KdaProjection},
                {prefix + names.decay, value_heads, TensorRole::KdaProjection},
                prefix + "ssm_beta_alpha", shape.width);

  Binder decays = tensors.as(TensorRole::KdaDecay);
  std::vector<float> rates = decays.vector(prefix + names.decay_rates, value_heads);
  for (float& rate : rates) rate = is_gguf ? -rate : std::exp(rate);

  return {
      .key_size = key_size,
      .value_size = value_size,
      .head_order = is_gguf ? HeadOrder::Tiled : HeadOrder::Grouped,
      .query = LinearWeights{inputs.slice_rows(0, keys)},
      .key = LinearWeights{inputs.slice_rows(keys, keys)},
      .value = LinearWeights{inputs.slice_rows(2 * keys, values)},
      .convolution =
          tensors.as(TensorRole::KdaConv).values(prefix + names.convolution, {channels, taps}),
      .decay = FactoredWeights{.up = {decay}},
      .decay_bias = decays.vector(prefix + names.decay_bias, value_heads),
      .decay_rates = std::move(rates),
      .strength = LinearWeights{strength},
      // The one gain that every container stores whole.
      .norm =
          tensors.as(TensorRole::KdaNorm).rms_norm(prefix + names.norm, value_size, shape.epsilon),
      .gate = FactoredWeights{.up = {gate}},
      .gate_activation = DeltaRuleWeights::GateActivation::Silu,
      .output = tensors.as(TensorRole::MlaProjection)
                    .linear(prefix + names.output, shape.width, values, Bias::None),
  };
}

}  // namespace vlm::models
