#pragma once

#include <optional>
#include <string_view>

#include "engine/text/jinja/arguments.h"

namespace vlm::text::jinja {

/// The method of a string or dict with this name, bound to `object`.
std::optional<Value> find_method(const Value& object, std::string_view name);

}  // namespace vlm::text::jinja
