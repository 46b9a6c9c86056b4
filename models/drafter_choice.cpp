#include "models/drafter_choice.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "models/dspark/dspark.h"
#include "models/prompt_lookup.h"
#include "models/registry.h"

namespace vlm::models {
namespace {

/// llama.cpp can write an MTP layer to a GGUF of its own, with copies of the decoder's two ends.
bool holds_mtp(const loaders::Checkpoint& file) {
  return std::ranges::any_of(file.tensors(), [](const loaders::Tensor& tensor) {
    return tensor.name.ends_with(".nextn.eh_proj.weight");
  });
}

MtpWeights bind_mtp_file(const loaders::Checkpoint& file, const Model& model) {
  const auto refuse = [&](const std::string& why) {
    fail(ErrorCode::InvalidArgument, "the drafter {} does not fit {}: {}; use that model's own",
         file.path().string(), model.checkpoint.path().string(), why);
  };
  const DecoderLayout layout{
      .architecture = file.metadata().get<std::string_view>("general.architecture"),
      .config = file.metadata(),
      .parts = DecoderLayout::Parts::Drafter};
  const DecoderFamily& family = find_decoder_family(layout);
  if (std::ranges::count(family.architectures, model.architecture) == 0) {
    refuse(fmt::format("it is for {}, not {}", layout.architecture, model.architecture));
  }
  Binder tensors(file);
  std::optional<MtpWeights> weights = family.bind(tensors, layout).mtp;
  if (!weights) {
    fail(ErrorCode::Unsupported, "the MTP layer in {} is not supported; leave out --draft",
         file.path().string());
  }
  const kernels::WeightMatrix& copy = weights->decoder.head;
  const kernels::WeightMatrix& head = model.decoder.head();
  if (copy.rows != head.rows || copy.cols != head.cols) {
    refuse(fmt::format("it is for {} tokens of width {}, not {} of width {}", copy.rows, copy.cols,
                       head.rows, head.cols));
  }
  weights->decoder.embeddings = model.decoder.embeddings();
  weights->decoder.head = head;
  return std::move(*weights);
}

std::unique_ptr<Drafter> open_drafter(const std::filesystem::path& path, Model& model) {
  if (std::error_code unread; !std::filesystem::exists(path, unread)) {
    fail(ErrorCode::InvalidArgument,
         "there is no drafter at \"{}\"; --draft takes auto, off, lookup or a drafter's path",
         path.string());
  }
  const Decoder& decoder = model.decoder;
  if (std::filesystem::is_regular_file(path)) {
    if (loaders::Checkpoint file(path); holds_mtp(file)) {
      return make_mtp(bind_mtp_file(model.mtp_file.emplace(std::move(file)), model),
                      decoder.layers());
    }
  }
  return dspark::load(path, {model.checkpoint.path().string(), decoder.embeddings(), decoder.head(),
                             decoder.layers()});
}

}  // namespace

std::string resolve_draft(const std::string& draft, const loaders::Checkpoint& checkpoint) {
  if (draft != "auto") return draft;
  const std::filesystem::path bundled = dspark::find_bundled(checkpoint);
  return bundled.empty() ? draft : bundled.string();
}

void attach_drafter(Model& model, const std::string& draft, std::optional<MtpWeights> own) {
  if (own) {
    model.drafter = make_mtp(std::move(*own), model.decoder.layers());
  } else if (draft == "auto" || draft == "lookup") {
    model.drafter = make_prompt_lookup();
  } else if (draft != "off") {
    model.drafter = open_drafter(draft, model);
  }
}

}  // namespace vlm::models
