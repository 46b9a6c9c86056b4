#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace vlm::engine::schema {

/// A pattern that matches only strings of this `format`, in the spellings that validators agree on.
/// It is empty if any string will do, and absent if the format is not enforced.
std::optional<std::string> format_pattern(std::string_view format);

}  // namespace vlm::engine::schema
