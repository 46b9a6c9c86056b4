#include "cli/hub/selection.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "loaders/gguf/split.h"
#include "loaders/store/gguf_choice.h"

namespace vlm::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array kSideFiles{
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "generation_config.json",
    "model.safetensors.index.json",
    "preprocessor_config.json",
    "processor_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "config.json",
};

}  // namespace

std::vector<fs::path> select_checkpoint(std::span<const fs::path> files, const fs::path& folder) {
  const auto has = [&](const char* name) { return std::ranges::count(files, folder / name) > 0; };
  // Repositories also hold adapters, and the same weights again for other programs.
  const bool is_sharded = !has("model.safetensors");
  std::vector<fs::path> chosen;
  std::ranges::copy_if(files, std::back_inserter(chosen), [&](const fs::path& file) {
    if (file != folder / file.filename() || file.extension() != ".safetensors") return false;
    return is_sharded ? file.stem().native().starts_with("model") : file.stem() == "model";
  });
  if (chosen.empty() || !has("config.json")) return {};
  std::ranges::sort(chosen);
  for (const char* name : kSideFiles) {
    if (has(name)) chosen.push_back(folder / name);
  }
  return chosen;
}

std::vector<fs::path> select_gguf(std::span<const fs::path> files, std::string_view quant,
                                  bool with_projector) {
  const std::optional<fs::path> model = loaders::choose_model(files, quant);
  if (!model) return {};
  std::vector<fs::path> chosen = parts_of_gguf(*model);
  const std::optional<fs::path> projector = loaders::choose_projector(files);
  if (projector && with_projector) chosen.insert(chosen.begin(), *projector);
  return chosen;
}

std::vector<fs::path> parts_of_gguf(const fs::path& file) {
  const auto split = loaders::SplitName::parse(file.filename().native());
  if (!split) return {file};
  std::vector<fs::path> parts;
  for (int part = split->count; part >= 1; --part) {
    parts.push_back(file.parent_path() / split->name_of_part(part));
  }
  return parts;
}

}  // namespace vlm::cli
