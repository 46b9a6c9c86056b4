#include "loaders/safetensors/shards.h"

#include "base/mapped_file.h"
#include "loaders/damage.h"
#include "loaders/folder.h"
#include "loaders/json_cursor.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> shards_in(const fs::path& index) {
  const MappedFile file(index);
  std::string_view text = as_text(file.bytes());
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  JsonCursor json(text, index.native());
  std::set<std::string_view> names;
  json.read_object([&](std::string_view key) {
    if (key == "weight_map") {
      json.read_object([&](std::string_view) { names.insert(json.read_string()); });
    } else {
      json.read_source();
    }
  });
  if (names.empty()) fail_damaged(index.native(), "it has no \"weight_map\"");
  for (const std::string_view name : names) {
    if (name.find_first_of("/\n") != std::string_view::npos) {
      fail_damaged(index.native(), "{} is not a file's name", quote(name));
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace

bool is_autogptq_name(std::string_view file) {
  return file.starts_with("gptq_model-") && file.ends_with("g.safetensors");
}

std::set<fs::path> find_shards(const fs::path& folder, const fs::path& named) {
  // transformers, too, prefers the single file to an index.
  if (named.empty() && is_present(folder / kSingleSafetensors)) return {kSingleSafetensors};
  if (is_present(folder / kSafetensorsIndex)) {
    std::set<fs::path> shards = shards_in(folder / kSafetensorsIndex);
    if (named.empty() || shards.contains(named)) return shards;
  }
  if (!named.empty()) return {named};
  std::vector<fs::path> files = list_folder(folder, ".safetensors");
  std::erase_if(files,
                [](const fs::path& file) { return !is_autogptq_name(file.filename().native()); });
  if (files.size() != 1) return {};
  return {files.front().filename()};
}

}  // namespace vlm::loaders
