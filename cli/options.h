#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/flags/generation_flags.h"
#include "cli/model.h"

namespace vlm::cli {

/// What vlm-run's command line asks for.
struct Options : ModelOptions, GenerationOptions {
  std::vector<std::string> images;
  std::optional<std::string> prompt;  ///< Absent in a chat.
  std::optional<std::string> system;
  std::string json_schema;  ///< Empty if there is none.

  std::string folder;
  std::string output;
  bool captions = false;

  bool json = false;

  bool has_images() const { return !images.empty() || !folder.empty(); }
};

/// Also reads a prompt that is in a file or on standard input. Returns nothing after answering
/// --help or --version. `arguments` lacks the program's name.
std::optional<Options> parse_options(std::span<char* const> arguments);

}  // namespace vlm::cli
