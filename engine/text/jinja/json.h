#pragma once

#include <string_view>

#include "engine/text/jinja/value.h"

namespace vlm::text::jinja {

/// As Python's json.loads(). Every string is a user's. Throws InvalidArgument, with `what` as the
/// subject of the message.
Value from_json(std::string_view json, std::string_view what);

bool is_json(std::string_view text);

/// `value[key]`, or Undefined if `value` is no dict or lacks it.
Value member(const Value& value, std::string_view key);

}  // namespace vlm::text::jinja
