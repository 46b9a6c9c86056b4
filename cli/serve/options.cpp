#include "cli/serve/options.h"

#include <cstdlib>
#include <filesystem>

#include "cli/flags/generation_flags.h"
#include "cli/flags/model_flags.h"
#include "cli/serve/http/server.h"

namespace vlm::cli::serve {
namespace {

constexpr std::string_view kHelp = R"(Serves a vision-language model over OpenAI's HTTP API.

Usage: vlm-serve [-m MODEL] [--host HOST] [--port PORT] [FLAGS]

Give a client the base URL http://127.0.0.1:8080/v1, or chat at http://127.0.0.1:8080.

{}  -a, --alias NAME        Its name in replies (default: that of --model)

Access (with none of these, only programs and pages on this machine get in):
  --host HOST             The address to listen on (default: 127.0.0.1)
  --port PORT             0 takes any that is free (default: 8080)
  --api-key KEY           Require this bearer token (repeats; default: $VLM_API_KEY)
  --allow-host NAME       Answer to this Host name too, or * for any (repeats)
  --allow-origin ORIGIN   Let pages from this origin call, or * for any (repeats)
  --fetch-images          Fetch images' http(s) URLs, from wherever they point
  --fetch-timeout S       The seconds for one request's fetching (default: 20)
  --media-path FOLDER     Read images' file:// URLs from within this folder

Load:
  -np, --parallel N       Answers that run in one batch (default: 8)
  --max-queue N           Answers that may wait; more get status 503 (default: 64)
  --max-request-size MIB  The largest request, with its images (default: 64)
  --cache-ram MIB         Memory for images and prompts seen before (default: 1024)
  --sse-ping-interval S   The longest that a stream stays silent (default: 15)

These are for a request that does not choose otherwise:
  -s, --seed N            The same seed repeats an answer (default: -1, a new one each time)

{}
Other:
  -v, --verbose           A line on standard error for each request
  -h, --help, --version

Exit status: 0 after SIGINT or SIGTERM, 1 for a failure, 2 for bad usage.
)";

void add_number(Flags& flags, const std::string& names, std::int32_t& target, int least, int most) {
  flags.add_value(names, [&target, least, most](const auto& flag, const auto& text) {
    target = parse_number(flag, text, least, most);
  });
}

void add_access_flags(Flags& flags, ServerOptions& options) {
  flags.add_name("--host", options.host);
  add_number(flags, "--port", options.port, 0, UINT16_MAX);
  flags.add_list("--api-key", options.access.keys);
  flags.add_list("--allow-host", options.access.hosts);
  flags.add_list("--allow-origin", options.access.origins);
  flags.add_final_step([&access = options.access] {
    for (const std::string& origin : access.origins) {
      if (origin == "*" || origin == "null" || origin.find("://") != std::string::npos) continue;
      misuse("--allow-origin takes a scheme too, as in https://{}", origin);
    }
    const char* key = std::getenv("VLM_API_KEY");
    if (key == nullptr || !access.keys.empty()) return;
    if (*key == '\0') misuse("VLM_API_KEY is empty: give it a key, or unset it");
    access.keys.emplace_back(key);
  });
}

void add_image_flags(Flags& flags, ImageOptions& images) {
  flags.add_switch("--fetch-images", images.fetches);
  add_number(flags, "--fetch-timeout", images.fetch_seconds, 1, 600);
  flags.needs("--fetch-timeout", "--fetch-images");
  flags.add_value("--media-path", [&images](const auto& flag, const auto& text) {
    std::error_code error;
    images.folder = std::filesystem::canonical(text, error);
    if (!is_directory(images.folder, error)) misuse("{} takes a folder, not '{}'", flag, text);
  });
}

void add_load_flags(Flags& flags, ServerOptions& options) {
  EngineOptions& engine = options.model.engine;
  add_number(flags, "--parallel", engine.max_batch, 1, 256);
  add_number(flags, "--max-queue", options.most_queued, 0, 1024);
  add_number(flags, "--max-request-size", options.request_mebibytes, 1, 1024);
  add_number(flags, "--sse-ping-interval", options.ping_seconds, 1, kIdleSeconds / 2);
  flags.add_value("--cache-ram", [&engine](const auto& flag, const auto& text) {
    engine.cache_bytes = parse_number<std::uint64_t>(flag, text, 0, UINT32_MAX) << 20;
  });
}

/// Clients need not learn where a model's files are kept.
std::string public_name(const std::string& model) {
  std::error_code error;
  if (!std::filesystem::exists(model, error)) return model;
  std::filesystem::path path = std::filesystem::absolute(model).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return path.extension() == ".gguf" ? path.stem() : path.filename();
}

}  // namespace

std::optional<ServerOptions> parse_server_options(std::span<char* const> arguments) {
  ServerOptions options;
  GenerationOptions generation;
  Flags flags(fmt::format(kHelp, kModelHelp, kGenerationHelp), "give a model as --model MODEL");
  add_model_flags(flags, options.model);
  flags.add_name("-a,--alias,--served-model-name", options.alias);
  add_generation_flags(flags, generation);
  generation.request.seed = kDrawnSeed;
  flags.add_value("-s,--seed",
                  [&seed = generation.request.seed](const auto& flag, const auto& text) {
                    if (text != "-1")
                      seed = parse_number<std::uint64_t>(flag, text, 0, kDrawnSeed - 1);
                  });
  add_access_flags(flags, options);
  add_image_flags(flags, options.images);
  add_load_flags(flags, options);
  if (!flags.parse(arguments)) return std::nullopt;

  options.access.hosts.push_back(options.host);
  if (options.alias.empty()) options.alias = public_name(options.model.model);
  options.defaults.settings = generation.request;
  options.defaults.stop = generation.stop;
  if (!generation.reasoning_effort.empty()) {
    options.defaults.reasoning_effort = generation.reasoning_effort;
  }
  return options;
}

}  // namespace vlm::cli::serve
