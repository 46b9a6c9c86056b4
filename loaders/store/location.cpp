#include "loaders/store/location.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "loaders/folder.h"
#include "loaders/store/gguf_choice.h"
#include "loaders/store/hub_cache.h"
#include "loaders/store/ollama.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;

bool has_safetensors(const fs::path& folder) {
  return is_present(folder / "config.json") && !list_folder(folder, ".safetensors").empty();
}

/// A folder that holds no model at all is left for Checkpoint to explain.
fs::path model_in_folder(const fs::path& folder) {
  if (has_safetensors(folder)) return folder;
  return choose_model(list_folder(folder, ".gguf"), "").value_or(folder);
}

std::optional<ModelLocation> find_in_hub_cache(const HubName& name) {
  const std::optional<fs::path> snapshot = find_hub_snapshot(name.repository);
  if (!snapshot) return std::nullopt;
  if (name.quant.empty() && has_safetensors(*snapshot)) return ModelLocation{*snapshot};

  // Repositories keep the parts of a large quantization in a folder of its own.
  std::vector<fs::path> files = list_folder(*snapshot, ".gguf");
  for (const fs::path& entry : list_folder(*snapshot)) {
    std::ranges::move(list_folder(entry, ".gguf"), std::back_inserter(files));
  }
  const std::optional<fs::path> model = choose_model(files, name.quant);
  if (!model) return std::nullopt;
  return ModelLocation{*model, choose_projector(files).value_or("")};
}

}  // namespace

ModelLocation locate_model(std::string_view name) {
  const fs::path path = name;
  if (is_folder(path)) return {model_in_folder(path)};
  // What can only be a path is left for opening, which gives the system's reason.
  if (is_present(path) || path.is_absolute() || name.starts_with('.')) return {path};

  if (std::optional<ModelLocation> location = find_in_ollama(name)) return *location;
  if (const std::optional<HubName> hub_name = parse_hub_name(name)) {
    if (std::optional<ModelLocation> location = find_in_hub_cache(*hub_name)) return *location;
  }
  fail(ErrorCode::Io,
       "cannot find the model {:?}: it is not a file or a folder, nor in Ollama's store or the "
       "Hugging Face cache; check the name, or download it",
       name);
}

}  // namespace vlm::loaders
