#include "loaders/store/hub_cache.h"

#include "base/mapped_file.h"
#include "loaders/folder.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;

/// The Hub's rule for an owner or a repository, which also keeps a name from leaving the cache.
bool is_word(std::string_view text) {
  return !text.empty() && !text.starts_with('.') &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") ==
             std::string::npos;
}

fs::path hub_cache_root() {
  if (auto root = path_from_environment("HF_HUB_CACHE")) return *root;
  if (auto root = path_from_environment("HUGGINGFACE_HUB_CACHE")) return *root;
  if (auto home = path_from_environment("HF_HOME")) return *home / "hub";
  if (auto cache = path_from_environment("XDG_CACHE_HOME")) return *cache / "huggingface/hub";
  return path_from_environment("HOME").value_or("") / ".cache/huggingface/hub";
}

}  // namespace

std::optional<HubName> parse_hub_name(std::string_view name) {
  for (const std::string_view prefix : {"https://", "hf.co/", "huggingface.co/"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const std::size_t colon = name.find(':');
  const std::string_view repository = name.substr(0, colon);
  const bool has_quant = colon != std::string_view::npos;
  const std::string_view quant = has_quant ? name.substr(colon + 1) : "";
  const std::size_t slash = repository.find('/');
  if (slash == std::string_view::npos || !is_word(repository.substr(0, slash)) ||
      !is_word(repository.substr(slash + 1)) || (has_quant && !is_word(quant))) {
    return std::nullopt;
  }
  return HubName{std::string(repository), std::string(quant)};
}

fs::path hub_repository_folder(std::string_view repository) {
  std::string name = "models--" + std::string(repository);
  name.replace(name.find('/'), 1, "--");
  return hub_cache_root() / name;
}

std::optional<fs::path> find_hub_snapshot(std::string_view repository) {
  const fs::path folder = hub_repository_folder(repository);
  if (!is_present(folder / "refs/main")) return std::nullopt;

  const MappedFile reference(folder / "refs/main");
  const std::string_view text = as_text(reference.bytes());
  const std::string_view commit = text.substr(0, text.find_first_of(" \r\n"));
  const fs::path snapshot = folder / "snapshots" / commit;
  if (!is_word(commit) || !is_folder(snapshot)) return std::nullopt;
  return snapshot;
}

}  // namespace vlm::loaders
