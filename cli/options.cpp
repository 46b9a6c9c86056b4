#include "cli/options.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <random>
#include <sstream>

#include "cli/flags/model_flags.h"
#include "cli/help.h"
#include "cli/input/prompt_file.h"
#include "cli/support/failure.h"
#include "cli/support/http.h"

namespace vlm::cli {
namespace {

/// The files that hold options' text. "-" is standard input.
struct TextFiles {
  std::string prompt;
  std::string system;
  std::string json_schema;
};

/// llama.cpp takes several images as one list with commas.
std::vector<std::string> split_image_lists(const std::vector<std::string>& values) {
  std::vector<std::string> images;
  for (const std::string& value : values) {
    std::error_code error;
    const bool is_one = is_http_url(value) || std::filesystem::exists(value, error);
    std::istringstream list(value);
    for (std::string item; std::getline(list, item, is_one ? '\0' : ',');) images.push_back(item);
  }
  return images;
}

void add_message_flags(Flags& flags, Options& options, TextFiles& files) {
  flags.add_list("--image", options.images, true);
  flags.add_value("-p,--prompt", [&](const auto&, const auto& text) { options.prompt = text; });
  flags.add_name("-f,--file", files.prompt);
  flags.add_value("--system,--system-prompt",
                  [&](const auto&, const auto& text) { options.system = text; });
  flags.add_name("--system-file,--system-prompt-file", files.system);
  flags.add_switch("--raw", options.request.raw);
  flags.excludes("--file", "--prompt");
  flags.excludes("--system-file", "--system");
  flags.excludes("--raw", "--system");
  flags.excludes("--raw", "--system-file");
}

void add_output_flags(Flags& flags, Options& options, TextFiles& files) {
  flags.add_value("-s,--seed", [&](const auto& flag, const auto& text) {
    options.request.seed = text == "-1" ? std::random_device()()
                                        : parse_number<std::uint64_t>(flag, text, 0, UINT64_MAX);
  });
  flags.add_name("-j,--json-schema", options.json_schema);
  flags.add_name("--json-schema-file", files.json_schema);
  flags.add_switch("--json", options.json);
  flags.add_count("--top-logprobs", options.request.top_logprobs, 0);
  flags.add_name("--images", options.folder);
  flags.add_name("--output", options.output);
  flags.add_switch("--captions", options.captions);
  flags.excludes("--json-schema-file", "--json-schema");
  flags.excludes("--images", "--image");
  flags.needs("--images", "--output");
  flags.needs("--output", "--images");
  flags.needs("--captions", "--images");
}

/// People give --json-schema a file's name as readily as a schema, and no schema looks like one.
void find_schema_file(Options& options, TextFiles& files) {
  std::error_code error;
  const std::string& schema = options.json_schema;
  const bool is_name = schema.find('{') == std::string::npos &&
                       (schema.ends_with(".json") || std::filesystem::exists(schema, error));
  if (is_name) files.json_schema = schema;
}

void read_texts(Options& options, TextFiles& files) {
  const bool unprompted = !options.prompt && files.prompt.empty();
  const bool is_chat = unprompted && isatty(STDIN_FILENO) != 0;
  if (is_chat && (options.json || options.request.raw || !options.folder.empty())) {
    misuse("--json, --raw and --images need a --prompt");
  }
  if (options.request.top_logprobs > 0 && !options.json && options.folder.empty()) {
    misuse("--top-logprobs needs --json or --images");
  }
  if (unprompted && !is_chat) files.prompt = "-";
  const int text_readers =
      (is_chat || files.prompt == "-") + (files.system == "-") + (files.json_schema == "-");
  if (text_readers + std::ranges::count(options.images, "-") > 1) {
    misuse("standard input can be read only once: give the question with --prompt");
  }

  if (!files.system.empty()) options.system = read_prompt_file(files.system);
  if (!files.prompt.empty()) options.prompt = read_prompt_file(files.prompt, options.request.raw);
  if (options.prompt == "" && (unprompted || !options.has_images())) {
    misuse("there is no question: give one with --prompt, or on standard input");
  }
  if (!files.json_schema.empty()) {
    options.json_schema = read_prompt_file(files.json_schema);
    if (options.json_schema.empty()) misuse("the schema in {} is empty", files.json_schema);
  }
}

}  // namespace

std::optional<Options> parse_options(std::span<char* const> arguments) {
  Options options;
  TextFiles files;
  Flags flags(fmt::format(kHelp, kModelHelp, kGenerationHelp),
              "give a question as --prompt \"IN QUOTES\"");
  add_model_flags(flags, options);
  add_message_flags(flags, options, files);
  add_generation_flags(flags, options);
  add_output_flags(flags, options, files);
  flags.add_final_step([&] {
    options.images = split_image_lists(options.images);
    find_schema_file(options, files);
    read_texts(options, files);
  });
  if (!flags.parse(arguments)) return std::nullopt;
  return options;
}

}  // namespace vlm::cli
