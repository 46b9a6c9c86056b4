#pragma once

#include <string>

// This folder alone looks below the public header, at loaders/store/, so that it writes the very
// layout and the very files that the library will look for.
namespace vlm::cli {

struct DownloadOptions {
  bool offline = false;          ///< Fail and say so, in place of using the network.
  bool needs_projector = false;  ///< A cached GGUF file is not enough without its vision file.
};

/// If `model` is a Hugging Face name that is not all on this machine, fetches the rest.
void download_if_missing(const std::string& model, const DownloadOptions& options);

}  // namespace vlm::cli
