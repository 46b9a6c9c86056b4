#pragma once

#include <string_view>

#include "engine/text/jinja/value.h"

namespace vlm::text::jinja {

/// One of + - * / // % ~
Value apply_arithmetic(std::string_view symbol, const Value& left, const Value& right);
/// One of == != < <= > >= in, or "not in".
bool apply_comparison(std::string_view symbol, const Value& left, const Value& right);

/// `object.name`, which prefers a method, and `object[key]`, which prefers an item.
Value get_attribute(const Value& object, const Value& name);
Value get_item(const Value& object, const Value& key);
/// `object[start:stop:step]`, where each bound may be none.
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace vlm::text::jinja
