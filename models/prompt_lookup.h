#pragma once

#include <memory>

#include "models/drafter.h"

namespace vlm::models {

/// The drafter that needs no weights. It finds where the last few tokens came before, in the prompt
/// or the answer, and guesses that what followed them there follows again.
std::unique_ptr<Drafter> make_prompt_lookup();

}  // namespace vlm::models
