#pragma once

#include <string_view>

#include "engine/schema/grammar.h"

namespace vlm::engine::schema {

/// Refuses, with the place, a schema that is malformed, has a keyword that is not enforced, is past
/// a limit, or that nothing satisfies.
Grammar compile(std::string_view json_schema);

}  // namespace vlm::engine::schema
