#include "cli/folder/fingerprint.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "cli/folder/content_hash.h"
#include "cli/support/digest.h"
#include "cli/support/progress_bar.h"

namespace vlm::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kPartDigits = 8;
constexpr std::array kCheckpointTypes{".jinja", ".json", ".model", ".safetensors"};

/// A GGUF file with its other parts, or a checkpoint's weights, settings and tokenizer.
std::vector<fs::path> files_of(const fs::path& model) {
  const bool is_folder = fs::is_directory(model);
  const bool is_checkpoint = is_folder || model.extension() == ".safetensors";
  const std::size_t split_at = model.filename().native().rfind("-00001-of-");
  if (!is_checkpoint && split_at == std::string::npos) return {model};

  const std::string stem = model.filename().native().substr(0, split_at) + "-0";
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(is_folder ? model : model.parent_path())) {
    const fs::path type = file.extension();
    if (is_checkpoint ? std::ranges::count(kCheckpointTypes, type) > 0
                      : type == ".gguf" && file.filename().native().starts_with(stem)) {
      files.push_back(file);
    }
  }
  std::ranges::sort(files);
  return files;
}

Digest digest_model(const vlm_model_files& model) {
  std::vector<fs::path> files = files_of(fs::absolute(model.model));
  if (*model.mmproj != '\0') files.emplace_back(model.mmproj);
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  for (const fs::path& file : files) total += fs::file_size(file);
  ProgressBar bar("Hashing the model", ProgressBar::Unit::Bytes, done, total);
  const auto on_read = [&](std::size_t bytes) { bar.update(done = std::min(done + bytes, total)); };
  Digest digest;
  for (const fs::path& file : files) digest.add(hash_content(File(file, O_RDONLY), on_read));
  return digest;
}

/// With the length first, text cannot slip from one field to the next unnoticed.
std::string delimited(std::string_view text) { return fmt::format("{}:{}", text.size(), text); }

Digest digest_prompts(const Options& options) {
  Digest digest;
  digest.add(delimited(*options.prompt));
  if (options.system) digest.add(delimited(*options.system));
  return digest;
}

Digest digest_settings(const vlm_engine_info& info, const Options& options) {
  Digest digest;
  const auto add = [&](auto... values) { (digest.add(fmt::format("{} ", values)), ...); };
  const auto or_default = [](auto value, auto fallback) {
    return value == VLM_MODEL_DEFAULT ? fallback : value;
  };
  const Request& request = options.request;
  // With a schema only finished answers are kept, so a later run may give the others more room.
  if (options.json_schema.empty()) add(info.context, request.max_tokens);
  add(static_cast<int>(info.cache_format), static_cast<int>(options.engine.precision),
      options.engine.vision_blocks);
  add(request.raw, request.max_slices, request.seed, request.ignore_eos, request.top_logprobs);
  add(request.downsample, static_cast<int>(request.thinking), request.reasoning_budget,
      delimited(options.reasoning_effort));
  add(or_default(request.temperature, info.temperature), or_default(request.top_k, info.top_k),
      or_default(request.top_p, info.top_p), or_default(request.min_p, info.min_p),
      or_default(request.repeat_penalty, info.repeat_penalty));
  add(request.presence_penalty, request.frequency_penalty, delimited(options.json_schema));
  for (const std::string& stop : options.stop) add(delimited(stop));
  return digest;
}

}  // namespace

std::string make_fingerprint(const vlm_engine_info& info, const Options& options) {
  return fmt::format("{0:.{3}}-{1:.{3}}-{2:.{3}}", digest_model(info.files).hex(),
                     digest_prompts(options).hex(), digest_settings(info, options).hex(),
                     kPartDigits);
}

std::string_view describe_difference(std::string_view ours, std::string_view theirs) {
  constexpr std::array kParts{"another model", "another prompt", "other settings"};
  const std::size_t agreed = std::ranges::mismatch(ours, theirs).in1 - ours.begin();
  return kParts.at(agreed / (kPartDigits + 1));
}

}  // namespace vlm::cli
