#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/input/picture.h"
#include "cli/options.h"
#include "vlm/vlm.hpp"

namespace vlm::cli {

struct Turn {
  const char* role;
  std::vector<Picture> pictures;  ///< They come before the text.
  std::string text;
};

/// Answers the last of `turns`, under the options' system prompt and settings. Ctrl-C cancels it.
Result generate(const Engine& engine, const Options& options, std::span<const Turn> turns,
                const Callbacks& callbacks = {});

/// The pages of every --image.
std::vector<Picture> load_pictures(std::span<const std::string> sources);

}  // namespace vlm::cli
