#pragma once

#include "cli/options.h"

namespace vlm::cli {

/// Answers the options' prompt about their images.
void answer_question(const Options& options);

}  // namespace vlm::cli
