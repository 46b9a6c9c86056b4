#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "loaders/checkpoint.h"
#include "models/drafter.h"
#include "models/layer_summary.h"
#include "models/layers/decoder.h"
#include "models/tensor_role.h"
#include "models/vision.h"

namespace vlm::models {

struct LoadOptions {
  std::filesystem::path projector;     ///< Empty: the one that comes with the model, if any.
  std::optional<Index> vision_blocks;  ///< Runs only this many of the tower's blocks.
  /// "off", "lookup", the path of a drafter, or "auto": the checkpoint's own, or else lookup.
  std::string draft = "off";
};

/// How the model's makers would have it answer. What they leave unsaid is unset, and with no
/// temperature they do not sample.
struct GenerationDefaults {
  std::optional<float> temperature;
  std::optional<int> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repeat_penalty;
  /// Special tokens that end an answer besides those that the tokenizer's files declare. One that
  /// the vocabulary lacks means nothing.
  std::vector<std::string> end_tokens;
  std::vector<std::string> stop_strings;
  std::optional<std::string> system_prompt;  ///< For a conversation that has none.
  /// Whether to think, where the chat template has a switch. Unset: as the template has it.
  std::optional<bool> thinking;
  bool adds_bos = false;      ///< Puts the BOS token before a chat template that does not write it.
  std::string chat_template;  ///< For a checkpoint that has none.
};

/// A model of any family, bound to its mapped files.
struct Model {
  loaders::Checkpoint checkpoint;  ///< The decoder's, which also holds the tokenizer.
  std::optional<loaders::Checkpoint> projector;
  /// For each tensor of `checkpoint` and of `projector`, in their order.
  std::vector<TensorUse> uses, projector_uses;
  std::string architecture;  ///< The decoder's, as its checkpoint spells it.
  std::string family;        ///< Such as "SmolVLM". For a model of text alone, the architecture.
  std::vector<LayerSummary> layers;
  Decoder decoder;
  Index context_length = 0;
  GenerationDefaults defaults;
  /// What the chat template writes for an image part, to be replaced by the image's markup. Empty
  /// if the template takes one string, the message's parts joined by newlines.
  std::string image_marker;
  std::unique_ptr<Vision> vision;  ///< Null if the model cannot see.
  std::string why_no_vision;       ///< Then, the error for a request that has an image.
  std::optional<loaders::Checkpoint> mtp_file;  ///< If an MTP layer is not in `checkpoint`.
  std::unique_ptr<Drafter> drafter;             ///< Null if drafting is off.
};

/// `name` is what a user typed: a file, a folder, an Ollama name or a Hugging Face name that is
/// in the cache. Checks every tensor's shape, but reads only the small ones.
Model load_model(std::string_view name, const LoadOptions& options = {});

}  // namespace vlm::models
