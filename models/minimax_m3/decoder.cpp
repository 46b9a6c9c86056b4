#include <array>

#include "models/common/decoder_ends.h"
#include "models/common/feed_forward.h"
#include "models/common/latent/layer_tensors.h"
#include "models/common/rope.h"
#include "models/layers/experts/mixture.h"
#include "models/layers/self_attention.h"
#include "models/minimax_m3/minimax_m3.h"
#include "models/minimax_m3/shape.h"

namespace vlm::models {
namespace {

using enum TensorRole;
using latent::LayerTensors;
using latent::Spellings;

constexpr std::array<std::string_view, 2> kArchitectures{"minimax-m3", "minimax_m3_vl_text"};

struct LayerBinder {
  const MiniMaxShape& shape;
  const Rope& rope;
  LayerTensors layer;
  MiniMaxShape::Layer own;

  DecoderLayer bind(const std::shared_ptr<ExpertStore>& store) const {
    return {norm(LayerNorm, {{"input_layernorm"}, {"attn_norm"}}, shape.width),
            make_self_attention(attention()),
            norm(LayerNorm, {{"post_attention_layernorm"}, {"ffn_norm"}}, shape.width),
            own.has_experts ? make_mixture(mixture(), store) : make_swiglu(dense())};
  }

  RmsNormWeights norm(TensorRole role, const Spellings& module, Index size) const {
    return layer.all.as(role).centred_rms_norm(layer.name(module), size, shape.epsilon);
  }

  SelfAttentionWeights attention() const {
    const Index size = shape.attention.head_size;
    const Index queries = shape.attention.heads * size;
    const Index keys = shape.attention.key_value_heads * size;
    const Index width = shape.width;
    SelfAttentionWeights weights{
        .head_size = size,
        .query = layer.linear(MlaProjection, {{"self_attn.q_proj"}, {"attn_q"}}, queries, width),
        .key = layer.linear(MlaProjection, {{"self_attn.k_proj"}, {"attn_k"}}, keys, width),
        .value = layer.linear(MlaProjection, {{"self_attn.v_proj"}, {"attn_v"}}, keys, width),
        .output =
            layer.linear(MlaProjection, {{"self_attn.o_proj"}, {"attn_output"}}, width, queries),
        .query_norm = norm(MlaNorm, {{"self_attn.q_norm"}, {"attn_q_norm"}}, size),
        .key_norm = norm(MlaNorm, {{"self_attn.k_norm"}, {"attn_k_norm"}}, size),
        .rope = rope};
    if (own.is_sparse) weights.indexer = indexer();
    return weights;
  }

  BlockIndexerWeights indexer() const {
    const auto& [heads, size, rule] = shape.indexer;
    const auto name = [&](const std::string& module) {
      return layer.name(
          {{"self_attn.index_" + module, "self_attn.indexer." + module}, {"indexer." + module}});
    };
    Binder projections = layer.all.as(Indexer);
    Binder norms = layer.all.as(IndexerNorm);
    return {.query = projections.linear(name("q_proj"), heads * size, shape.width, Bias::None),
            .key = projections.linear(name("k_proj"), size, shape.width, Bias::None),
            .query_norm = norms.centred_rms_norm(name("q_norm"), size, shape.epsilon),
            .key_norm = norms.centred_rms_norm(name("k_norm"), size, shape.epsilon),
            .rule = rule};
  }

  /// The makers call a mixture "block_sparse_moe" and a dense block "mlp". Versions of transformers
  /// have used each name for both.
  LayerTensors feed_forward_block() const {
    if (layer.all.is_gguf()) return layer;
    const std::string mixture = layer.prefix + "block_sparse_moe.";
    return {layer.all, layer.all.has_any(mixture) ? mixture : layer.prefix + "mlp."};
  }

  SwigluShape swiglu(Index hidden_width) const { return {shape.width, hidden_width, shape.gating}; }

  SwigluWeights dense() const {
    return bind_dense_swiglu(layer.all, feed_forward_block().prefix, swiglu(shape.dense_width));
  }

  MixtureWeights mixture() const {
    const MiniMaxShape::Experts& experts = shape.experts;
    const LayerTensors block = feed_forward_block();
    MixtureWeights weights;
    weights.router = RouterWeights{
        .matrix = block.matrix(MoeRouter, {{"gate.weight"}, {"ffn_gate_inp.weight"}}, experts.count,
                               shape.width),
        .correction_bias = block.values(
            MoeRouter,
            {{"e_score_correction_bias", "gate.e_score_correction_bias"}, {"exp_probs_b.bias"}},
            {experts.count}),
        .experts_per_row = experts.per_token,
        .renormalize = experts.renormalize,
        .scale = experts.scale};
    weights.experts =
        bind_routed_experts(block.all, block.prefix, experts.count, swiglu(experts.hidden_width));
    weights.shared = bind_shared_experts(block.all, block.prefix, swiglu(experts.shared_width));
    return weights;
  }

  LayerSummary summary() const {
    return {.mixer = own.is_sparse ? MixerKind::SparseAttention : MixerKind::Attention,
            .experts = own.has_experts ? shape.experts.count : 0,
            .experts_per_token = own.has_experts ? shape.experts.per_token : 0};
  }
};

BoundDecoder bind(Binder& tensors, const DecoderLayout& layout) {
  const MiniMaxShape shape = read_minimax_shape(tensors, layout);
  const Rope rope =
      read_rope(tensors, layout, shape.attention.turned, Rope::Pairing::Halves, shape.context).rope;
  BoundDecoder decoder{
      .weights = bind_decoder_ends(tensors, layout, shape.width, shape.epsilon, Gain::Centred),
      .context_length = shape.context,
      .experts = std::make_shared<ExpertStore>(tensors.checkpoint().files())};
  for (Index index = 0; index < std::ssize(shape.layers); ++index) {
    const LayerBinder binder{
        shape, rope, {tensors, layer_prefix(tensors, layout, index)}, shape.layers[index]};
    decoder.weights.layers.push_back(binder.bind(decoder.experts));
    decoder.layers.push_back(binder.summary());
  }
  return decoder;
}

GenerationDefaults defaults() { return {.end_tokens = {"[e~["}}; }

}  // namespace

constinit const DecoderFamily kMiniMaxM3{kArchitectures, bind, defaults};

}  // namespace vlm::models
