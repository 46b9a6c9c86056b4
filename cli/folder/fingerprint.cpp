#include "cli/folder/fingerprint.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "cli/hub/selection.h"
#include "cli/support/digest.h"

namespace vlm::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kPartDigits = 8;
constexpr int kSampledBlocks = 1024;

std::vector<fs::path> files_of_model(const vlm_model_files& model) {
  const fs::path path = fs::absolute(model.model);
  const bool is_folder = fs::is_directory(path);
  std::vector<fs::path> files;
  if (is_folder || path.extension() == ".safetensors") {
    const fs::path folder = is_folder ? path : path.parent_path();
    files = select_checkpoint(std::vector<fs::path>(fs::directory_iterator(folder), {}), folder);
  }
  if (!is_folder) std::ranges::copy(parts_of_gguf(path), std::back_inserter(files));
  if (*model.mmproj != '\0') files.emplace_back(model.mmproj);
  return files;
}

Digest digest_model(const vlm_model_files& model) {
  Digest digest;
  for (const fs::path& file : files_of_model(model)) {
    digest.add_samples(File(file, O_RDONLY), kSampledBlocks);
  }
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
  add(info.context, static_cast<int>(info.cache_format), static_cast<int>(options.engine.precision),
      options.engine.vision_blocks);
  add(request.raw, request.max_slices, request.max_tokens, request.seed, request.ignore_eos,
      request.top_logprobs);
  add(or_default(request.temperature, info.temperature), or_default(request.top_k, info.top_k),
      or_default(request.top_p, info.top_p), or_default(request.min_p, info.min_p),
      or_default(request.repeat_penalty, info.repeat_penalty));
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
