#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// This folder alone looks below the public header, at loaders/store/, so that it writes the very
// layout and the very files that the library will look for.
namespace vlm::cli {

/// Whether `model` reads as OWNER/REPO[:QUANT], and not as the path of a missing file.
bool is_hub_name(std::string_view model);

/// Whether `model` is such a name, and `path` lies in its part of the cache.
bool is_in_hub_cache(std::string_view model, const std::filesystem::path& path);

struct DownloadOptions {
  bool offline;    ///< Fail and say so, in place of using the network.
  bool projector;  ///< With a GGUF file, also fetch its vision file.
};

/// Fetches whatever the cache lacks of what the library needs to load `model`.
void download_model(const std::string& model, const DownloadOptions& options);

}  // namespace vlm::cli
