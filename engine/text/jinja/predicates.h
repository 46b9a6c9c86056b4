#pragma once

#include <string_view>

#include "engine/text/jinja/arguments.h"

namespace vlm::text::jinja {

/// What Jinja calls a test: `subject is name(arguments)`.
bool apply_predicate(std::string_view name, const Value& subject, const Arguments& arguments);

}  // namespace vlm::text::jinja
