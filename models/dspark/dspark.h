#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "kernels/formats/weights.h"
#include "loaders/checkpoint.h"
#include "models/drafter.h"

/// DSpark, and DFlash, which is DSpark without its heads. A small transformer drafts a whole block
/// in one pass, over keys and values that it makes from the model's hidden states.
namespace vlm::models::dspark {

/// The model to draft for. Its weights must outlive the drafter.
struct Target {
  std::string name;  ///< For messages.
  kernels::WeightMatrix embeddings, head;
  Index layers = 0;
};

/// The drafter that is published inside a model's folder. Empty if there is none.
std::filesystem::path find_bundled(const loaders::Checkpoint& model);

/// `path` is a GGUF or a checkpoint's folder. Throws if the drafter was made for another model.
std::unique_ptr<Drafter> load(const std::filesystem::path& path, const Target& target);

}  // namespace vlm::models::dspark
