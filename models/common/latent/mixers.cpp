#include "models/common/latent/mixers.h"

#include <fmt/core.h>

#include <cmath>

#include "models/common/settings.h"

namespace vlm::models::latent {
namespace {

using enum TensorRole;

LinearWeights bind_output(const LayerTensors& layer, Index width, Index inputs) {
  return layer.linear(MlaProjection, {{"self_attn.o_proj"}, {"attn_output", "kda_output"}}, width,
                      inputs);
}

std::vector<float> bind_convolution(const LayerTensors& layer, Index channels, Index taps) {
  if (const std::string joined = layer.prefix + "self_attn.conv1d.weight"; layer.all.has(joined)) {
    return layer.all.as(KdaConv).values(joined, {3 * channels, taps});
  }
  std::vector<float> all;
  for (const char part : {'q', 'k', 'v'}) {
    const std::vector<float> own = layer.values(
        KdaConv,
        {{fmt::format("self_attn.{}_conv1d.weight", part)},
         {fmt::format("ssm_conv1d_{}.weight", part), fmt::format("kda_{}_conv.weight", part)}},
        {channels, taps});
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

std::vector<float> bind_decay_rates(const LayerTensors& layer, Index heads) {
  const std::string name = layer.name(
      {{"self_attn.A_log", "self_attn.forget_gate.A_log"}, {"ssm_a", "kda_a_log.weight"}});
  std::vector<float> rates = layer.all.as(KdaDecay).values(name, {heads});
  if (!name.ends_with("ssm_a")) {
    for (float& rate : rates) rate = std::exp(rate);
    return rates;
  }
  // Other architectures store it with the other sign, with which the state would grow.
  for (float& rate : rates) {
    if (rate > 0) {
      fail_impossible(
          layer.all.checkpoint().metadata(),
          fmt::format("tensor {:?} has a positive value, so it is not -exp(A_log)", name));
    }
    rate = -rate;
  }
  return rates;
}

IndexerWeights bind_indexer(const LayerTensors& layer, const Shape& shape,
                            const IndexerConfig& indexer, const std::optional<ScaledRope>& rope) {
  const Index size = indexer.head_size;
  IndexerWeights weights{
      .query = layer.linear(Indexer, {{"self_attn.indexer.wq_b"}, {"indexer.attn_q_b"}},
                            indexer.heads * size, shape.attention.query_rank),
      .key =
          layer.linear(Indexer, {{"self_attn.indexer.wk"}, {"indexer.attn_k"}}, size, shape.width),
      .key_norm = layer.all.as(IndexerNorm)
                      .layer_norm(layer.name({{"self_attn.indexer.k_norm"}, {"indexer.k_norm"}}),
                                  size, kInnerEpsilon),
      .head_weights = layer.linear(Indexer, {{"self_attn.indexer.weights_proj"}, {"indexer.proj"}},
                                   indexer.heads, shape.width),
      .chosen_positions = indexer.chosen_positions};
  if (rope) {
    Rope own = rope->rope;
    own.pairing = indexer.pairing;
    weights.rope = own;
  }
  if (indexer.pool_size > 0) {
    weights.pool = KeyPoolWeights{
        .size = indexer.pool_size,
        .gate = LinearWeights{layer.matrix(
            Indexer,
            {{"self_attn.indexer.index_kpool_compress_gate"},
             {"indexer_compressor_gate.weight", "indexer.pool_gate.weight"}},
            size, shape.width)},
        .biases = layer.values(Indexer,
                               {{"self_attn.indexer.index_kpool_compress_ape"},
                                {"indexer_compressor_ape.weight", "indexer.pool_ape.weight"}},
                               {indexer.pool_size, size})};
  }
  return weights;
}

/// llama.cpp and MLX split the matrix and transpose its keys' half. Older files of theirs do not.
std::variant<JoinedExpansion, SplitExpansion> bind_expansion(const LayerTensors& layer,
                                                             const AttentionConfig& attention) {
  const Index heads = attention.heads;
  const Index latent = attention.latent_size;
  Binder projections = layer.all.as(MlaProjection);
  const std::string joined = layer.name({{"self_attn.kv_b_proj.weight"}, {"attn_kv_b.weight"}});
  const std::string keys = layer.name({{"self_attn.embed_q.weight"}, {"attn_k_b.weight"}});
  const std::string values = layer.name({{"self_attn.unembed_out.weight"}, {"attn_v_b.weight"}});
  if (!projections.has(keys) && (projections.has(joined) || !projections.is_gguf())) {
    const Index rows = heads * (attention.own_key_size + attention.value_size);
    return JoinedExpansion{projections.matrix(joined, {rows, latent})};
  }
  projections.ignore(joined);  // Some files have both forms.
  return SplitExpansion{projections.stack(keys, heads, latent, attention.own_key_size),
                        projections.stack(values, heads, attention.value_size, latent)};
}

}  // namespace

DeltaRuleWeights bind_kda(const LayerTensors& layer, const Shape& shape, const KdaConfig& kda) {
  const Index channels = kda.heads * kda.head_size;
  const auto project = [&](const Spellings& module, Index outputs) {
    return layer.linear(KdaProjection, module, outputs, shape.width);
  };
  const auto factored = [&](const Spellings& down, const Spellings& up) {
    return FactoredWeights{project(down, kda.head_size),
                           layer.linear(KdaProjection, up, channels, kda.head_size)};
  };
  return {
      .key_size = kda.head_size,
      .value_size = kda.head_size,
      .query = project({{"self_attn.q_proj"}, {"attn_q", "kda_q"}}, channels),
      .key = project({{"self_attn.k_proj"}, {"attn_k", "kda_k"}}, channels),
      .value = project({{"self_attn.v_proj"}, {"attn_v", "kda_v"}}, channels),
      .convolution = bind_convolution(layer, channels, kda.taps),
      .decay = factored(
          {{"self_attn.f_a_proj", "self_attn.forget_gate.f_a_proj"}, {"ssm_f_a", "kda_f_a"}},
          {{"self_attn.f_b_proj", "self_attn.forget_gate.f_b_proj"}, {"ssm_f_b", "kda_f_b"}}),
      .decay_bias = layer.values(KdaDecay,
                                 {{"self_attn.dt_bias", "self_attn.forget_gate.dt_bias"},
                                  {"ssm_dt.bias", "kda_dt_bias.weight"}},
                                 {channels}),
      .decay_rates = bind_decay_rates(layer, kda.heads),
      .decay_lower_bound = kda.lower_bound,
      .strength = project({{"self_attn.b_proj"}, {"ssm_beta", "kda_beta"}}, kda.heads),
      .norm = layer.norm(KdaNorm, {{"self_attn.o_norm"}, {"ssm_norm", "kda_o_norm"}}, kda.head_size,
                         shape.epsilon),
      .gate = factored({{"self_attn.g_a_proj"}, {"ssm_g_a", "kda_g_a"}},
                       {{"self_attn.g_b_proj"}, {"ssm_g_b", "kda_g_b"}}),
      .output = bind_output(layer, shape.width, channels),
  };
}

LatentAttentionWeights bind_attention(const LayerTensors& layer, const Shape& shape,
                                      const std::optional<ScaledRope>& rope,
                                      bool shares_selection) {
  const AttentionConfig& attention = shape.attention;
  const float epsilon = attention.epsilon.value_or(shape.epsilon);
  const Index queries = attention.heads * (attention.own_key_size + attention.shared_key_size);
  LatentAttentionWeights weights{.heads = attention.heads};
  if (const Index rank = attention.query_rank; rank > 0) {
    weights.low_rank_query = LowRankQuery{
        layer.linear(MlaProjection, {{"self_attn.q_a_proj"}, {"attn_q_a"}}, rank, shape.width),
        layer.norm(MlaNorm, {{"self_attn.q_a_layernorm"}, {"attn_q_a_norm"}}, rank, epsilon)};
    weights.query =
        layer.linear(MlaProjection, {{"self_attn.q_b_proj"}, {"attn_q_b"}}, queries, rank);
  } else {
    weights.query =
        layer.linear(MlaProjection, {{"self_attn.q_proj"}, {"attn_q"}}, queries, shape.width);
  }
  weights.latent =
      layer.linear(MlaProjection, {{"self_attn.kv_a_proj_with_mqa"}, {"attn_kv_a_mqa"}},
                   attention.latent_size + attention.shared_key_size, shape.width);
  weights.latent_norm = layer.norm(MlaNorm, {{"self_attn.kv_a_layernorm"}, {"attn_kv_a_norm"}},
                                   attention.latent_size, epsilon);
  weights.expansion = bind_expansion(layer, attention);
  weights.output = bind_output(layer, shape.width, attention.heads * attention.value_size);
  if (rope) {
    weights.rope = rope->rope;
    weights.score_factor = rope->latent_score_factor;
  }
  if (!shape.indexer) return weights;
  if (!shares_selection) {
    weights.selection = bind_indexer(layer, shape, *shape.indexer, rope);
    return weights;
  }
  weights.selection = SharedSelection{};
  // Some files repeat an indexer in the layers that share it.
  if (layer.has({{"self_attn.indexer.wk"}, {"indexer.attn_k"}})) {
    bind_indexer({layer.all.idle(), layer.prefix}, shape, *shape.indexer, rope);
  }
  return weights;
}

}  // namespace vlm::models::latent
