#include "models/common/latent/config.h"

#include <fmt/core.h>

#include <algorithm>

#include "models/common/settings.h"

namespace vlm::models::latent {
namespace {

using loaders::Metadata;

void check_indexer(const Metadata& source, const Config& config, const IndexerConfig& indexer) {
  const AttentionConfig& attention = config.attention;
  if (attention.query_rank == 0) fail_impossible(source, "an indexer needs a q_lora_rank");
  if (indexer.pool_size > 0 && indexer.chosen_positions % indexer.pool_size != 0) {
    fail_impossible(source,
                    fmt::format("an index_topk of {} is not whole pools of {} (index_kpool)",
                                indexer.chosen_positions, indexer.pool_size));
  }
  if (attention.pairing && attention.shared_key_size > indexer.head_size) {
    fail_impossible(source, fmt::format("RoPE cannot turn {} values of an index_head_dim of {}",
                                        attention.shared_key_size, indexer.head_size));
  }
  const auto first = std::ranges::find(config.stack, false, &LayerConfig::is_kda);
  if (first != config.stack.end() && first->shares_selection) {
    fail_impossible(source, fmt::format("layer {} shares an indexer, but no earlier layer has one",
                                        first - config.stack.begin()));
  }
}

void check_experts(const Metadata& source, const ExpertsConfig& experts) {
  const Index group_size = experts.count / experts.groups;
  if (experts.count % experts.groups != 0 || (experts.groups > 1 && group_size < 2) ||
      experts.groups_per_token > experts.groups) {
    fail_impossible(source, fmt::format("{} experts cannot form {} groups of which a token uses {}",
                                        experts.count, experts.groups, experts.groups_per_token));
  }
  if (const Index eligible = group_size * experts.groups_per_token; experts.per_token > eligible) {
    fail_impossible(
        source, fmt::format("a token cannot use {} of {} experts", experts.per_token, eligible));
  }
}

}  // namespace

Config read_config(const Binder& tensors, const DecoderLayout& layout, const Shape& family) {
  const Metadata& source = layout.config;
  Config config = tensors.is_gguf() ? read_gguf_config(tensors, layout, family)
                                    : read_config_json(tensors, layout, family);
  if (family.attention.shared_key_size == 0 && config.attention.shared_key_size > 0) {
    fail_unsupported(source, "a qk_rope_head_dim above 0 in this architecture");
  }
  if (config.attention.shared_key_size == 0) config.attention.pairing.reset();
  if (config.indexer) check_indexer(source, config, *config.indexer);
  if (!std::ranges::all_of(config.stack, &LayerConfig::is_dense)) {
    check_experts(source, config.experts);
  }
  return config;
}

void share_selections(Config& config, Index leading, Index period) {
  for (Index index = 0; index < config.layers; ++index) {
    config.stack[index].shares_selection = std::max<Index>(index - leading + 1, 0) % period != 0;
  }
}

}  // namespace vlm::models::latent
