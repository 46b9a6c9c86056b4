#pragma once

#include "cli/serve/openai/field.h"
#include "cli/serve/openai/query.h"

namespace vlm::cli::serve {

/// Gives `query` its one prompt. The images' "detail" may also set its limit on slices.
void read_messages(const Field& messages, Query& query);

}  // namespace vlm::cli::serve
