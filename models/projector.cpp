#include "models/projector.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "loaders/store/gguf_choice.h"
#include "loaders/text.h"

namespace vlm::models {
namespace {

std::optional<std::string> misfit(const ProjectorSocket& socket,
                                  const loaders::Checkpoint& projector) {
  const loaders::Metadata& keys = projector.metadata();
  if (keys.find<std::string_view>("general.architecture") != "clip") return "it is not a projector";
  if (socket.family == nullptr) return "the model has no image tokens that a supported family uses";

  // Files that also hear have a type for each sense.
  const auto vision_type =
      keys.find<std::string_view>("clip.vision.projector_type").value_or("mlp");
  const auto type = keys.find<std::string_view>("clip.projector_type").value_or(vision_type);
  if (std::ranges::count(socket.family->projector_types, type) == 0) {
    return fmt::format("its type is {}, and {} takes {:?}", loaders::quote(type),
                       socket.family->name, socket.family->projector_types.front());
  }
  const Index width = socket.family->projector_width(Binder(projector));
  if (width != socket.width) {
    return fmt::format("its embeddings are {} wide, and the model's are {}", width, socket.width);
  }
  return std::nullopt;
}

}  // namespace

loaders::Checkpoint open_projector(const ProjectorSocket& socket,
                                   const std::filesystem::path& path) {
  loaders::Checkpoint projector(path);
  if (const auto reason = misfit(socket, projector)) {
    fail(ErrorCode::BadModel,
         "{} does not fit {}: {}; use the mmproj file that was published with the model",
         path.string(), socket.decoder.path().string(), *reason);
  }
  return projector;
}

ProjectorSearch find_projector(const ProjectorSocket& socket) {
  const std::string model = socket.decoder.path().string();
  std::string why_not = fmt::format(
      "{} needs its projector to read images; put the mmproj file beside it, or name it with "
      "--mmproj",
      model);
  std::vector<loaders::Checkpoint> fitting;
  for (const std::filesystem::path& path : loaders::projectors_beside(socket.decoder.path())) {
    try {
      fitting.push_back(open_projector(socket, path));
    } catch (const Error& error) {
      // It may belong to another model in the folder, so it matters only if an image comes.
      why_not = fmt::format("no projector beside the model can be used: {}", error.what());
    }
  }
  if (fitting.empty()) return {.why_not = why_not};
  if (fitting.size() > 1) {
    fail(ErrorCode::InvalidArgument, "several projectors fit {}: {}; choose one with --mmproj",
         model,
         loaders::comma_list(fitting, [](const auto& file) { return file.path().string(); }));
  }
  return {std::move(fitting.front())};
}

}  // namespace vlm::models
