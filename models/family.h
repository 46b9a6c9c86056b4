#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "models/common/binder.h"
#include "models/layers/experts/store.h"
#include "models/model.h"
#include "models/mtp.h"

namespace vlm::models {

/// Where a decoder is within its checkpoint.
struct DecoderLayout {
  /// What will run. A layer that drafts is checked even if it will not, and may be a file by
  /// itself.
  enum class Parts { Decoder, DecoderAndDrafter, Drafter };

  /// A GGUF's architecture, which also starts its keys, or config.json's model_type.
  std::string_view architecture;
  loaders::Metadata config;
  /// The modules' names in safetensors.
  std::string body = "model";
  std::string head = "lm_head";
  Parts parts = Parts::Decoder;

  /// A module of the body, which is unnamed if it was saved alone.
  std::string in_body(const std::string& module) const {
    return body.empty() ? module : body + "." + module;
  }
};

struct BoundDecoder {
  DecoderWeights weights;
  Index context_length = 0;
  std::vector<LayerSummary> layers;
  std::shared_ptr<ExpertStore> experts;  ///< Null if no layer has any.
  std::optional<MtpWeights> mtp;         ///< If the checkpoint has it and it will run.
};

/// A kind of language model.
struct DecoderFamily {
  /// As GGUF and transformers spell it. Messages use the first.
  std::span<const std::string_view> architectures;
  BoundDecoder (*bind)(Binder& tensors, const DecoderLayout& layout);
  GenerationDefaults (*defaults)() = nullptr;  ///< A vision family's take their place.
};

struct VisionSource {
  /// Of the projector's GGUF, or of the whole safetensors checkpoint. Their role is Vision.
  Binder& tensors;
  const loaders::Checkpoint& decoder;
  Index decoder_width = 0;
  std::optional<Index> blocks;  ///< See LoadOptions.
};

/// A kind of vision-language model: a way to see, put before a decoder of another family.
struct VisionFamily {
  std::string_view name;
  std::string_view image_marker;  ///< See Model.
  GenerationDefaults (*defaults)(const DecoderLayout& decoder);
  std::unique_ptr<Vision> (*bind)(const VisionSource& source);

  // In safetensors, everything is in one checkpoint.
  std::span<const std::string_view> model_types;
  DecoderLayout (*find_decoder)(const loaders::Metadata& config);

  // In GGUF, the decoder is a file of its own, and only its vocabulary shows that it can see.
  std::span<const std::string_view> markup_tokens;
  std::span<const std::string_view> gguf_architectures;  ///< Its decoders'. Empty: any.
  std::span<const std::string_view> projector_types;
  Index (*projector_width)(const Binder& projector);
};

}  // namespace vlm::models
