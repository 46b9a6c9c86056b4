#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/flags/flags.h"
#include "vlm/vlm.hpp"

namespace vlm::cli {

struct GenerationOptions {
  Request request;  ///< Its numbers only: the pointers are left unset.
  std::vector<std::string> stop;
  std::string reasoning_effort;
};

inline constexpr std::string_view kGenerationHelp =
    R"(Generation (sampling defaults to the model's settings, or else is greedy):
  -n, --max-tokens N      The most tokens; -1 fills the context (default: 2048)
  --temp T                Temperature; 0 is greedy
  --top-k N               Sample from the N likeliest tokens; 0 is off
  --top-p P               ... from the likeliest that add up to P; 1 is off
  --min-p P               ... from those P times as likely as the best; 0 is off
  --repeat-penalty X      Penalize tokens that the answer has used; 1 is off
  --presence-penalty X    ... by taking X from their logits; 0 is off
  --frequency-penalty X   ... by taking X for each use; 0 is off
  --stop TEXT             End the answer before this text (repeats)
  --ignore-eos            Go on past an end token

Thinking:
  --thinking on|off|auto  Where the model has a switch (default: auto, its own way)
  --reasoning-effort L    A level that the model has, such as low, high or max
  --reasoning-budget N    Make the model answer after N tokens of reasoning

Detail:
  --max-slices N          Cut an image into at most N slices; fewer is faster
  --downsample 4x|16x     MiniCPM-V 4.6 and 4.7: 4x sees finer, in more tokens
)";

/// Those of kGenerationHelp.
void add_generation_flags(Flags& flags, GenerationOptions& options);

}  // namespace vlm::cli
