#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/input/picture.h"
#include "cli/options.h"
#include "vlm/vlm.hpp"

namespace vlm::cli {

struct Turn {
  const char* role;
  std::vector<Picture> pictures;  ///< They come before the text.
  std::string text;
  std::string reasoning;
};

/// Refuses a model that cannot see, if the options hold any picture.
Engine load_model(const Options& options);

/// Answers the last of `turns`, under the options' system prompt and settings. Ctrl-C cancels it.
Result generate(const Engine& engine, const Options& options, std::span<const Turn> turns,
                const Callbacks& callbacks = {});

/// Whether the model ended before it came from its reasoning to an answer.
inline bool only_thought(const Result& result) {
  return result.text().empty() && !result.reasoning().empty();
}

/// What to tell a user whom that has left with nothing.
inline constexpr std::string_view kThinkingAdvice =
    "raise -n, or shorten the thinking with --reasoning-budget";

/// The pages of every --image.
std::vector<Picture> load_pictures(std::span<const std::string> sources);

}  // namespace vlm::cli
