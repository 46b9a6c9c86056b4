#pragma once

#include <string>
#include <string_view>

#include "vlm/vlm.hpp"

namespace vlm::cli {

inline constexpr std::string_view kDefaultModel = "HuggingFaceTB/SmolVLM-256M-Instruct";

struct ModelOptions {
  std::string model{kDefaultModel};
  std::string mmproj;
  std::string draft = "auto";
  bool offline = false;
  bool verbose = false;
  EngineOptions engine;  ///< Its numbers only: the pointers are left unset.
};

/// Loads the model, downloading it first if it has a Hugging Face name and is not all here. Only
/// with `wants_vision` does a missing vision file count.
Engine load_model(const ModelOptions& options, bool wants_vision);

/// Refuses a model that cannot see.
void require_vision(const Engine& engine);

}  // namespace vlm::cli
