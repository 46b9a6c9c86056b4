#include "cli/flags/model_flags.h"

#include <filesystem>
#include <memory>

namespace vlm::cli {
namespace {

constexpr int kMostThreads = 1024;
constexpr int kMostDraftTokens = 32;

void add_hub_flags(Flags& flags, std::string& model) {
  const auto file = std::make_shared<std::string>();
  flags.add_name("--hf-repo", model);
  flags.add_name("--hf-file", *file);
  flags.excludes("--hf-repo", "--model");
  flags.needs("--hf-file", "--hf-repo");
  flags.add_final_step([&model, file] {
    if (file->empty()) return;
    // A quantization is matched against the end of a file's name, so the whole name serves as one.
    const std::string stem = std::filesystem::path(*file).stem();
    model += ":" + stem.substr(0, stem.rfind("-00001-of-"));
  });
}

}  // namespace

void add_model_flags(Flags& flags, ModelOptions& options) {
  flags.add_name("-m,--model", options.model);
  add_hub_flags(flags, options.model);
  flags.add_name("--mmproj", options.mmproj);
  flags.add_switch("--offline", options.offline);
  flags.add_switch("-v,--verbose", options.verbose);
  flags.add_name("--draft,--model-draft,--spec-draft-model", options.draft);

  EngineOptions& engine = options.engine;
  flags.add_count("-t,--threads", engine.threads, 0, kMostThreads);
  flags.add_count("-c,--context,--ctx-size", engine.context, 0);
  flags.add_count("--draft-tokens,--draft-max,--spec-draft-n-max", engine.draft_tokens, 0,
                  kMostDraftTokens);
  flags.add_count("--vision-blocks", engine.vision_blocks, 1);
  flags.add_choice("--precision", engine.precision,
                   {{"fast", VLM_PRECISION_FAST}, {"exact", VLM_PRECISION_EXACT}});
  flags.add_choice("--cache-format", engine.cache_format,
                   {{"f32", VLM_CACHE_F32},
                    {"f16", VLM_CACHE_F16},
                    {"int8", VLM_CACHE_INT8},
                    {"int8-hadamard", VLM_CACHE_INT8_HADAMARD}});

  flags.add_ignored("--gpu-layers,--n-gpu-layers", 1, 1, "everything runs on the CPU");
  flags.add_ignored("--jinja", 0, 0, "the model's own template is always used");
  flags.add_ignored("--flash-attn", 0, 1, "attention is always tiled");
  flags.add_ignored("--threads-batch", 1, 1, "--threads applies to every phase");
}

}  // namespace vlm::cli
