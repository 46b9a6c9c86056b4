#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "cli/model.h"
#include "cli/serve/access.h"
#include "cli/serve/images.h"
#include "cli/serve/openai/query.h"

namespace vlm::cli::serve {

/// What vlm-serve's command line asks for.
struct ServerOptions {
  ModelOptions model;
  std::string alias;  ///< The model's name in replies.
  Query defaults;

  std::string host = "127.0.0.1";
  std::int32_t port = 8080;
  AccessOptions access;
  ImageOptions images;

  std::int32_t most_queued = 64;
  std::int32_t request_mebibytes = 64;
  std::int32_t ping_seconds = 15;
};

/// Returns nothing after answering --help or --version. `arguments` lacks the program's name.
std::optional<ServerOptions> parse_server_options(std::span<char* const> arguments);

}  // namespace vlm::cli::serve
