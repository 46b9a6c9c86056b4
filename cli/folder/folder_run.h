#pragma once

#include "cli/options.h"

namespace vlm::cli {

/// Answers the prompt about each page in the folder that the output has no answer for. If some
/// fail, it does the rest and then throws.
void answer_folder(const Options& options);

}  // namespace vlm::cli
