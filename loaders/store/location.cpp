#include "loaders/store/location.h"

#include "base/error.h"
#include "loaders/folder.h"
#include "loaders/store/gguf_choice.h"
#include "loaders/store/hub_files.h"
#include "loaders/store/ollama.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;

/// A folder that holds no model at all is left for Checkpoint to explain.
fs::path model_in_folder(const fs::path& folder) {
  if (is_present(folder / "config.json") && !list_folder(folder, ".safetensors").empty())
    return folder;
  return choose_model_in_folder(folder).value_or(folder);
}

}  // namespace

std::optional<ModelLocation> find_model(std::string_view name) {
  const fs::path path = name;
  if (is_folder(path)) {
    // libstdc++ corrupts a path that ends in a slash, if memory runs out as it is extended.
    return ModelLocation{model_in_folder(path.has_filename() ? path : path.parent_path())};
  }
  // What can only be a path is left for opening, which gives the system's reason.
  if (is_present(path) || path.is_absolute() || name.starts_with('.')) return ModelLocation{path};
  if (std::optional<ModelLocation> location = find_in_ollama(name)) return location;
  const std::optional<HubName> hub_name = parse_hub_name(name);
  return hub_name ? find_in_hub_cache(*hub_name) : std::nullopt;
}

ModelLocation locate_model(std::string_view name) {
  if (std::optional<ModelLocation> location = find_model(name)) return *location;
  fail(ErrorCode::Io,
       "cannot find the model {:?}: it is not a file or a folder, nor in Ollama's store or the "
       "Hugging Face cache; check the name, or download it",
       name);
}

}  // namespace vlm::loaders
