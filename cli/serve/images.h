#pragma once

#include <cstdint>
#include <filesystem>

#include "cli/serve/http/exchange.h"
#include "cli/serve/openai/query.h"

namespace vlm::cli::serve {

/// Where images may come from, beside the request itself.
struct ImageOptions {
  bool fetches = false;
  std::int32_t fetch_seconds = 20;  ///< For all of a request's images.
  std::filesystem::path folder;     ///< Canonical. Empty: no file is read.
};

/// Replaces each image's URL with its bytes.
void load_images(Query& query, const ImageOptions& options, Exchange& exchange);

}  // namespace vlm::cli::serve
