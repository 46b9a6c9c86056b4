#include "loaders/store/hub_files.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "base/error.h"
#include "loaders/folder.h"
#include "loaders/gguf/split.h"
#include "loaders/json.h"
#include "loaders/safetensors/shards.h"
#include "loaders/store/gguf_choice.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 13> kSideFiles{
    "chat_template.jinja",     "chat_template.json",   "config.json",
    "generation_config.json",  "hf_quant_config.json", "preprocessor_config.json",
    "processor_config.json",   "quant_config.json",    "quantize_config.json",
    "special_tokens_map.json", "tiktoken.model",       "tokenizer.json",
    "tokenizer_config.json"};

std::vector<fs::path> parts_of(const fs::path& gguf) {
  const auto split = SplitName::parse(gguf.filename().native());
  if (!split) return {gguf};
  std::vector<fs::path> parts;
  for (int part = 1; part <= split->count; ++part) {
    parts.push_back(gguf.parent_path() / split->name_of_part(part));
  }
  return parts;
}

/// Nothing if the repository has no such checkpoint.
std::vector<std::string> checkpoint_files(std::span<const std::string> listing) {
  const auto has = [&](std::string_view file) { return std::ranges::count(listing, file) > 0; };
  std::string_view single = has(kSingleSafetensors) ? kSingleSafetensors : "";
  if (single.empty() && !has(kSafetensorsIndex)) {
    if (std::ranges::count_if(listing, is_autogptq_name) != 1) return {};
    single = *std::ranges::find_if(listing, is_autogptq_name);
  }
  if (!has("config.json")) return {};
  std::vector<std::string> files;
  std::ranges::copy_if(listing, std::back_inserter(files), [&](const std::string& file) {
    if (std::ranges::count(kSideFiles, file) > 0) return true;
    if (!single.empty()) return file == single;
    const bool is_shard = file.starts_with("model") && file.ends_with(".safetensors");
    return file == kSafetensorsIndex || (is_shard && file.find('/') == std::string::npos);
  });
  return files;
}

/// The drafter that comes with a checkpoint is one itself, in a folder.
void add_drafter_files(std::span<const std::string> listing, std::vector<std::string>& files) {
  const std::string folder = "dspark/";
  std::vector<std::string> inner;
  for (const std::string& file : listing) {
    if (file.starts_with(folder)) inner.push_back(file.substr(folder.size()));
  }
  for (const std::string& file : checkpoint_files(inner)) files.push_back(folder + file);
}

/// Other programs fetch only what they need, such as the tokenizer.
bool holds_whole_checkpoint(const fs::path& snapshot) {
  const auto has = [&](const fs::path& file) { return is_present(snapshot / file); };
  if (!has("config.json") || !has("tokenizer_config.json")) return false;
  if (!has("tokenizer.json") && !has("tiktoken.model")) return false;
  const std::set<fs::path> shards = find_shards(snapshot, {});
  if (shards.empty() || !std::ranges::all_of(shards, has)) return false;
  return has("preprocessor_config.json") || has("processor_config.json") ||
         !read_json(snapshot / "config.json").contains("vision_config");
}

}  // namespace

std::vector<std::string> choose_hub_files(std::span<const std::string> listing,
                                          const HubName& name) {
  if (name.quant.empty()) {
    if (std::vector<std::string> files = checkpoint_files(listing); !files.empty()) {
      add_drafter_files(listing, files);
      return files;
    }
  }
  std::vector<fs::path> ggufs;
  std::ranges::copy_if(listing, std::back_inserter(ggufs),
                       [](const std::string& file) { return file.ends_with(".gguf"); });
  if (ggufs.empty()) {
    fail(ErrorCode::Unsupported, "{} has no GGUF{}; name a repository that has", name.repository,
         name.quant.empty() ? " and no safetensors checkpoint" : " to choose a quantization from");
  }
  const std::optional<fs::path> model = choose_model(ggufs, name.quant);
  if (!model) {
    fail(ErrorCode::InvalidArgument, "{} has no model named for {:?}; choose from {}",
         name.repository, name.quant,
         comma_list(ggufs, [](const fs::path& file) { return quote(file.stem().native()); }));
  }
  const std::vector<fs::path> parts = parts_of(*model);
  std::vector<std::string> files(parts.begin(), parts.end());
  if (const auto projector = choose_projector(ggufs)) files.push_back(*projector);
  return files;
}

std::optional<ModelLocation> find_in_hub_cache(const HubName& name) {
  const std::optional<fs::path> snapshot = find_hub_snapshot(name.repository);
  if (!snapshot) return std::nullopt;
  if (name.quant.empty() && holds_whole_checkpoint(*snapshot)) return ModelLocation{*snapshot};

  // Repositories keep the parts of a large quantization in a folder of its own.
  std::vector<fs::path> ggufs = list_folder(*snapshot, ".gguf");
  for (const fs::path& entry : list_folder(*snapshot)) {
    std::ranges::move(list_folder(entry, ".gguf"), std::back_inserter(ggufs));
  }
  const std::optional<fs::path> model = choose_model(ggufs, name.quant);
  if (!model || !std::ranges::all_of(parts_of(*model), is_present)) return std::nullopt;
  return ModelLocation{*model, choose_projector(ggufs).value_or("")};
}

}  // namespace vlm::loaders
