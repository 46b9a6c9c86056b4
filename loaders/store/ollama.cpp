#include "loaders/store/ollama.h"

#include <algorithm>
#include <vector>

#include "base/mapped_file.h"
#include "loaders/damage.h"
#include "loaders/folder.h"
#include "loaders/json.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> store_roots() {
  if (auto root = path_from_environment("OLLAMA_MODELS")) return {*root};
  return {path_from_environment("HOME").value_or("") / ".ollama/models",
          "/usr/share/ollama/.ollama/models"};
}

struct OllamaName {
  std::string_view host;
  std::string_view space = "library";
  std::string_view model;
  std::string_view tag = "latest";
};

/// Removes and returns what follows the last `separator`, or all of `text` if there is none.
std::string_view take_last(std::string_view& text, char separator) {
  const std::size_t at = text.rfind(separator);
  const std::string_view last = text.substr(at + 1);
  text = text.substr(0, at == std::string_view::npos ? 0 : at);
  return last;
}

OllamaName parse_name(std::string_view text) {
  OllamaName name;
  name.model = take_last(text, '/');
  if (name.model.find(':') != std::string_view::npos) name.tag = take_last(name.model, ':');
  if (!text.empty()) name.space = take_last(text, '/');
  name.host = text;
  return name;
}

/// Ollama's names ignore case. Matching entries, and not joining paths, keeps a name in the store.
std::optional<fs::path> find_entry(const std::optional<fs::path>& folder, std::string_view name) {
  if (!folder) return std::nullopt;
  for (const fs::path& entry : list_folder(*folder)) {
    if (lower_case(entry.filename().native()) == lower_case(name)) return entry;
  }
  return std::nullopt;
}

std::optional<fs::path> find_manifest(const fs::path& root, const OllamaName& name) {
  std::vector<fs::path> hosts = list_folder(root / "manifests");
  std::stable_partition(hosts.begin(), hosts.end(), [](const fs::path& host) {
    return host.filename().native().find("ollama") != std::string::npos;
  });
  for (const fs::path& host : hosts) {
    if (!name.host.empty() && find_entry(root / "manifests", name.host) != host) continue;
    auto manifest = find_entry(find_entry(find_entry(host, name.space), name.model), name.tag);
    if (manifest) return manifest;
  }
  return std::nullopt;
}

MappedFile open_blob(const fs::path& root, const Metadata& layer, std::string_view name) {
  constexpr std::string_view kAlgorithm = "sha256:";
  constexpr std::size_t kDigits = 64;
  const auto digest = layer.get<std::string_view>("digest");
  if (!digest.starts_with(kAlgorithm) || digest.size() != kAlgorithm.size() + kDigits ||
      digest.find_first_not_of("0123456789abcdef", kAlgorithm.size()) != std::string_view::npos) {
    fail_damaged(layer.source(), "{} is not a digest", quote(digest));
  }
  const fs::path path = root / "blobs" / fmt::format("sha256-{}", digest.substr(kAlgorithm.size()));
  if (is_present(path)) {
    MappedFile blob(path);
    if (std::ssize(blob.bytes()) == layer.get<std::int64_t>("size")) return blob;
  }
  fail(ErrorCode::BadModel, "{} is missing or incomplete; run `ollama pull {}`", path.string(),
       name);
}

ModelLocation read_manifest(const fs::path& root, const fs::path& path, std::string_view name) {
  constexpr std::string_view kLayerType = "application/vnd.ollama.image.";
  const Metadata manifest = read_json(path);
  ModelLocation location;
  for (const Metadata& layer : manifest.get<Metadata::Objects>("layers")) {
    const auto type = layer.get<std::string_view>("mediaType");
    const std::string_view kind =
        type.starts_with(kLayerType) ? type.substr(kLayerType.size()) : "";
    if (kind == "model" && location.model.empty()) {
      location.model = open_blob(root, layer, name).path();
    } else if (kind == "projector") {
      location.projector = open_blob(root, layer, name).path();
    } else if (kind == "system") {
      location.system_prompt = as_text(open_blob(root, layer, name).bytes());
    } else if (kind == "params") {
      location.parameters = read_json(open_blob(root, layer, name).path());
    } else if (kind == "adapter" || kind == "messages") {
      fail(ErrorCode::Unsupported,
           "Ollama's {} has a layer of type {}, which is not supported; use its base model", name,
           kind);
    }
  }
  if (location.model.empty()) {
    fail(ErrorCode::Unsupported, "Ollama's {} is not stored as a GGUF; use a tag that is", name);
  }
  return location;
}

}  // namespace

std::optional<ModelLocation> find_in_ollama(std::string_view name) {
  for (const fs::path& root : store_roots()) {
    if (const auto manifest = find_manifest(root, parse_name(name))) {
      return read_manifest(root, *manifest, name);
    }
  }
  return std::nullopt;
}

}  // namespace vlm::loaders
