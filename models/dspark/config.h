#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "models/common/binder.h"
#include "models/dspark/weights.h"

namespace vlm::models::dspark {

/// Far above published drafters, which have 5 layers and taps, and blocks of up to 16.
inline constexpr Index kMostLayers = 256;
inline constexpr Index kLargestBlock = 256;

inline constexpr std::string_view kMiniMaxArchitecture = "DSparkMiniMaxDraftModel";

/// What a drafter's file says of it, whoever published it. The tensors tell the rest.
struct Config {
  Index width = 0, hidden_width = 0, heads = 0, key_value_heads = 0, head_size = 0;
  float epsilon = 0;
  bool centred_norms = false;  ///< Whether they multiply by 1 + w.
  kernels::Gating gating;
  Rope rope;
  std::vector<Reach> layers;

  Block block;
  std::vector<Index> taps;  ///< As Decoder::tap takes them.
  std::optional<MarkovKind> markov;
  bool has_confidence = true;  ///< If its tensors are there.
  bool has_embeddings = true;  ///< Likewise.

  /// Of the model that it was trained for.
  std::optional<Index> target_layers, target_vocabulary;
};

/// Refuses by name the kinds of drafter that are not implemented.
Config read_config(const Binder& tensors);

/// The halves of read_config.
Config read_config_json(const Binder& tensors, std::string_view architecture);
Config read_gguf_config(const Binder& tensors);

/// The layers that `key` lists, of which `first_layer` stands for the model's first.
std::vector<Index> read_taps(const loaders::Metadata& config, std::string_view key,
                             Index first_layer);

/// From the name of a feed-forward block's activation.
kernels::Gating read_gating(const loaders::Metadata& config, std::string_view activation);

}  // namespace vlm::models::dspark
