#include "models/common/latent/decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "models/common/decoder_ends.h"
#include "models/common/feed_forward.h"
#include "models/common/latent/mixers.h"
#include "models/layers/experts/mixture.h"
#include "models/mtp.h"

namespace vlm::models::latent {
namespace {

using enum TensorRole;

/// What starts the names of the feed-forward block's tensors. Kimi has its own name for the block,
/// which transformers also gives to the dense layers.
std::string feed_forward_block(const LayerTensors& layer) {
  if (layer.all.is_gguf()) return layer.prefix;
  const std::string kimi = layer.prefix + "block_sparse_moe.";
  return layer.all.has_any(kimi) ? kimi : layer.prefix + "mlp.";
}

struct LayerBinder {
  const Config& config;
  const std::optional<ScaledRope>& rope;
  LayerTensors layer;
  LayerConfig own;

  RmsNormWeights mixer_norm() const {
    return layer.norm(LayerNorm, {{"input_layernorm"}, {"attn_norm"}}, config.width,
                      config.epsilon);
  }

  RmsNormWeights feed_forward_norm() const {
    return layer.norm(LayerNorm, {{"post_attention_layernorm"}, {"ffn_norm"}}, config.width,
                      config.epsilon);
  }

  LatentAttentionWeights attention() const {
    return bind_attention(layer, config, rope, own.shares_selection);
  }

  SwigluWeights dense() const {
    return bind_dense_swiglu(layer.all, feed_forward_block(layer),
                             {config.width, config.hidden_width, {own.unrouted_limit}});
  }

  RouterWeights router(const LayerTensors& block) const {
    const ExpertsConfig& experts = config.experts;
    return {
        .matrix = block.matrix(MoeRouter, {{"gate.weight"}, {"ffn_gate_inp.weight"}}, experts.count,
                               config.width),
        .correction_bias = block.values(
            MoeRouter, {{"gate.e_score_correction_bias"}, {"exp_probs_b.bias"}}, {experts.count}),
        .experts_per_row = experts.per_token,
        .groups = experts.groups,
        .groups_per_row = experts.groups_per_token,
        .renormalize = experts.renormalize,
        .scale = experts.scale};
  }

  MixtureWeights mixture() const {
    const ExpertsConfig& experts = config.experts;
    const LayerTensors block{layer.all, feed_forward_block(layer)};
    // Not in nested braces, whose members GCC 12 destroys twice if a later initializer throws.
    MixtureWeights weights{router(block)};
    weights.experts = bind_routed_experts(block.all, block.prefix, experts.count,
                                          {config.width, experts.hidden_width, {own.routed_limit}});
    if (experts.shared > 0) {
      weights.shared = bind_shared_experts(
          block.all, block.prefix,
          {config.width, experts.shared * experts.hidden_width, {own.unrouted_limit}});
    }
    return weights;
  }

  /// `site` is "attn" or "ffn".
  std::optional<HyperConnectionWeights> connection(std::string_view site) const {
    if (!config.streams) return std::nullopt;
    const auto [streams, iterations, epsilon] = *config.streams;
    const auto name = [&](std::string_view part) {
      return layer.name({{fmt::format("hc_{}_{}", site, part), fmt::format("{}_hc.{}", site, part)},
                         {fmt::format("hc_{}_{}.weight", site, part)}});
    };
    Binder tensors = layer.all.as(HyperConnection);
    const Index outputs = streams * (streams + 2);
    HyperConnectionWeights weights{
        .projection = tensors.matrix(name("fn"), {outputs, streams * config.width}),
        .bias = tensors.vector(name("base"), outputs),
        .norm_epsilon = config.epsilon,
        .epsilon = epsilon,
        .sinkhorn_iterations = iterations};
    std::ranges::copy(tensors.vector(name("scale"), std::ssize(weights.scales)),
                      weights.scales.begin());
    return weights;
  }

  /// Without a store, experts are only checked.
  std::unique_ptr<FeedForward> feed_forward(const std::shared_ptr<ExpertStore>& store) const {
    if (own.is_dense) return make_swiglu(dense());
    const MixtureWeights weights = mixture();
    return store ? make_mixture(weights, store) : nullptr;
  }

