#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace vlm::models {

/// What a tensor is for. A family says so as it binds the tensor. The names are GLM's: any delta
/// rule takes the Kda roles, and any attention the Mla ones.
enum class TensorRole : std::uint8_t {
  Embedding,
  LmHead,
  FinalNorm,
  KdaProjection,
  KdaConv,
  KdaDecay,
  KdaGate,  ///< An output gate of full rank. A low-rank one is two projections.
  KdaNorm,
  MlaProjection,  ///< Also every mixer's output projection.
  MlaNorm,
  Indexer,
  IndexerNorm,
  MoeRouter,
  MoeExpert,  ///< The only role of which a token reads just a part, beside Embedding.
  MoeShared,
  DenseFfn,
  LayerNorm,
  HyperConnection,
  MtpProjection,
  MtpNorm,
  Vision,
};

/// In the order of TensorRole.
inline constexpr auto kTensorRoleNames = std::to_array<std::string_view>(
    {"Embedding",     "LmHead",    "FinalNorm",     "KdaProjection", "KdaConv",   "KdaDecay",
     "KdaGate",       "KdaNorm",   "MlaProjection", "MlaNorm",       "Indexer",   "IndexerNorm",
     "MoeRouter",     "MoeExpert", "MoeShared",     "DenseFfn",      "LayerNorm", "HyperConnection",
     "MtpProjection", "MtpNorm",   "Vision"});
static_assert(kTensorRoleNames.size() == static_cast<std::size_t>(TensorRole::Vision) + 1);

constexpr std::string_view name_of(TensorRole role) {
  return kTensorRoleNames[static_cast<std::size_t>(role)];
}

/// What binding found out about one tensor.
struct TensorUse {
  TensorRole role = TensorRole::Embedding;
  /// False if answers never read it: it is of an MTP layer that does not draft, or it was passed
  /// over.
  bool runs = true;
};

}  // namespace vlm::models
