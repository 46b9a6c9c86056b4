#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace vlm::loaders {

/// A model on Hugging Face.
struct HubName {
  std::string repository;  ///< OWNER/REPO
  std::string quant;       ///< Such as Q4_K_M, or empty.
};

/// Reads OWNER/REPO[:QUANT], with or without hf.co/ or huggingface.co/ before it.
std::optional<HubName> parse_hub_name(std::string_view name);

/// Where huggingface_hub keeps a repository's blobs, refs and snapshots. It may not exist.
std::filesystem::path hub_repository_folder(std::string_view repository);

/// The snapshot of `repository` that refs/main names, if it is in the cache.
std::optional<std::filesystem::path> find_hub_snapshot(std::string_view repository);

}  // namespace vlm::loaders
