#include "models/model.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "loaders/store/location.h"
#include "models/drafter_choice.h"
#include "models/generation_defaults.h"
#include "models/projector.h"
#include "models/registry.h"

namespace vlm::models {
namespace {

using loaders::Checkpoint;

/// MLX, and transformers when it saves a part of a model, put the decoder under other names.
DecoderLayout settle_names(DecoderLayout layout, const Checkpoint& checkpoint) {
  const auto has = [&](const std::string& module) {
    return checkpoint.find_tensor(module + ".weight") != nullptr;
  };
  if (!has(layout.head) && has("language_model.lm_head")) layout.head = "language_model.lm_head";
  if (has(layout.in_body("embed_tokens"))) return layout;
  DecoderLayout other = layout;
  for (const char* body :
       {"model.language_model", "language_model.model", "language_model", "model", ""}) {
    other.body = body;
    if (has(other.in_body("embed_tokens"))) return other;
  }
  return layout;
}

DecoderLayout find_decoder(const Checkpoint& checkpoint, const VisionFamily* family) {
  const loaders::Metadata& config = checkpoint.metadata();
  if (checkpoint.container() == loaders::Container::Safetensors) {
    if (family != nullptr) return settle_names(family->find_decoder(config), checkpoint);
    return settle_names({config.get<std::string_view>("model_type"), config}, checkpoint);
  }
  const auto architecture = config.get<std::string_view>("general.architecture");
  if (architecture == "clip") {
    fail(ErrorCode::InvalidArgument,
         "{} is a projector, not a model; name it with --mmproj, and the other file with --model",
         checkpoint.path().string());
  }
  return {architecture, config};
}

/// The part of a Model that sees.
struct Sight {
  std::optional<Checkpoint> projector;
  std::unique_ptr<Vision> vision;
  std::vector<TensorUse> projector_uses;
  std::string why_not;
};

Sight bind_projector(Checkpoint projector, const ProjectorSocket& socket,
                     std::optional<Index> blocks) {
  Binder tensors = Binder(projector).as(TensorRole::Vision);
  auto vision = socket.family->bind({tensors, socket.decoder, socket.width, blocks});
  std::vector<TensorUse> uses = tensors.finish();
  return {std::move(projector), std::move(vision), std::move(uses)};
}

Sight bind_sight(Binder tensors, const VisionFamily* family, Index width,
                 const LoadOptions& options) {
  const Checkpoint& checkpoint = tensors.checkpoint();
  const ProjectorSocket socket{checkpoint, family, width};
  if (!options.projector.empty()) {
    if (!tensors.is_gguf()) {
      fail(ErrorCode::InvalidArgument,
           "{} does not fit {}: only a GGUF model takes a projector; leave out --mmproj",
           options.projector.string(), checkpoint.path().string());
    }
    return bind_projector(open_projector(socket, options.projector), socket, options.vision_blocks);
  }
  // A decoder that is published without its tower may keep the whole model's type.
  if (family == nullptr ||
      (!tensors.is_gguf() && !checkpoint.metadata().contains("vision_config"))) {
    return {.why_not =
                fmt::format("{} is a text-only model; leave out the image, or use a vision model",
                            checkpoint.path().string())};
  }
  if (!tensors.is_gguf()) {
    return {.vision = family->bind({tensors, checkpoint, width, options.vision_blocks})};
  }
  auto [found, why_not] = find_projector(socket);
  if (!found) return {.why_not = why_not};
  return bind_projector(std::move(*found), socket, options.vision_blocks);
}

/// Routed experts get the memory that is left by the tensors that every token reads.
void reserve_memory(ExpertStore& experts, const Checkpoint& checkpoint,
                    std::span<const TensorUse> uses) {
  const bool tied = std::ranges::count(uses, TensorRole::LmHead, &TensorUse::role) == 0;
  for (std::size_t index = 0; index < uses.size(); ++index) {
    const auto [role, runs] = uses[index];
    const bool sometimes = role == TensorRole::MoeExpert || role == TensorRole::Vision ||
                           (role == TensorRole::Embedding && !tied);
    if (runs && !sometimes) experts.keep_resident(checkpoint.tensors()[index].stored_bytes());
  }
}

}  // namespace

Model load_model(std::string_view name, const LoadOptions& options) {
  const loaders::ModelLocation location = loaders::locate_model(name);
  Checkpoint checkpoint(location.model);
  const VisionFamily* family = find_vision_family(checkpoint);

  Binder tensors(checkpoint);
  DecoderLayout layout = find_decoder(checkpoint, family);
  const std::string draft = resolve_draft(options.draft, checkpoint);
  if (draft == "auto") layout.parts = DecoderLayout::Parts::DecoderAndDrafter;
  const DecoderFamily& decoder_family = find_decoder_family(layout);
  BoundDecoder decoder = decoder_family.bind(tensors, layout);
  const std::filesystem::path& projector =
      options.projector.empty() ? location.projector : options.projector;
  Sight sight = bind_sight(tensors.as(TensorRole::Vision), family, decoder.weights.embeddings.cols,
                           {projector, options.vision_blocks});
  std::vector<TensorUse> uses = tensors.finish();
  if (decoder.experts) reserve_memory(*decoder.experts, checkpoint, uses);
  if (options.vision_blocks && !sight.vision) {
    fail(ErrorCode::InvalidArgument, "there are no vision blocks to choose from: {}",
         sight.why_not);
  }

  GenerationDefaults defaults;
  if (family != nullptr) {
    defaults = family->defaults(layout);
  } else if (decoder_family.defaults != nullptr) {
    defaults = decoder_family.defaults();
  }
  defaults = read_generation_defaults(std::move(defaults), checkpoint, location);
  Model model{
      .checkpoint = std::move(checkpoint),
      .projector = std::move(sight.projector),
      .uses = std::move(uses),
      .projector_uses = std::move(sight.projector_uses),
      .architecture = std::string(layout.architecture),
      .family = std::string(family != nullptr ? family->name : layout.architecture),
      .layers = std::move(decoder.layers),
      .decoder = Decoder(std::move(decoder.weights)),
      .context_length = decoder.context_length,
      .defaults = std::move(defaults),
      .image_marker = std::string(family != nullptr ? family->image_marker : ""),
      .vision = std::move(sight.vision),
      .why_no_vision = std::move(sight.why_not),
  };
  attach_drafter(model, draft, std::move(decoder.mtp));
  return model;
}

}  // namespace vlm::models
