#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "vlm/vlm.hpp"

namespace vlm::cli {

/// What the command line asks for.
struct Options {
  std::string model = "HuggingFaceTB/SmolVLM-256M-Instruct";
  std::string mmproj;
  bool offline = false;
  EngineOptions engine;  ///< Its numbers only: the pointers are left unset.

  std::vector<std::string> images;
  std::optional<std::string> prompt;  ///< Absent in a chat.
  std::optional<std::string> system;
  std::vector<std::string> stop;
  std::string reasoning_effort;
  Request request;  ///< Likewise.

  std::string folder;
  std::string output;
  bool captions = false;

  bool json = false;
  bool verbose = false;
};

/// Also reads a prompt that is in a file or on standard input. Returns nothing after answering
/// --help or --version. `arguments` lacks the program's name.
std::optional<Options> parse_options(std::span<char* const> arguments);

}  // namespace vlm::cli
