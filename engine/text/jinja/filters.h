#pragma once

#include <string_view>

#include "engine/text/jinja/arguments.h"

namespace vlm::text::jinja {

/// `subject | name(arguments)`
Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments);

/// One of the filters that go through a sequence's items, or null.
Operation find_sequence_filter(std::string_view name);

}  // namespace vlm::text::jinja
