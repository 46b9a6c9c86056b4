#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vlm/vlm.hpp"

namespace vlm::cli::serve {

struct ScoredToken {
  vlm_logprob chosen;
  std::vector<vlm_logprob> likeliest;
};

/// What one choice has added since it was last looked at.
struct Delta {
  std::string text;
  std::string reasoning;
  std::vector<ScoredToken> tokens;  ///< Those of `text`, if logprobs were asked for.
  std::optional<Result> result;     ///< If the choice has ended.
};

}  // namespace vlm::cli::serve