  DecoderLayer bind(const std::shared_ptr<ExpertStore>& store) const {
    return {mixer_norm(),
            own.is_kda && config.kda ? make_delta_rule(bind_kda(layer, config, *config.kda))
                                     : make_latent_attention(attention()),
            feed_forward_norm(),
            feed_forward(store),
            connection("attn"),
            connection("ffn")};
  }

  /// An MTP layer has attention and a plain residual, whatever the decoder's layers have.
  MtpWeights bind_mtp(const DecoderWeights& ends, const std::shared_ptr<ExpertStore>& store) const {
    const Index width = config.width;
    const auto norm = [&](const Spellings& module) {
      return layer.norm(MtpNorm, module, width, config.epsilon);
    };
    MtpWeights weights{norm({{"enorm"}, {"nextn.enorm"}})};
    weights.hidden_norm = norm({{"hnorm"}, {"nextn.hnorm"}});
    weights.join = layer.linear(MtpProjection, {{"eh_proj"}, {"nextn.eh_proj"}}, width, 2 * width);
    weights.decoder.embeddings = ends.embeddings;
    weights.decoder.head = ends.head;
    weights.decoder.final_norm = norm({{"shared_head.norm"}, {"nextn.shared_head_norm"}});
    weights.decoder.layers.push_back({mixer_norm(), make_latent_attention(attention()),
                                      feed_forward_norm(), feed_forward(store)});
    // DeepSeek stores second copies of the decoder's two ends.
    const LayerTensors copies{layer.all.idle(), layer.prefix};
    const auto check_copy = [&](TensorRole role, const Spellings& module) {
      if (copies.has(module)) copies.linear(role, module, ends.embeddings.rows, width);
    };
    check_copy(Embedding, {{"embed_tokens"}, {"nextn.embed_tokens"}});
    check_copy(LmHead, {{"shared_head.head"}, {"nextn.shared_head_head"}});
    return weights;
  }

  LayerSummary summary(bool is_mtp) const {
    const MixerKind attention = config.indexer ? MixerKind::SparseMla : MixerKind::Mla;
    return {.mixer = own.is_kda ? MixerKind::DeltaRule : attention,
            .experts = own.is_dense ? 0 : config.experts.count,
            .experts_per_token = own.is_dense ? 0 : config.experts.per_token,
            .is_mtp = is_mtp};
  }
};

}  // namespace

BoundDecoder bind_decoder(const Binder& tensors, const DecoderLayout& layout,
                          const Config& config) {
  std::optional<ScaledRope> rope;
  if (const auto pairing = config.attention.pairing) {
    rope = read_rope(tensors, layout, config.attention.shared_key_size, *pairing, config.context);
  }
  BoundDecoder decoder{.weights = bind_decoder_ends(tensors, layout, config.width, config.epsilon),
                       .context_length = config.context,
                       .experts = std::make_shared<ExpertStore>(tensors.checkpoint().files())};
  using Parts = DecoderLayout::Parts;
  const Index first = layout.parts == Parts::Drafter ? config.layers : 0;
  for (Index index = first; index < std::ssize(config.stack); ++index) {
    const bool is_mtp = index >= config.layers;
    const std::string prefix = layer_prefix(tensors, layout, index);
    // transformers and most quantizers drop the MTP layers, and leave them declared.
    if (is_mtp && !tensors.has_any(prefix)) break;
    // Of several MTP layers, the first makes every draft.
    const bool runs = !is_mtp || (index == config.layers && layout.parts != Parts::Decoder);
    const LayerBinder binder{
        config, rope, {runs ? tensors : tensors.idle(), prefix}, config.stack[index]};
    if (is_mtp) {
      MtpWeights weights = binder.bind_mtp(decoder.weights, runs ? decoder.experts : nullptr);
      if (runs) decoder.mtp = std::move(weights);
    } else {
      decoder.weights.layers.push_back(binder.bind(decoder.experts));
    }
    decoder.layers.push_back(binder.summary(is_mtp));
  }
  return decoder;
}

}  // namespace vlm::models::latent
