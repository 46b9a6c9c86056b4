#include "cli/inspect/options.h"

#include <CLI/CLI.hpp>
#include <map>

#include "cli/support/failure.h"

namespace vlm::inspect {
namespace {

constexpr std::string_view kHelp = R"(Explains a model without running it.

Usage: vlm-inspect MODEL [FLAGS]

MODEL is a GGUF file, a checkpoint folder, or an Ollama or Hugging Face name
that is on this machine. Nothing is downloaded.

Examples:
  vlm-inspect model.gguf
  vlm-inspect ./Qwen2-7B-GPTQ -c 32768 --cache-format int8    # will it fit?
  vlm-inspect minicpm-v --bandwidth 90       # its speed on another machine
  vlm-inspect model.gguf --tensors --json | jq '.tensors[].type'

Flags:
  --mmproj FILE           The vision file (default: the one beside the model)
  -c, --context N         The tokens to allow memory for (default: 8192, or the
                          model's limit if that is less; 0: the model's limit)
  --cache-format FORMAT   f16 (default), int8, int8-hadamard or f32
  -t, --threads N         Measure bandwidth with these (default: one a core)
  --bandwidth GB/S        Assume this memory bandwidth, and measure nothing
  --metadata              Also list the GGUF's keys, or config.json
  --tensors               Also list every tensor
  --json                  Print one JSON object instead
  -h, --help, --version

The exit status is 0 if the model was described, even if it cannot run; 1 if its
files cannot be read; and 2 for bad usage.
)";

}  // namespace

std::optional<Options> parse_options(int count, const char* const* arguments) {
  const std::map<std::string, vlm_cache_format> cache_formats{
      {"f16", VLM_CACHE_F16},
      {"f32", VLM_CACHE_F32},
      {"int8", VLM_CACHE_INT8},
      {"int8-hadamard", VLM_CACHE_INT8_HADAMARD}};
  Options options;
  CLI::App app;
  app.set_version_flag("--version", fmt::format("vlm-inspect {}", vlm_version()));
  app.add_option("MODEL,-m,--model", options.model)->required();
  app.add_option("--mmproj", options.mmproj);
  app.add_option("-c,--context,--ctx-size", options.context)->check(CLI::Range(0, INT32_MAX));
  app.add_option("--cache-format", options.cache_name)->check(CLI::IsMember(cache_formats));
  app.add_option("-t,--threads", options.threads)->check(CLI::Range(0, 1024));
  app.add_option("--bandwidth", options.bandwidth);
  app.add_flag("--metadata", options.metadata);
  app.add_flag("--tensors", options.tensors);
  app.add_flag("--json", options.json);
  try {
    app.parse(count, arguments);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", kHelp);
    return std::nullopt;
  } catch (const CLI::CallForVersion& version) {
    fmt::print("{}\n", version.what());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw cli::UsageError(error.what());
  }
  if (const double bandwidth = options.bandwidth.value_or(1); !(bandwidth > 0 && bandwidth < 1e6)) {
    throw cli::UsageError("--bandwidth is in GB/s, above 0 and below a million");
  }
  options.cache_format = cache_formats.at(options.cache_name);
  return options;
}

}  // namespace vlm::inspect
