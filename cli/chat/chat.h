#pragma once

#include "cli/options.h"

namespace vlm::cli {

/// Converses on the terminal until the end of input. The options' images join the first message.
void chat(const Options& options);

}  // namespace vlm::cli
