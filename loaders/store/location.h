#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "loaders/metadata.h"

namespace vlm::loaders {

/// A model on this machine, with what its store keeps beside the weights.
struct ModelLocation {
  std::filesystem::path model;      ///< For Checkpoint.
  std::filesystem::path projector;  ///< Empty unless the store names one.
  std::optional<std::string> system_prompt;
  Metadata parameters;  ///< Ollama's: temperature, top_k, stop and so on.
};

/// Tries `name` as a path, then as an Ollama name, then as a Hugging Face name in the cache. Only
/// reads, and never uses the network. Nothing if the model is not on this machine.
std::optional<ModelLocation> find_model(std::string_view name);

/// The same, with an Io error in place of nothing.
ModelLocation locate_model(std::string_view name);

}  // namespace vlm::loaders
