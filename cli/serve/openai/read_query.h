#pragma once

#include <string_view>

#include "cli/serve/openai/query.h"

namespace vlm::cli::serve {

/// Lays a request's body over `defaults`. A field that would have no effect is refused.
Query read_query(Endpoint endpoint, std::string_view json, const Query& defaults);

}  // namespace vlm::cli::serve
